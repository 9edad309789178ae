// OpenCL's devices. An allocation is a cl_mem.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::opencl {

// These throw, saying why, if there is no device.
std::vector<std::string> DescribeDevices();
// The one that INGOT_OPENCL_DEVICE numbers, or else the first, GPUs being listed first.
const gpu::Device& ChosenDevice();

// For a device that takes this many bytes of arguments.
int64 MaxArrays(int64 parameter_bytes);

}  // namespace ingot::opencl

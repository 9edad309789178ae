// The OpenCL loader's functions, found at run time so that Ingot runs without it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/library.h"

namespace ingot::opencl {

struct Api {
  const SharedLibrary library = SharedLibrary::Open({"libOpenCL.so.1", "libOpenCL.so"}, "the OpenCL loader");

#define INGOT_OPENCL_FUNCTION(name) decltype(&cl##name) const name = library.Get<decltype(cl##name)>("cl" #name)
  INGOT_OPENCL_FUNCTION(GetPlatformIDs);
  INGOT_OPENCL_FUNCTION(GetDeviceIDs);
  INGOT_OPENCL_FUNCTION(GetDeviceInfo);
  INGOT_OPENCL_FUNCTION(CreateContext);
  INGOT_OPENCL_FUNCTION(CreateCommandQueue);
  INGOT_OPENCL_FUNCTION(CreateBuffer);
  INGOT_OPENCL_FUNCTION(ReleaseMemObject);
  INGOT_OPENCL_FUNCTION(CreateProgramWithSource);
  INGOT_OPENCL_FUNCTION(BuildProgram);
  INGOT_OPENCL_FUNCTION(GetProgramBuildInfo);
  INGOT_OPENCL_FUNCTION(ReleaseProgram);
  INGOT_OPENCL_FUNCTION(CreateKernel);
  INGOT_OPENCL_FUNCTION(ReleaseKernel);
  INGOT_OPENCL_FUNCTION(SetKernelArg);
  INGOT_OPENCL_FUNCTION(EnqueueNDRangeKernel);
  INGOT_OPENCL_FUNCTION(EnqueueReadBuffer);
  INGOT_OPENCL_FUNCTION(EnqueueWriteBuffer);
  INGOT_OPENCL_FUNCTION(EnqueueCopyBuffer);
  INGOT_OPENCL_FUNCTION(Finish);
#undef INGOT_OPENCL_FUNCTION
};

}  // namespace ingot::opencl

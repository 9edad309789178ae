// Runs a module: the host follows the control flow, and gives the device its batches.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

// `phases` are those of the compilation so far.
std::unique_ptr<driver::Program> LoadProgram(const Device& device, Module module, const std::string& text,
                                             runtime::PhaseTimer& timer);

}  // namespace ingot::gpu

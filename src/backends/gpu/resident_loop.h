// A whole loop as one kernel.
#pragma once

#include "driver/generator.h"
#include "kernel/ir.h"

namespace ingot::gpu {

struct ResidentLoop {
  kernel::Function function;
  std::vector<int> buffers;  // its parameters, before that of the cancel flag if it polls
  bool polls = false;
  int64 groups = 0;
};

// For a loop whose schedule has a residence.
ResidentLoop EmitResidentLoop(const driver::Choices& choices, const plan::Step& loop);

}  // namespace ingot::gpu

// A kernel's code: one stage over its whole domain, or a pipeline's stages over one block after another.
#pragma once

#include "backends/emit/scope.h"

namespace ingot::emit {

// The last step along a pipeline's last axis may be shorter than the others, and then has code of its own.
enum class Steps : std::uint8_t { kAll, kFull, kShort };

struct StepHooks {
  // Memory for the tiles of whoever runs a step.
  std::function<MemRef(int64 bytes)> tile_memory;
  std::function<void(int64 count, const std::function<void(const Index&)>& step)> for_each_step;
  std::function<void(const plan::Stage&, const Box&)> stage;
};

// Binds every array of the kernel, given a pointer for each.
void BindArrays(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers);

void EmitSteps(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers, const StepHooks& hooks,
               Steps which = Steps::kAll);

}  // namespace ingot::emit

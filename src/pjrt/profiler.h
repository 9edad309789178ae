// Kernels in the traces of jax.profiler.
#pragma once

#include "driver/compiled_graph.h"

namespace ingot::pjrt {

bool IsTracing();
// Takes the times that a program with Options::profile has gathered.
void AddToTrace(const driver::CompiledGraph& program, int device);

}  // namespace ingot::pjrt

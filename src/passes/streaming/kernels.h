// A stream as kernels for groups of threads, each of which keeps a block of the matrix in its warps' registers.
#pragma once

#include "passes/streaming/stream.h"
#include "target/target.h"

namespace ingot::passes::streaming {

// The sinks of each kernel, in order. Those of one kernel sum over the same side of the matrix.
using Kernels = std::vector<Dims>;

// Empty if the stream does not fit, or storing the matrix is better.
Kernels ChooseKernels(const Stream& stream, const target::Target& target);

// Gives the value of each sink's node. `values` has the inputs, by node.
ir::Values EmitKernels(ir::Builder& builder, const Stream& stream, const Kernels& kernels, const ir::Values& values,
                       const target::Target& target);

}  // namespace ingot::passes::streaming

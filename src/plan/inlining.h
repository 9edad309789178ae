// Which kernels are so small that they are written out in the program's own function, and which arrays stay in
// registers.
#pragma once

#include <optional>

#include "plan/stage.h"
#include "target/target.h"

namespace ingot::plan {

// The kernel's instructions, roughly, if it is worth inlining.
std::optional<int64> InlinedSize(const GraphPlan& graph, const Kernel& kernel, bool calls_matter,
                                 const target::Target& target);

// Whether a program is like the body of a loop that its caller runs, such as a filter's step: a few operations on
// arrays that each fit in registers.
bool IsSmallProgram(const ir::Graph& graph, const target::Target& target);

bool FitsInVectors(const Shape& array, const target::Target& target);
// The run of elements that starts a new vector: the last dimension, with as many before it as make kShortestRow.
int64 RowInVectors(ArraySlice<int64> dims);
inline constexpr int64 kShortestRow = 3;

}  // namespace ingot::plan

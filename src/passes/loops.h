#pragma once

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

// Unrolls short counted loops, moves constants into loops and invariant work out of them, and drops unused state.
ir::GraphPtr OptimizeLoops(const ir::GraphPtr& graph, const target::Target& target);

// Doubles the body of a counted loop whose state would otherwise be copied after each step.
ir::GraphPtr AlternateBuffers(const ir::GraphPtr& graph);

}  // namespace ingot::passes

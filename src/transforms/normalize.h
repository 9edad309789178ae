// The form in which the transforms take a graph.
#pragma once

#include "passes/simplify/simplifier.h"
#include "transforms/graphs.h"

namespace ingot::transforms {

// Simplified, with flat tuples, no Map, and no Call but those with an ir::Derivative. Patterns whose derivative is
// better known than that of their parts become such calls.
GraphPtr Normalized(GraphPtr graph);

// A float that is made from the bits of others becomes a call that takes them, and has a rule or is refused.
GraphPtr WithFloatBitsFollowed(const GraphPtr& graph);

// Whether nothing would change if a node had other values, as with the maximum that a softmax subtracts.
bool CancelsOut(const ir::Node& node, const std::vector<Values>& users);

}  // namespace ingot::transforms

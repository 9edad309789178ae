// Passes that bring calls and tuples into the plain form that the others expect.
#pragma once

#include "ir/graph.h"

namespace ingot::passes {

// Removes every Call, or with `keeps_derivatives` every one that has no ir::Derivative.
ir::GraphPtr InlineCalls(const ir::GraphPtr& graph, bool keeps_derivatives = false);

// Afterwards every parameter is an array, and so is every operand except that of a GetTupleElement. A tuple is then
// flat, and is either a graph's root or the result of an op with several results (or none). One array alone is never
// wrapped in a tuple. The entry's arrays keep their depth-first order. Expects a graph without Call or Map ops.
ir::GraphPtr FlattenTuples(const ir::GraphPtr& graph);

}  // namespace ingot::passes

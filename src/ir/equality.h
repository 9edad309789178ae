// Structural equality, which ignores names and locations.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

// Whether two nodes do the same thing to whatever their operands are.
bool SameOperation(Value a, Value b);
uint64 HashOperation(Value node);
// Whether they also take the operands at the same positions of their graphs.
bool SameNode(Value a, Value b);

bool SameGraph(const GraphPtr& a, const GraphPtr& b);

}  // namespace ingot::ir

#pragma once

#include "ir/graph.h"

namespace ingot::passes {

// Turns collectives into host calls that only move bytes, and ordinary ops around them. So every back end has them, and
// a reduction adds in the order of its group wherever the devices are. Small calls that can go together become one.
ir::GraphPtr LowerCollectives(const ir::GraphPtr& graph);

}  // namespace ingot::passes

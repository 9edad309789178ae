#pragma once

#include "ir/graph.h"
#include "kernel/ir.h"

namespace ingot::passes {

// From any graph to one with flat tuples, real types and only the ops that back ends schedule.
ir::GraphPtr Optimize(ir::GraphPtr graph, const kernel::Target& target);

}  // namespace ingot::passes

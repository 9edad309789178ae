#pragma once

#include <functional>

#include "ir/graph.h"
#include "kernel/ir.h"

namespace ingot::passes {

using Pass = std::function<ir::GraphPtr(const ir::GraphPtr&)>;

// From any graph to a simplified one with flat tuples, real types and no composite op.
ir::GraphPtr ToPrimitives(ir::GraphPtr graph);

// And on to one with only the ops that back ends schedule. A back end's `own` pass sees the primitives.
ir::GraphPtr Optimize(ir::GraphPtr graph, const kernel::Target& target, const Pass& own = {});

}  // namespace ingot::passes

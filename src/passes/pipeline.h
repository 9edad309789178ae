#pragma once

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

// From any graph to a simplified one with flat tuples, real types and no composite op but factorizations.
ir::GraphPtr ToPrimitives(ir::GraphPtr graph, const target::Target* target = nullptr);

// And on to one with only the ops that back ends schedule.
ir::GraphPtr Optimize(ir::GraphPtr graph, const target::Target& target);

}  // namespace ingot::passes

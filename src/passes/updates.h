#pragma once

#include "ir/graph.h"

namespace ingot::passes {

// Turns select(p, update(x), x) into an update of x that p switches off. A batched loop selects between each new and
// old state like that, and would otherwise pay for the whole array in every step.
ir::GraphPtr SelectInsideUpdates(const ir::GraphPtr& graph);

}  // namespace ingot::passes

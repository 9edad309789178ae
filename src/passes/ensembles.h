#pragma once

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

// An ensemble is a loop whose states are batches of small arrays that never meet, as vmap makes them. Where each step
// of a loop would be launched, this turns it inside out: into independent steps, each of which runs one member's loop.
ir::GraphPtr SplitEnsembles(const ir::GraphPtr& graph, const target::Target& target);

}  // namespace ingot::passes

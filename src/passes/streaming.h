#pragma once

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

// A product with a short sum makes a matrix far larger than its operands, such as attention's scores. If all that is
// computed from it ends in reductions and products, this computes it a block at a time, in loops or kernels that carry
// their accumulators and skip the blocks that a mask empties.
ir::GraphPtr StreamLargeMatrices(const ir::GraphPtr& graph, const target::Target& target);

}  // namespace ingot::passes

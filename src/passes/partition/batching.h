#pragma once

#include "ir/graph.h"

namespace ingot::passes::partition {

// In `logits[arange(n), labels]` each row is indexed by its own number. Says so in the gather's or scatter's batching
// dimensions, which lets the rows be split.
ir::GraphPtr FindBatchingDimensions(const ir::GraphPtr& graph);

}  // namespace ingot::passes::partition

#pragma once

#include "passes/partition/partition.h"

namespace ingot::pjrt {

// JAX learns how an executable's arrays are sharded by asking for its optimized program. This is all of one that it
// reads: StableHLO text with each device's signature and XLA's notation for the shardings.
std::string ShardedSignature(const passes::Partitioned& program, int64 partitions);

}  // namespace ingot::pjrt

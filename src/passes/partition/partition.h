// From a graph on whole arrays to the graph that every device runs on its pieces of them.
#pragma once

#include "ir/graph.h"

namespace ingot::passes {

struct Partitioned {
  ir::GraphPtr graph;
  std::vector<ir::Sharding> parameters, results;  // as given, with the open dimensions decided
  std::vector<std::string> replicated;            // the place and name of each op that needed an operand gathered
};

// Removes Shard and PerDevice, and adds collectives. Parameters and results are arrays.
Partitioned Partition(const ir::GraphPtr& graph, int64 replicas, int64 partitions,
                      const std::vector<ir::Sharding>& parameters, const std::vector<ir::Sharding>& results);

}  // namespace ingot::passes

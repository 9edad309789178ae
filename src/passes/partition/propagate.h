// Decides how every array of a graph is split, from how some of them are.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot::passes::partition {

using Splits = std::vector<ir::Split>;  // one for each dimension

struct Assignment;

struct NodeSplits {
  std::vector<Splits> operands;  // as the node needs them, which may not be as they are
  std::vector<Splits> results;
  ir::Split reduced;  // the devices along it each compute a part of a reduction
  std::vector<std::shared_ptr<const Assignment>> regions;
};

struct Assignment {
  std::vector<NodeSplits> nodes;
  std::vector<Splits> results;  // as the graph returns them
  ir::Split instances;          // devices that differ in it have unrelated values
  // By parameter, what all the ops that use it would like. Nothing if none does.
  std::vector<std::optional<Splits>> wishes = {};
};

// The graph has no calls, and flat tuples.
std::shared_ptr<const Assignment> Propagate(const ir::Graph& graph, const std::vector<ir::Sharding>& parameters,
                                            const std::vector<ir::Sharding>& results, const ir::Split& instances);

// All of them at once, after `major`.
ir::Split JointOf(ir::Split major, const Splits& splits);

}  // namespace ingot::passes::partition

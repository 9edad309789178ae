// The cheapest set of edges that separates two vertices, by Dinic's algorithm.
#pragma once

#include <limits>
#include <vector>

#include "ingot/types.h"

namespace ingot::transforms {

class FlowNetwork {
 public:
  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

  explicit FlowNetwork(size_t vertices) : leaving_(vertices) {}

  void AddEdge(size_t from, size_t to, double capacity);
  // The vertices on the sink's side of the least cut that is nearest to it. Every path must have a limited edge.
  std::vector<bool> SinkSide(size_t source, size_t sink);

 private:
  struct Edge {
    size_t to;
    double room;
  };

  // By vertex: the fewest edges with room that lead to the sink, or -1.
  std::vector<int64> DistancesTo(size_t sink) const;
  // Fills every shortest path.
  void Saturate(size_t source, size_t sink, const std::vector<int64>& distances);

  std::vector<Edge> edges_;  // number i ^ 1 is the reverse of number i
  std::vector<std::vector<size_t>> leaving_;
};

}  // namespace ingot::transforms

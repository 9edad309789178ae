#include "transforms/min_cut.h"

#include <algorithm>

namespace ingot::transforms {

void FlowNetwork::AddEdge(size_t from, size_t to, double capacity) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, capacity});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

std::vector<int64> FlowNetwork::DistancesTo(size_t sink) const {
  std::vector<int64> distances(leaving_.size(), -1);
  distances[sink] = 0;
  std::vector<size_t> queue = {sink};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const size_t edge : leaving_[queue[next]]) {
      const size_t from = edges_[edge].to;
      if (distances[from] >= 0 || edges_[edge ^ 1].room == 0) continue;
      distances[from] = distances[queue[next]] + 1;
      queue.push_back(from);
    }
  }
  return distances;
}

void FlowNetwork::Saturate(size_t source, size_t sink, const std::vector<int64>& distances) {
  std::vector<size_t> tried(leaving_.size());
  std::vector<size_t> path;
  while (true) {
    const size_t at = path.empty() ? source : edges_[path.back()].to;
    if (at == sink) {
      double room = kUnlimited;
      for (const size_t edge : path) room = std::min(room, edges_[edge].room);
      for (const size_t edge : path) {
        edges_[edge].room -= room;
        edges_[edge ^ 1].room += room;
      }
      path.erase(std::ranges::find(path, 0.0, [&](size_t edge) { return edges_[edge].room; }), path.end());
    } else if (tried[at] < leaving_[at].size()) {
      const size_t edge = leaving_[at][tried[at]];
      if (edges_[edge].room > 0 && distances[edges_[edge].to] == distances[at] - 1) {
        path.push_back(edge);
      } else {
        ++tried[at];
      }
    } else if (path.empty()) {
      return;
    } else {
      ++tried[edges_[path.back() ^ 1].to];
      path.pop_back();
    }
  }
}

std::vector<bool> FlowNetwork::SinkSide(size_t source, size_t sink) {
  std::vector<int64> distances = DistancesTo(sink);
  for (; distances[source] >= 0; distances = DistancesTo(sink)) Saturate(source, sink, distances);
  std::vector<bool> side;
  for (const int64 distance : distances) side.push_back(distance >= 0);
  return side;
}

}  // namespace ingot::transforms

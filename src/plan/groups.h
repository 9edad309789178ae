// Contracts the nodes of an acyclic graph into groups, keeping it acyclic and keeping an order in which they can run.
#pragma once

#include <vector>

#include "ingot/types.h"

namespace ingot::plan {

// Why Groups::Merge fails.
inline constexpr const char* kWorkLiesBetween = "other work must run between them, or too much might to check";

class Groups {
 public:
  // `before[i]` lists the nodes that node i depends on; all are below i.
  explicit Groups(std::vector<std::vector<int>> before) : before_(std::move(before)) {}

  // Makes the next node a group of its own, and returns it. A group is named by one of its nodes.
  int AddNext();
  int Find(int node);
  // Moves `other` into `group`, unless a path through a third group connects them, or ruling that out takes too long.
  bool Merge(int group, int other);
  std::vector<int> InOrder() const;

 private:
  void Tidy(std::vector<int>& nodes, int group);
  // What depends on the two. Fails if `late` is among what depends on `early` indirectly.
  bool FindDescendants(int early, int late, std::vector<int>& found);

  std::vector<std::vector<int>> before_;
  std::vector<std::vector<int>> after_;
  std::vector<int> parent_;
  std::vector<int64> time_;
  int64 now_ = 0;
};

}  // namespace ingot::plan

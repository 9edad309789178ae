#include "plan/groups.h"

#include <algorithm>

namespace ingot::plan {
namespace {

// Edges that one merge may follow. It keeps fusion linear in the graph.
constexpr size_t kSearchBudget = 300;

}  // namespace

int Groups::AddNext() {
  const int node = static_cast<int>(parent_.size());
  parent_.push_back(node);
  time_.push_back(now_++);
  after_.emplace_back();
  Tidy(before_[node], node);
  for (int earlier : before_[node]) after_[earlier].push_back(node);
  return node;
}

int Groups::Find(int node) {
  while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
  return node;
}

void Groups::Tidy(std::vector<int>& nodes, int group) {
  for (int& node : nodes) node = Find(node);
  std::erase(nodes, group);
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

bool Groups::FindDescendants(int early, int late, std::vector<int>& found) {
  found = {early, late};
  size_t edges = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    edges += after_[found[i]].size();
    if (edges > kSearchBudget) return false;
    for (int user : after_[found[i]]) {
      user = Find(user);
      if (user == late && i > 1) return false;
      if (std::ranges::find(found, user) == found.end()) found.push_back(user);
    }
  }
  found.erase(found.begin(), found.begin() + 2);
  return true;
}

bool Groups::Merge(int group, int other) {
  const int early = time_[group] < time_[other] ? group : other;
  const int late = group + other - early;
  if (before_[late].size() > kSearchBudget) return false;
  const auto is_ready = [&](int node) { return Find(node) == late || time_[Find(node)] <= time_[early]; };
  if (std::ranges::all_of(before_[late], is_ready)) {
    time_[group] = time_[early];
  } else {
    std::vector<int> descendants;
    if (!FindDescendants(early, late, descendants)) return false;
    std::ranges::sort(descendants, {}, [&](int node) { return time_[node]; });
    time_[group] = now_++;
    for (int node : descendants) time_[node] = now_++;
  }
  parent_[other] = group;
  for (auto* edges : {&before_, &after_}) {
    std::vector<int>& kept = (*edges)[group];
    std::vector<int> moved = std::move((*edges)[other]);
    if (kept.size() < moved.size()) kept.swap(moved);
    kept.insert(kept.end(), moved.begin(), moved.end());
    if (kept.size() <= 2 * kSearchBudget) Tidy(kept, group);
  }
  return true;
}

std::vector<int> Groups::InOrder() const {
  std::vector<int> groups;
  for (int node = 0; node < std::ssize(parent_); ++node) {
    if (parent_[node] == node) groups.push_back(node);
  }
  std::ranges::sort(groups, {}, [&](int group) { return time_[group]; });
  return groups;
}

}  // namespace ingot::plan

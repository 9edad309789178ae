#include "ir/sharding.h"

#include <map>

namespace ingot::ir {

int64 PieceCount(const Split& split) { return split.empty() ? 1 : std::ranges::max(split) + 1; }

Split Joint(const Split& major, const Split& minor) {
  if (major.empty() || minor.empty()) return major.empty() ? minor : major;
  const int64 pieces = PieceCount(minor);
  Split joint = minor;
  for (size_t device = 0; device < joint.size(); ++device) joint[device] += major[device] * pieces;
  return joint;
}

bool AreIndependent(const Split& a, const Split& b) {
  if (a.empty() || b.empty()) return true;
  const int64 pairs = PieceCount(a) * PieceCount(b);
  if (std::ssize(a) % pairs != 0) return false;
  Dims holders(pairs);
  for (int64 pair : Joint(a, b)) ++holders[pair];
  return std::ranges::count(holders, holders[0]) == pairs;
}

std::vector<Dims> GroupsAlong(const Split& along, const Split& fixed) {
  const int64 pieces = PieceCount(along);
  const Split pairs = Joint(fixed, along);
  // The n-th holder of each piece joins the n-th group.
  std::map<int64, int64> holders;
  std::map<std::pair<int64, int64>, Dims> groups;
  for (int64 device = 0; device < std::ssize(along); ++device) {
    Dims& group = groups[{pairs[device] / pieces, holders[pairs[device]]++}];
    group.resize(pieces);
    group[along[device]] = device;
  }
  std::vector<Dims> listed;
  listed.reserve(groups.size());
  for (auto& [key, group] : groups) listed.push_back(std::move(group));
  return listed;
}

}  // namespace ingot::ir

// Which dimensions of a program change, as two readings of it at different sizes show.
#pragma once

#include <functional>

#include "passes/bounded/padding.h"

namespace ingot::passes::bounded {

// Without calls, and with running reductions as scans, whose attributes hold no size.
ir::GraphPtr Normalized(const ir::GraphPtr& graph);

// Whether they have the same nodes, apart from sizes, the starts of slices and the values of constants.
bool AreAlike(const ir::Graph& a, const ir::Graph& b);

// A dimension that a reshape joins or splits is made of others, as is each that an op ties to it. Any other that
// differs between the readings is an extent, which is known by its two sizes.
class Axes {
 public:
  // The graphs are alike.
  Axes(const ir::Graph& bound, const ir::Graph& probe);

  const Dims& bounds() const { return bounds_; }  // by extent
  // Of an array among a node's results.
  const std::vector<Factors>& Of(ir::Value node, size_t leaf = 0) const { return factors_[node->id][leaf]; }
  Factors AllOf(ir::Value node, size_t leaf = 0) const;
  bool Changes(ir::Value node) const;

  // Those that give each dimension of another reading, which is alike, if there are any within the bounds.
  std::optional<Dims> ExtentsIn(const ir::Graph& graph) const;
  // The same for the dimensions that `list` visits with their real sizes.
  using Visit = std::function<void(const Factors&, int64)>;
  std::optional<Dims> ExtentsFor(const std::function<void(const Visit&)>& list) const;
  Shape ShapeAt(ir::Value node, const Dims& extents) const;

 private:
  Dims bounds_;
  std::vector<std::vector<std::vector<Factors>>> factors_;  // by node, leaf and dimension
};

}  // namespace ingot::passes::bounded

// Which dimensions of a loop's arrays list the members of an ensemble.
#pragma once

#include <optional>
#include <unordered_map>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes::ensembles {

struct Axes {
  Dims counts;                             // of members, along each axis
  std::unordered_map<ir::Value, Dims> of;  // the axis of each of an array's dimensions, or ir::kWhole

  // Of one member's part of the node's array, or of each of its several.
  Dims PartOf(ir::Value node) const;
  bool IsSplit(ir::Value node) const;
  // Whether a member's part is too large for a thread to hold. It then works on the whole array, at its own place.
  bool StaysWhole(ir::Value node) const;
};

std::optional<Axes> FindAxes(const ir::Node& loop, const target::Target& target);

}  // namespace ingot::passes::ensembles

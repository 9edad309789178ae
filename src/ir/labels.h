// Along which dimensions an op can be computed piece by piece.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

inline constexpr int64 kWhole = -1;

// Dimensions with the same label are split alike, and then the op on the pieces gives a piece of its result. If no
// result has the label, it gives a part of a reduction instead.
struct Labels {
  std::vector<Dims> operands;
  Dims result;  // the same for each of several
  int64 count = 0;
};

Labels LabelsOf(const Node& node);

}  // namespace ingot::ir

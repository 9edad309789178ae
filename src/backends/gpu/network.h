// A bitonic sorting network. It only ever exchanges elements, so it loses none whatever the comparator answers.
#pragma once

#include "backends/gpu/group.h"

namespace ingot::gpu {

// One of the two functions is given. Keys order as unsigned numbers. Equal elements keep their order.
struct Ordering {
  int64 rows;
  int64 length;
  Scalar key_scalar = Scalar::kVoid;
  std::function<Value(Group&, const Index& row, const Index& position)> key = {};
  std::function<Value(Group&, const Index& row, const Index& a, const Index& b)> less = {};
};

// Both are [rows, length].
struct Sorted {
  Workspace positions;
  Workspace keys;  // empty without keys
};

Sorted SortPositions(Launcher& launcher, const Ordering& ordering);

}  // namespace ingot::gpu

// Finds the order of each row of an array.
#pragma once

#include "backends/gpu/group.h"
#include "schedule/group_forms.h"

namespace ingot::gpu {

// One of the two functions is given. Keys order as unsigned numbers. Equal elements keep their order.
struct Ordering {
  schedule::Ordering method;
  int64 rows;
  int64 length;
  Scalar key_scalar = Scalar::kVoid;
  std::function<Value(Group&, const Index& row, const Index& position)> key = {};
  std::function<Value(Group&, const Index& row, const Index& a, const Index& b)> less = {};
  int key_bits = 64;  // above which keys are zero
};

// Both are [rows, length].
struct Sorted {
  Workspace positions;
  Workspace keys;  // empty without keys
};

// The positions in order, and their keys.
void Fill(Launcher& launcher, const Ordering& ordering, const Sorted& sorted);

Sorted SortByNetwork(Launcher& launcher, const Ordering& ordering);
Sorted SortByRadix(Launcher& launcher, const Ordering& ordering);
inline Sorted SortPositions(Launcher& launcher, const Ordering& ordering) {
  return ordering.method == schedule::Ordering::kRadix ? SortByRadix(launcher, ordering)
                                                       : SortByNetwork(launcher, ordering);
}

}  // namespace ingot::gpu

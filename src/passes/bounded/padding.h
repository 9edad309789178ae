// How an array lies in memory that is sized for the bounds of its axes.
#pragma once

#include "ir/graph.h"

namespace ingot::passes {

inline constexpr int64 kFixed = -1;

struct Factor {
  int64 size;
  int64 extent = kFixed;  // the number of the extent that says how much of it is used
  bool operator==(const Factor&) const = default;
};

// Outermost first. Reshaping [batch, length] to one dimension leaves two factors in it.
using Factors = std::vector<Factor>;

// With fixed neighbours joined, and without those of size 1.
Factors Merged(const Factors& factors);

// The array as runs of bytes, which lie next to each other when it is dense.
struct Padding {
  Padding(const Factors& all, PrimitiveType type);

  bool is_padded() const { return !factors.empty(); }
  int64 bytes() const;
  void Pad(const Dims& extents, const void* dense, void* padded) const;
  void Unpad(const Dims& extents, const void* padded, void* dense) const;

  Factors factors;  // down to the innermost one that has an extent
  int64 unit_bytes;
};

}  // namespace ingot::passes

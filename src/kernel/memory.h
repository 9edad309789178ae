// Indices as kernel IR, and loads and stores chosen by how an index varies across the lanes.
#pragma once

#include <vector>

#include "kernel/builder.h"
#include "kernel/indices.h"
#include "kernel/registers.h"

namespace ingot::kernel {

// An integer value of the kernel IR, known to lie in [min, max], as an index. `active` lanes of a vector matter.
Index AsIndex(Value value, int64 min, int64 max, int active = 1);
// The inverse, for indices whose symbols all come from AsIndex. The value is narrow if its range allows and it is a
// vector.
Value EmitIndex(Builder& builder, const Index& index);
// A loop over [first, last) that lies within [0, count). A single step needs no loop.
void ForIndex(Builder& builder, Value first, Value last, int64 count, const std::function<void(const Index&)>& body);
void ForIndex(Builder& builder, int64 count, const std::function<void(const Index&)>& body);
// The last of several runs of `length` is moved back to end at `size`, so that all have the same shape. Both are
// multiples of `unit`.
Index StartOf(Builder& builder, const Index& number, int64 length, int64 size, int64 unit = 1);
// The transpose of a square of vectors.
std::vector<Value> Transposed(const std::vector<Value>& rows);
// True in the active lanes; null if all are.
Value ActiveMask(Builder& builder, Lanes lanes);
// Lane l is lane picks[l] % width of source(picks[l] / width). A pick of -1 is for any value.
Value Collect(Builder& builder, const Dims& picks, int64 sources, const std::function<Value(int64)>& source);

// A dense array, or a box cut from one, in memory or in registers.
struct MemRef {
  Value pointer;
  Scalar scalar = Scalar::kVoid;
  Dims dims;
  Indices origin = {};                   // the index of the box's first element; empty for a whole array
  bool changes = false;                  // whether it is written between reads through the same pointer
  const Registers* registers = nullptr;  // instead of a pointer
  int64 shift = 0;                       // the offset of the element that `pointer` points to

  Index OffsetOf(const Indices& index) const;
  Value AddressOf(const Index& offset) const;

  // Safe at any offset: a lane that lies outside gets an arbitrary value.
  Value Read(const Index& offset) const;
  // The same value, taken from the transposed square in which it is row `row`. Reading all the rows of a square costs
  // one contiguous load and a few shuffles each.
  Value ReadTransposed(const Index& offset, int row, int rows) const;

  // The offset lies inside in every active lane.
  void Write(const Index& offset, Value value) const;
  // Several writes, joined where together they fill a contiguous range.
  void Write(const Indices& offsets, const std::vector<Value>& values) const;
};

}  // namespace ingot::kernel

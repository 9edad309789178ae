// Small integer helpers.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "ingot/types.h"

namespace ingot {

using Dims = std::vector<int64>;

// The divisor is positive in all of these.
constexpr int64 FloorDiv(int64 a, int64 b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64 FloorMod(int64 a, int64 b) { return a % b + (a % b < 0 ? b : 0); }
constexpr int64 CeilDiv(int64 a, int64 b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64 RoundUp(int64 a, int64 b) { return CeilDiv(a, b) * b; }

inline int64 Product(ArraySlice<int64> values) {
  uint64 product = 1;  // sizes before a zero may overflow
  for (int64 value : values) product *= static_cast<uint64>(value);
  return static_cast<int64>(product);
}

inline bool Contains(ArraySlice<int64> values, int64 value) { return std::ranges::find(values, value) != values.end(); }

// first, first + 1, ..., `count` of them.
inline Dims Sequence(int64 count, int64 first = 0) {
  Dims values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// The numbers below `count` that are not in `taken`, ascending.
inline Dims Complement(int64 count, ArraySlice<int64> taken) {
  Dims rest;
  for (int64 i = 0; i < count; ++i) {
    if (!Contains(taken, i)) rest.push_back(i);
  }
  return rest;
}

// values[positions[0]], values[positions[1]], ...
template <class T>
std::vector<T> Pick(const std::vector<T>& values, ArraySlice<int64> positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (int64 position : positions) picked.push_back(values[position]);
  return picked;
}

template <class T>
std::vector<T> Joined(std::vector<T> a, const std::vector<T>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

inline Dims InversePermutation(ArraySlice<int64> permutation) {
  Dims inverse(permutation.size());
  for (int64 i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

// Strides, in elements, of a dense row-major array.
inline Dims RowMajorStrides(ArraySlice<int64> dims) {
  Dims strides(dims.size(), 1);
  for (int64 i = std::ssize(dims) - 1; i > 0; --i) strides[i - 1] = Product({strides[i], dims[i]});
  return strides;
}

// Steps `index` through `dims` in row-major order. Returns false after the last one.
inline bool NextIndex(Dims& index, ArraySlice<int64> dims) {
  for (int64 i = std::ssize(dims) - 1; i >= 0; --i) {
    if (++index[i] < dims[i]) return true;
    index[i] = 0;
  }
  return false;
}

constexpr uint64 HashCombine(uint64 seed, uint64 value) {
  const uint64 mixed = (seed ^ value) * 0x9E3779B97F4A7C15U;
  return mixed ^ (mixed >> 29);
}

}  // namespace ingot

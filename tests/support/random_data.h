// Seeded random choices and arrays.
#pragma once

#include <vector>

#include "ir/shapes.h"

namespace ingot::testing {

// SplitMix64. Unlike the standard distributions, it gives the same numbers everywhere.
class Random {
 public:
  explicit Random(uint64 seed) : state_(seed) {}

  uint64 Bits();
  int64 Between(int64 low, int64 high) { return low + static_cast<int64>(Bits() % (high - low + 1)); }  // inclusive
  int64 Below(int64 count) { return Between(0, count - 1); }
  bool Percent(int chance) { return Below(100) < chance; }
  double Fraction() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  Dims Permutation(int64 count);
  // Ascending.
  Dims Subset(int64 count, int64 size);
  Dims Subset(int64 count) { return Subset(count, Between(0, count)); }

  template <class T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(std::ssize(choices))];
  }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

 private:
  uint64 state_;
};

enum class Flavor : std::uint8_t {
  kTame,      // whole numbers from -3 to 3, whose sums and products are exact in any order
  kModerate,  // floats within +-4, integers within +-100
  kWild,      // any bit pattern, with many zeros, extremes, infinities and NaNs
};

// In the shape's layout.
Literal RandomLiteral(Random& random, const Shape& shape, Flavor flavor);

}  // namespace ingot::testing

// A row-major array of fixed rank, for filling in element by element.
#pragma once

#include <array>

#include "ingot/literal.h"

namespace ingot {

template <class T, int N>
class Array {
 public:
  // Without values, all elements are zero.
  explicit Array(std::array<int64, N> dimensions, ArraySlice<T> values = {})
      : dimensions_(dimensions),
        literal_(values.empty() ? Literal(ShapeUtil::MakeShape(PrimitiveTypeOf<T>(), dimensions))
                                : Literal::Of<T>(dimensions, values)) {}

  template <class... I>
  requires(sizeof...(I) == N) T& operator()(I... index) {
    return literal_.data<T>()[PositionOf({static_cast<int64>(index)...})];
  }
  template <class... I>
  requires(sizeof...(I) == N) const T& operator()(I... index) const {
    return data()[PositionOf({static_cast<int64>(index)...})];
  }

  const std::array<int64, N>& dimensions() const { return dimensions_; }
  std::span<const T> data() const { return literal_.data<T>(); }
  const Literal& literal() const { return literal_; }

 private:
  int64 PositionOf(const std::array<int64, N>& index) const {
    int64 position = 0;
    for (int i = 0; i < N; ++i) {
      if (index[i] < 0 || index[i] >= dimensions_[i]) internal::Die("Array: an index is out of range");
      position = position * dimensions_[i] + index[i];
    }
    return position;
  }

  std::array<int64, N> dimensions_;
  Literal literal_;
};

template <class T>
using Array2D = Array<T, 2>;
template <class T>
using Array3D = Array<T, 3>;
template <class T>
using Array4D = Array<T, 4>;

}  // namespace ingot

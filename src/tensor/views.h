// The caller's arrays, which may have any strides.
#pragma once

#include "ingot/tensor/host_array.h"
#include "ir/shapes.h"

namespace ingot::tensor {

enum class StorageOrder : std::uint8_t { kRowMajor, kColumnMajor, kStrided };

inline StorageOrder OrderOf(const ArrayView& view) {
  const auto is_dense = [&](int major, int minor) {
    return (view.sizes[minor] <= 1 || view.strides[minor] == 1) &&
           (view.sizes[major] <= 1 || view.strides[major] == view.sizes[minor]);
  };
  return is_dense(0, 1)   ? StorageOrder::kRowMajor
         : is_dense(1, 0) ? StorageOrder::kColumnMajor
                          : StorageOrder::kStrided;
}

Shape ShapeOf(const ArrayView& view);
// Throws unless an array of this shape can be written there.
void ExpectFits(const Shape& array, const ArrayView& destination);

// From and to row-major elements.
Literal Gathered(const ArrayView& view);
void Scatter(const Literal& array, const ArrayView& destination);

}  // namespace ingot::tensor

// The caller's arrays, which may have any strides.
#pragma once

#include "ingot/tensor/jit_call.h"
#include "ir/shapes.h"

namespace ingot::tensor {

using internal::OrderOf;
using internal::StorageOrder;

Shape ShapeOf(const ArrayView& view);
// Throws unless an array of this shape can be written there.
void ExpectFits(const Shape& array, const ArrayView& destination);

// From and to row-major elements.
Literal Gathered(const ArrayView& view);
void Scatter(const Literal& array, const ArrayView& destination);

}  // namespace ingot::tensor

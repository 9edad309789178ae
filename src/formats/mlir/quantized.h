// StableHLO's operations on quantized tensors, as operations on their integers.
#pragma once

#include "formats/mlir/operations.h"

namespace ingot::formats::mlir {

std::pair<int64, int64> RangeOfStorage(PrimitiveType type);
// Throws unless its quantization, if it has one, fits it.
void CheckQuantization(const DeclaredType& type);

// For an operation that has a quantized operand or result. `types` are those of all the module's values.
ir::Values ConvertQuantized(Site& site, std::span<const ShapePtr> types);

}  // namespace ingot::formats::mlir

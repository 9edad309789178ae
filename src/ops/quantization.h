// Arrays of integers, or of small floats, that stand for (code - zero point) * scale.
#pragma once

#include "ops/expr.h"

namespace ingot::ops {

// The scales and zero points are scalars; or vectors along `axis`; or, for blocks along it, of the codes' rank.
struct Scaling {
  Expr scales;
  Expr zero_points;
  int64 axis = -1;
  int64 block = 0;
};

// `values` are as the scaling's own.
Expr Spread(Expr values, const Scaling& scaling, const Dims& dims);
// The codes less their zero points, in a type that holds the difference.
Expr Centred(Expr codes, const Scaling& scaling);
Expr Dequantize(Expr codes, const Scaling& scaling);
// Rounds before it adds the zero point, whose type the codes get. The quotient has the scales' type.
Expr Quantize(Expr x, const Scaling& scaling, bool saturates = true);
// A scaling to u8 that holds all of `x`, and zero.
Scaling ScalingFor(Expr x);

// A float that is too large for the type becomes its largest number.
Expr ConvertSaturating(Expr x, PrimitiveType type);

// Codes of `bits` each, from the low end of the elements along the last axis.
Expr UnpackCodes(Expr packed, int64 bits);

}  // namespace ingot::ops

// Arrays of integers that stand for (integer - zero point) * scale.
#pragma once

#include "ops/expr.h"

namespace ingot::ops {

// The scales are floats and the zero points integers. Both are scalars, or vectors along `axis`.
struct Scaling {
  Expr scales;
  Expr zero_points;
  int64 axis = -1;
};

// `values` are as a Scaling has them.
Expr SpreadAlong(Expr values, int64 axis, const Dims& dims);
// The integers less their zero points, in a type that holds the difference.
Expr Centred(Expr integers, const Scaling& scaling);
Expr Dequantize(Expr integers, const Scaling& scaling);

}  // namespace ingot::ops

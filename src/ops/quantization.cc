#include "ops/quantization.h"

namespace ingot::ops {

Expr SpreadAlong(Expr values, int64 axis, const Dims& dims) {
  return Broadcast(values, dims, values->rank() == 0 ? Dims() : Dims{axis});
}

Expr Centred(Expr integers, const Scaling& scaling) {
  const PrimitiveType type = InfoOf(integers->type()).bits < 32 ? S32 : S64;
  return Convert(integers, type) - SpreadAlong(Convert(scaling.zero_points, type), scaling.axis, integers->dims());
}

Expr Dequantize(Expr integers, const Scaling& scaling) {
  return Convert(Centred(integers, scaling), scaling.scales->type()) *
         SpreadAlong(scaling.scales, scaling.axis, integers->dims());
}

}  // namespace ingot::ops

#include "ops/quantization.h"

#include <cmath>

#include "base/error.h"
#include "ops/arrays.h"

namespace ingot::ops {

Expr Spread(Expr values, const Scaling& scaling, const Dims& dims) {
  if (values->size() == 1) return Broadcast(Reshape(values, {}), dims);
  const int64 axis = AxisOf(scaling.axis, std::ssize(dims));
  if (scaling.block == 0) return Broadcast(values, dims, {axis});
  return Slice(RepeatEach(values, axis, scaling.block), axis, 0, dims[axis]);
}

Expr Centred(Expr codes, const Scaling& scaling) {
  const PrimitiveType type = IsFloat(codes->type()) ? F32 : InfoOf(codes->type()).bits < 32 ? S32 : S64;
  return Convert(codes, type) - Spread(Convert(scaling.zero_points, type), scaling, codes->dims());
}

Expr Dequantize(Expr codes, const Scaling& scaling) {
  return Convert(Centred(codes, scaling), scaling.scales->type()) * Spread(scaling.scales, scaling, codes->dims());
}

Expr Quantize(Expr x, const Scaling& scaling, bool saturates) {
  const PrimitiveType type = scaling.zero_points->type();
  const Expr quotient = Convert(x, scaling.scales->type()) / Spread(scaling.scales, scaling, x->dims());
  const Expr wide = Convert(quotient, WorkingType(quotient->type()));
  const Expr zero = Spread(Convert(scaling.zero_points, wide->type()), scaling, x->dims());
  if (IsInteger(type)) return Convert(Apply(Op::kRoundEven, wide) + zero, type);
  const Expr shifted = Where(Equal(zero, 0), wide, wide + zero);
  return saturates ? ConvertSaturating(shifted, type) : Convert(shifted, type);
}

Scaling ScalingFor(Expr x) {
  const Dims all = Sequence(x->rank());
  const Expr low = Min(Reduce(Op::kMin, x, all), 0);
  const Expr high = Max(Reduce(Op::kMax, x, all), 0);
  const Expr scale = Where(Equal(low, high), 1, (high - low) / 255);
  return {scale, Convert(Apply(Op::kRoundEven, -low / scale), U8)};
}

Expr ConvertSaturating(Expr x, PrimitiveType type) {
  uint64 bits = InfoOf(type).mask() >> (InfoOf(type).format.has_sign ? 1 : 0);
  while (!std::isfinite(DecodeFloat(type, bits))) --bits;
  const double largest = DecodeFloat(type, bits);
  return Convert(Clamp(Convert(x, x->type() == F64 ? F64 : F32), -largest, largest), type);
}

Expr UnpackCodes(Expr packed, int64 bits) {
  const int64 width = InfoOf(packed->type()).bits;
  if (bits < 1 || width % bits != 0)
    Unsupported("codes of {} bits in {} are not supported", bits, ToString(packed->shape));
  if (bits == width) return packed;
  Exprs codes;
  for (int64 shift = 0; shift < width; shift += bits) codes.push_back((packed >> shift) & ((int64{1} << bits) - 1));
  return Flatten(Stack(codes, packed->rank()), packed->rank() - 1, packed->rank() + 1);
}

}  // namespace ingot::ops

// Between f32 and the formats of 16 bits or fewer. Both directions are driven by the format's row in the table of
// types.
#include <cmath>

#include "kernel/elementwise.h"
#include "kernel/floats.h"

namespace ingot::kernel {
namespace {

constexpr int kF32MantissaBits = 23;
constexpr int kF32Bias = 127;

Value Decode(Value bits, const TypeInfo& type) {
  const FloatFormat& format = type.format;
  const FloatPatterns patterns(format);
  const Value magnitude = bits & patterns.all_ones;
  const int64 rebias = int64{kF32Bias - format.bias} << kF32MantissaBits;
  Value x = FromBits((magnitude << (kF32MantissaBits - format.mantissa_bits)) + rebias);
  if (format.has_sign) {
    const Value subnormal = Convert(magnitude, Scalar::kF32) * std::ldexp(1.0, 1 - format.bias - format.mantissa_bits);
    x = Select(magnitude < (int64{1} << format.mantissa_bits), subnormal, x);
  } else {
    x = Select(Eq(magnitude, 0), std::ldexp(1.0, -format.bias), x);
  }
  if (patterns.largest < patterns.all_ones) x = Select(magnitude > patterns.largest, NAN, x);
  if (format.specials == FloatSpecials::kIeee) x = Select(Eq(magnitude, patterns.top_exponent), INFINITY, x);
  x = FromBits(BitsOf(x) | ((bits & patterns.sign) << (32 - type.bits)));
  return format.specials == FloatSpecials::kNanNegativeZero ? Select(Eq(bits, patterns.sign), NAN, x) : x;
}

// A byte's fields fit those of an f16, whose conversion takes care of subnormals.
Value DecodeThroughHalf(Value element, const TypeInfo& type) {
  constexpr int kHalfMantissaBits = 10;
  constexpr int kHalfBias = 15;
  const FloatFormat& format = type.format;
  const FloatPatterns patterns(format);
  const Value bits = Convert(element, Scalar::kI16);
  const int shift = kHalfMantissaBits - format.mantissa_bits;
  Value half = (bits << shift) & ((patterns.all_ones << shift) | 0x8000);
  if (format.specials == FloatSpecials::kNanAllOnes)
    half = Select(Eq(bits & patterns.all_ones, patterns.all_ones), half | 0x7C00, half);
  const Value x = element.builder().Cast(Opcode::kHalfToFloat, half, Scalar::kF32);
  return format.bias == kHalfBias ? x : x * std::ldexp(1.0, kHalfBias - format.bias);
}

// The pattern of the magnitude nearest to x >= 0, as though the exponent had no upper limit.
Value RoundedMagnitude(Value x, const FloatFormat& format) {
  const int dropped = kF32MantissaBits - format.mantissa_bits;
  const Value bits = BitsOf(x);
  const Value odd = format.mantissa_bits > 0 ? (bits >> dropped) & 1 : Like(bits, 1);
  const int64 rebias = int64{kF32Bias - format.bias} << format.mantissa_bits;
  const Value normal = ((bits + ((int64{1} << (dropped - 1)) - 1) + odd) >> dropped) - rebias;
  if (!format.has_sign) return Select(x < std::ldexp(1.5, -format.bias), 0, normal);
  // Adding a number whose last place is the format's least subnormal does the rounding.
  const Value unit = Like(x, std::ldexp(1.0, 1 - format.bias + dropped));
  return Select(x < std::ldexp(1.0, 1 - format.bias), BitsOf(x + unit) - BitsOf(unit), normal);
}

Value Encode(Value x, const TypeInfo& type) {
  const FloatFormat& format = type.format;
  const FloatPatterns patterns(format);
  const Value sign = (BitsOf(x) >> (32 - type.bits)) & patterns.sign;
  const Value magnitude = RoundedMagnitude(Abs(x), format);
  const Value is_nan = format.has_sign ? Ne(x, x) : ~(x > 0);
  switch (format.specials) {
    case FloatSpecials::kIeee:
      return sign | Select(is_nan, patterns.top_exponent | (int64{1} << (format.mantissa_bits - 1)),
                           Min(magnitude, patterns.top_exponent));
    case FloatSpecials::kNanAllOnes: return sign | Select(is_nan, patterns.all_ones, Min(magnitude, patterns.all_ones));
    case FloatSpecials::kNanNegativeZero:
      return Select(magnitude > patterns.largest, patterns.sign, Select(Eq(magnitude, 0), 0, sign | magnitude));
    default: return Select(is_nan, patterns.sign, sign | Min(magnitude, patterns.largest));
  }
}

// An inexact result is made odd, so that rounding it again to fewer bits sees no tie that was not one.
Value RoundToOddF32(Value x) {
  const Value nearest = Convert(x, Scalar::kF32);
  const Value back = Convert(nearest, Scalar::kF64);
  const Value toward_zero = BitsOf(nearest) - UConvert(Abs(back) > Abs(x), Scalar::kI32);
  return FromBits(toward_zero | UConvert(Ne(back, x), Scalar::kI32));
}

// The FloatToBrain whose upper half a bf16 is, if any.
Value BeforeNarrowing(Value element) {
  Builder& b = element.builder();
  int id = element.id();
  for (const Opcode opcode : {Opcode::kConvert, Opcode::kLShr, Opcode::kBitcast}) {
    if (b.At(id).opcode != opcode || (opcode == Opcode::kLShr && Value(&b, b.At(id).operands[1]).AsInteger() != 16))
      return {};
    id = b.At(id).operands[0];
  }
  return b.At(id).opcode == Opcode::kFloatToBrain ? Value(&b, id) : Value();
}

}  // namespace

Value Widen(Value element, PrimitiveType type) {
  if (!IsNarrowFloat(type)) return element;
  Builder& b = element.builder();
  const TypeInfo& info = InfoOf(type);
  // Without a zero there is no underflow, so such a format needs more range than f32 has.
  const Scalar wide = info.format.has_sign ? Scalar::kF32 : Scalar::kF64;
  if (const std::optional<int64> bits = element.AsInteger()) {
    return b.Splat(b.Number(wide, DecodeFloat(type, *bits)), element.lanes());
  }
  if (type == F16 && b.target().has_half_conversion) return b.Cast(Opcode::kHalfToFloat, element, Scalar::kF32);
  if ((type == F8E4M3FN || type == F8E5M2) && b.target().has_half_conversion && b.target().has_vectors())
    return DecodeThroughHalf(element, info);
  if (const Value rounded = type == BF16 ? BeforeNarrowing(element) : Value()) return rounded;
  const Value bits = UConvert(element, Scalar::kI32);
  return type == BF16 ? FromBits(bits << 16) : Convert(Decode(bits, info), wide);
}

Value Narrow(Value x, PrimitiveType type) {
  if (!IsNarrowFloat(type)) return Convert(x, ScalarOf(type));
  Builder& b = x.builder();
  if (!IsF32(x)) x = RoundToOddF32(x);
  if (type == F16 && b.target().has_half_conversion) return b.Cast(Opcode::kFloatToHalf, x, Scalar::kI16);
  if (type != BF16) return Convert(Encode(x, InfoOf(type)), ScalarOf(type));
  if (b.target().has_tensor_cores) return Convert(BitsOf(Apply(Opcode::kFloatToBrain, {x})) >> 16, Scalar::kI16);
  const Value bits = BitsOf(x);
  const Value rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return Convert(Select(Ne(x, x), bits | 0x400000, rounded) >> 16, Scalar::kI16);
}

}  // namespace ingot::kernel

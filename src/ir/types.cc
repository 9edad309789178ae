#include "ir/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ingot {
namespace {

using enum TypeKind;
using enum FloatSpecials;

// In the order of PrimitiveType.
constexpr auto kTypes = std::to_array<TypeInfo>({
    {PRED, "pred", "i1", kPred, 1, 1, {}},
    {S2, "s2", "i2", kSigned, 2, 1, {}},
    {S4, "s4", "i4", kSigned, 4, 1, {}},
    {S8, "s8", "i8", kSigned, 8, 1, {}},
    {S16, "s16", "i16", kSigned, 16, 2, {}},
    {S32, "s32", "i32", kSigned, 32, 4, {}},
    {S64, "s64", "i64", kSigned, 64, 8, {}},
    {U2, "u2", "ui2", kUnsigned, 2, 1, {}},
    {U4, "u4", "ui4", kUnsigned, 4, 1, {}},
    {U8, "u8", "ui8", kUnsigned, 8, 1, {}},
    {U16, "u16", "ui16", kUnsigned, 16, 2, {}},
    {U32, "u32", "ui32", kUnsigned, 32, 4, {}},
    {U64, "u64", "ui64", kUnsigned, 64, 8, {}},
    {F16, "f16", "f16", kFloat, 16, 2, {5, 10, 15}},
    {BF16, "bf16", "bf16", kFloat, 16, 2, {8, 7, 127}},
    {F32, "f32", "f32", kFloat, 32, 4, {8, 23, 127}},
    {F64, "f64", "f64", kFloat, 64, 8, {11, 52, 1023}},
    {C64, "c64", "complex<f32>", kComplex, 64, 8, {}},
    {C128, "c128", "complex<f64>", kComplex, 128, 16, {}},
    {TUPLE, "tuple", "tuple", kTuple, 0, 0, {}},
    {F4E2M1FN, "f4e2m1fn", "f4E2M1FN", kFloat, 4, 1, {2, 1, 1, kFiniteOnly}},
    {F6E2M3FN, "f6e2m3fn", "f6E2M3FN", kFloat, 6, 1, {2, 3, 1, kFiniteOnly}},
    {F6E3M2FN, "f6e3m2fn", "f6E3M2FN", kFloat, 6, 1, {3, 2, 3, kFiniteOnly}},
    {F8E3M4, "f8e3m4", "f8E3M4", kFloat, 8, 1, {3, 4, 3}},
    {F8E4M3, "f8e4m3", "f8E4M3", kFloat, 8, 1, {4, 3, 7}},
    {F8E4M3FN, "f8e4m3fn", "f8E4M3FN", kFloat, 8, 1, {4, 3, 7, kNanAllOnes}},
    {F8E4M3FNUZ, "f8e4m3fnuz", "f8E4M3FNUZ", kFloat, 8, 1, {4, 3, 8, kNanNegativeZero}},
    {F8E4M3B11FNUZ, "f8e4m3b11fnuz", "f8E4M3B11FNUZ", kFloat, 8, 1, {4, 3, 11, kNanNegativeZero}},
    {F8E5M2, "f8e5m2", "f8E5M2", kFloat, 8, 1, {5, 2, 15}},
    {F8E5M2FNUZ, "f8e5m2fnuz", "f8E5M2FNUZ", kFloat, 8, 1, {5, 2, 16, kNanNegativeZero}},
    {F8E8M0FNU, "f8e8m0fnu", "f8E8M0FNU", kFloat, 8, 1, {8, 0, 127, kNanAllOnes, false}},
});
static_assert(kTypes.back().type + 1 == kTypes.size());

double PowerOfTwo(int exponent) { return std::bit_cast<double>(static_cast<uint64>(exponent + 1023) << 52); }

uint64 EncodeNan(const FloatFormat& format, uint64 sign) {
  const FloatPatterns patterns(format);
  if (format.specials == kIeee) return sign | patterns.top_exponent | uint64{1} << (format.mantissa_bits - 1);
  return format.specials == kNanAllOnes ? sign | patterns.all_ones : patterns.sign;
}

}  // namespace

const TypeInfo& InfoOf(PrimitiveType type) { return kTypes[type]; }
std::span<const TypeInfo> AllTypes() { return kTypes; }

PrimitiveType RealTypeOf(PrimitiveType type) { return type == C64 ? F32 : type == C128 ? F64 : type; }

PrimitiveType ComplexTypeOf(PrimitiveType real) {
  if (real != F32 && real != F64) Fail("a complex number's parts are f32 or f64, not {}", InfoOf(real).name);
  return real == F32 ? C64 : C128;
}

std::optional<PrimitiveType> IntegerType(int bits, bool is_signed) {
  for (const TypeInfo& info : kTypes) {
    if (info.bits == bits && info.kind == (is_signed ? kSigned : kUnsigned)) return info.type;
  }
  return std::nullopt;
}

std::optional<PrimitiveType> BitsTypeOf(PrimitiveType type) { return IntegerType(InfoOf(type).bits, false); }

double DecodeFloat(PrimitiveType type, uint64 bits) {
  if (type == F64) return std::bit_cast<double>(bits);
  if (type == F32) return std::bit_cast<float>(static_cast<uint32>(bits));
  const FloatFormat& format = InfoOf(type).format;
  const FloatPatterns patterns(format);
  const int64 magnitude = static_cast<int64>(bits) & patterns.all_ones;
  const bool negative = (bits & patterns.sign) != 0;
  double value = std::numeric_limits<double>::quiet_NaN();
  if (format.specials == kNanNegativeZero && negative && magnitude == 0) return value;
  if (magnitude <= patterns.largest) {
    const uint64 one = uint64{1} << format.mantissa_bits;
    const auto exponent = static_cast<int>(magnitude >> format.mantissa_bits);
    const bool subnormal = exponent == 0 && format.has_sign;
    const uint64 significand = subnormal ? magnitude : one | (magnitude & (one - 1));
    value =
        static_cast<double>(significand) * PowerOfTwo((subnormal ? 1 : exponent) - format.bias - format.mantissa_bits);
  } else if (format.specials == kIeee && magnitude == patterns.top_exponent) {
    value = std::numeric_limits<double>::infinity();
  }
  return negative ? -value : value;
}

uint64 EncodeFloat(PrimitiveType type, double value) {
  if (type == F64) return std::bit_cast<uint64>(value);
  if (type == F32) return std::bit_cast<uint32>(static_cast<float>(value));
  const FloatFormat& format = InfoOf(type).format;
  const FloatPatterns patterns(format);
  const uint64 sign = std::signbit(value) ? patterns.sign : 0;
  if (std::isnan(value) || (!format.has_sign && value <= 0)) return EncodeNan(format, sign);

  const double magnitude = std::min(std::fabs(value), 0x1p200);  // still too large for every narrow format
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64>(magnitude) >> 52) - 1023,
                                (format.has_sign ? 1 : 0) - format.bias);
  const int64 significand = std::llrint(magnitude * PowerOfTwo(format.mantissa_bits - exponent));
  // The significand's leading one, and any carry from rounding it, add to the exponent field.
  const int64 rounded = (exponent + format.bias - 1) * (int64{1} << format.mantissa_bits) + significand;
  const int64 pattern = std::max<int64>(rounded, 0);
  if (pattern > patterns.largest) {
    if (format.specials == kIeee) return sign | patterns.top_exponent;
    return format.specials == kFiniteOnly ? sign | patterns.largest : EncodeNan(format, sign);
  }
  return pattern == 0 && format.specials == kNanNegativeZero ? 0 : sign | pattern;
}

}  // namespace ingot

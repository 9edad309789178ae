// The table of element types.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ingot/types.h"

namespace ingot {

enum class TypeKind : std::uint8_t { kPred, kSigned, kUnsigned, kFloat, kComplex, kTuple };

// How a float format spends its extreme bit patterns.
enum class FloatSpecials : std::uint8_t {
  kIeee,             // infinities and NaNs at the top exponent
  kNanAllOnes,       // no infinity; exponent and mantissa all ones is NaN
  kNanNegativeZero,  // no infinity and no -0, whose pattern is NaN
  kFiniteOnly,       // neither infinity nor NaN
};

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  FloatSpecials specials = FloatSpecials::kIeee;
  bool has_sign = true;  // a format without a sign has no zero and no subnormals either
};

// The bit patterns of a narrow format that matter, the first three without a sign.
struct FloatPatterns {
  int64 all_ones;
  int64 top_exponent;  // infinity, where there is one
  int64 largest;       // finite
  int64 sign;

  explicit FloatPatterns(const FloatFormat& format)
      : all_ones((int64{1} << (format.exponent_bits + format.mantissa_bits)) - 1),
        top_exponent(all_ones >> format.mantissa_bits << format.mantissa_bits),
        largest(format.specials == FloatSpecials::kIeee
                    ? top_exponent - 1
                    : all_ones - (format.specials == FloatSpecials::kNanAllOnes ? 1 : 0)),
        sign(format.has_sign ? all_ones + 1 : 0) {}
};

struct TypeInfo {
  PrimitiveType type;
  std::string_view name;       // in HLO text and messages: "f32", "s4"
  std::string_view mlir_name;  // "f32", "i4", "complex<f32>"
  TypeKind kind;
  int bits;   // of the value: 1 for PRED, 4 for S4
  int bytes;  // in memory. S2, S4, U2, U4 and the 4- and 6-bit floats are written with zeros above their bits.
  FloatFormat format;

  // The bits of the value, for a type of up to 64.
  uint64 mask() const { return bits >= 64 ? ~uint64{0} : (uint64{1} << bits) - 1; }
};

const TypeInfo& InfoOf(PrimitiveType type);
std::span<const TypeInfo> AllTypes();

inline bool IsFloat(PrimitiveType type) { return InfoOf(type).kind == TypeKind::kFloat; }
inline bool IsComplex(PrimitiveType type) { return InfoOf(type).kind == TypeKind::kComplex; }
inline bool IsInexact(PrimitiveType type) { return IsFloat(type) || IsComplex(type); }
inline bool IsSigned(PrimitiveType type) { return InfoOf(type).kind == TypeKind::kSigned; }
inline bool IsUnsigned(PrimitiveType type) { return InfoOf(type).kind == TypeKind::kUnsigned; }
inline bool IsInteger(PrimitiveType type) { return IsSigned(type) || IsUnsigned(type); }
// Floats that are computed in f32 and rounded after each operation.
inline bool IsNarrowFloat(PrimitiveType type) { return IsFloat(type) && InfoOf(type).bits < 32; }
inline PrimitiveType WorkingType(PrimitiveType type) { return IsNarrowFloat(type) ? F32 : type; }
inline int64 ByteWidth(PrimitiveType type) { return InfoOf(type).bytes; }

// The type of a complex number's parts; any other type is returned as it is.
PrimitiveType RealTypeOf(PrimitiveType type);
PrimitiveType ComplexTypeOf(PrimitiveType real);
std::optional<PrimitiveType> IntegerType(int bits, bool is_signed);

// The unsigned type with as many bits as `type` has.
std::optional<PrimitiveType> BitsTypeOf(PrimitiveType type);

// Between a float type's bit pattern and its value. Encoding rounds to nearest, ties to even. What is too large
// becomes infinity, or else NaN, or else the largest value. A format without NaN encodes it as -0, and one without a
// sign gives NaN for all that is not positive.
double DecodeFloat(PrimitiveType type, uint64 bits);
uint64 EncodeFloat(PrimitiveType type, double value);

}  // namespace ingot

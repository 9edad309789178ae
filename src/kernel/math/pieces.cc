#include "kernel/math/pieces.h"

#include <bit>

#include "kernel/math/coefficients.h"

namespace ingot::kernel::math {
namespace {

int MantissaBits(Value x) { return IsF32(x) ? 23 : 52; }

// Adding this leaves no bit for a fraction.
double RoundingConstant(Value x) { return std::ldexp(1.5, MantissaBits(x)); }

int Bias(Value x) { return IsF32(x) ? 127 : 1023; }

// Each part has half the bits, so their products are exact.
Pair Halves(Value x) {
  const Value scaled = x * ByType(x, 0x1p12 + 1, 0x1p27 + 1);
  const Value high = scaled - (scaled - x);
  return {high, x - high};
}

}  // namespace

Value Polynomial(Value x, Coefficients coefficients) {
  Value sum = Like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = MulAdd(sum, x, coefficients[i]);
  return sum;
}

Value Polynomial(Value x, Coefficients for_f32, Coefficients for_f64) {
  return Polynomial(x, IsF32(x) ? for_f32 : for_f64);
}

Value OddPolynomial(Value x, Coefficients for_f32, Coefficients for_f64) {
  const Value square = x * x;
  return MulAdd(Polynomial(square, for_f32, for_f64) * square, x, x);
}

bool PrefersPieces(Value x) { return IsF32(x) && TargetOf(x).has_fast_lookup; }

Value Piecewise(Value x, Coefficients table, double step) {
  x = AtMost(x, (kPieces - 0.501) * step);
  const Rounded piece = RoundProduct(x, 1 / step);
  const Value offset = MulAdd(piece.value, -step, x);
  Value sum;
  for (size_t end = table.size(); end > 0; end -= kPieces) {
    std::vector<int64> bits;
    for (const double value : table.subspan(end - kPieces, kPieces)) {
      bits.push_back(std::bit_cast<uint32>(static_cast<float>(value)));
    }
    const Value coefficient = x.builder().Lookup(Scalar::kF32, std::move(bits), piece.low_bits);
    sum = sum ? MulAdd(sum, offset, coefficient) : coefficient;
  }
  return sum;
}

Rounded RoundProduct(Value x, double factor) {
  const Value shifted = factor == 1 ? x + RoundingConstant(x) : MulAdd(x, factor, RoundingConstant(x));
  return {shifted - RoundingConstant(x), BitsOf(shifted)};
}

Value TimesPowerOfTwo(Value x, Value n) {
  if (TargetOf(x).has_scale) return Apply(Opcode::kScale, {x, n});
  // In two steps, since 2^n itself may be out of range. The low bits of `both` are the sum of their exponent fields.
  const Value both = BitsOf(n + (RoundingConstant(x) + 2 * Bias(x)));
  const Value first = both >> 1;
  return x * FromBits(first << MantissaBits(x)) * FromBits((both - first) << MantissaBits(x));
}

Value PowerOfTwo(Value n, int offset) {
  if (TargetOf(n).has_scale) return Apply(Opcode::kScale, {std::ldexp(1.0, offset), n});
  return FromBits(BitsOf(n + (RoundingConstant(n) + Bias(n) + offset)) << MantissaBits(n));
}

Decomposed Decompose(Value x) {
  if (TargetOf(x).has_scale) {
    const Value mantissa = Apply(Opcode::kMantissa, {x});
    return {mantissa, Apply(Opcode::kExponent, {x}) - Apply(Opcode::kExponent, {mantissa})};
  }
  const int shift = MantissaBits(x);
  const int bias = Bias(x);
  const Value subnormal = x < std::ldexp(1.0, 1 - bias);
  const Value bits = BitsOf(Select(subnormal, x * std::ldexp(1.0, shift), x));
  // Adding a half to the mantissa carries into the exponent from 1.5 on.
  const Value field = (bits + (int64{1} << (shift - 1))) >> shift;
  const Value mantissa = FromBits(bits - ((field - bias) << shift));
  const double rounding = RoundingConstant(x);
  const Value exponent = FromBits(field | BitsOf(Like(x, rounding))) -
                         Select(subnormal, Like(x, rounding + bias + shift), rounding + bias);
  const Value at_or_below_zero = Select(Eq(x, 0), Like(x, -INFINITY), NAN);
  return {mantissa, Select(x > 0, Select(x < INFINITY, exponent, x), at_or_below_zero)};
}

Pair ExactProduct(Value a, Value b) {
  const Value product = a * b;
  if (TargetOf(a).has_fma) return {product, MulAdd(a, b, -product)};
  const Pair x = Halves(a);
  const Pair y = Halves(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

Pair ExactSum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, a - sum + b};
}

}  // namespace ingot::kernel::math

#include <numbers>

#include "kernel/math/coefficients.h"
#include "kernel/math/math.h"
#include "kernel/math/pieces.h"

namespace ingot::kernel::math {
namespace {

// Beyond this, 1 is nothing beside the square of an f64.
constexpr double kLarge = 0x1p28;

// log(2^exponent * (1 + f)), for -1/4 <= f <= 1/2.
Value LogOfParts(Value exponent, Value f) {
  if (IsF32(f)) return MulAdd(exponent, std::numbers::ln2, MulAdd(Polynomial(f, kLog32), f * f, f));
  // With s = f / (2 + f), the series starts with 2 s = f - s f. That keeps the largest term exact.
  const Value s = f / (f + 2);
  const Value square = s * s;
  const Value reduced = MulAdd(s, MulAdd(square, Polynomial(square, kLog64), -f), f);
  return MulAdd(exponent, std::numbers::ln2, reduced);
}

// log1p(near), or log(2 x) where x is too large for `near` to be computed.
Value InverseHyperbolic(Value x, Value near) {
  const Value large = x > kLarge;
  return Log1p(Select(large, x - 1, near)) + Select(large, Like(x, std::numbers::ln2), 0);
}

}  // namespace

Value Log(Value x) {
  const Decomposed parts = Decompose(x);
  return LogOfParts(parts.exponent, parts.mantissa - 1);
}

Value Log1p(Value x) {
  const Value sum = x + 1;
  const Decomposed parts = Decompose(sum);
  // What rounding the sum lost. The limits keep it finite where x is infinite or -1.
  const Value lost = Max(x - (sum - 1), -1);
  const Value scale = PowerOfTwo(Min(Max(-parts.exponent, -100), 1));
  return CopySign(LogOfParts(parts.exponent, MulAdd(lost, scale, parts.mantissa - 1)), x);
}

Value Asinh(Value x) {
  const Value a = Abs(x);
  return CopySign(InverseHyperbolic(a, a + a * a / (1 + Sqrt(MulAdd(a, a, 1)))), x);
}

Value Acosh(Value x) {
  const Value t = x - 1;
  return Select(x < 1, NAN, InverseHyperbolic(x, t + Sqrt(MulAdd(t, t, t + t))));
}

Value Atanh(Value x) {
  const Value a = Abs(x);
  const Value twice = a + a;
  return CopySign(0.5 * Log1p(Select(a < 0.5, twice + twice * a / (1 - a), twice / (1 - a))), x);
}

}  // namespace ingot::kernel::math

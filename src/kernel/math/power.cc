#include <numbers>

#include "kernel/math/coefficients.h"
#include "kernel/math/math.h"
#include "kernel/math/pieces.h"

namespace ingot::kernel::math {
namespace {

// The exponent multiplies the logarithm's error, so that needs more precision than the result: f64 gives it for f32.
Value PowOfPositive32(Value x, Value y) {
  const Decomposed parts = Decompose(x);
  const Value f = Convert(parts.mantissa - 1, Scalar::kF64);
  const Value log2 = MulAdd(Polynomial(f, kRoughLog264), f, Convert(parts.exponent, Scalar::kF64));
  const Value product = AtLeast(AtMost(log2 * Convert(y, Scalar::kF64), 200), -200);
  const Value n = RoundProduct(product, 1).value;
  const Value r = product - n;
  return Convert(MulAdd(Polynomial(r, kRoughExp264), r, 1) * PowerOfTwo(n), Scalar::kF32);
}

// log(x) to about 66 bits, as e ln 2 + 2 s + 2/3 s^3 + ..., where s = (m - 1) / (m + 1).
Pair FineLog(const Decomposed& x) {
  const Value f = x.mantissa - 1;
  const Pair divisor = ExactSum(Like(f, 2), f);
  const Value reciprocal = 1 / divisor.high;
  const Value s = f * reciprocal;
  const Pair back = ExactProduct(s, divisor.high);
  const Value s_low = (f - back.high - back.low - s * divisor.low) * reciprocal;

  const Pair square = ExactProduct(s, s);
  const Pair cube = ExactProduct(square.high, s);
  const Pair factor =
      ExactSum(Like(f, kTwoThirds[0]), MulAdd(square.high, Polynomial(square.high, kFineLog64), kTwoThirds[1]));
  const Pair tail = ExactProduct(cube.high, factor.high);
  Value low = MulAdd(MulAdd(square.low, s, cube.low), factor.high, MulAdd(cube.high, factor.low, tail.low));
  low = MulAdd(s_low + s_low, MulAdd(square.high, square.high + 1, 1), low);  // by the series' derivative

  const Pair reduced = ExactSum(s + s, tail.high);
  const Pair sum = ExactSum(x.exponent * kLn2Parts64[0], reduced.high);
  return ExactSum(sum.high, MulAdd(x.exponent, kLn2Parts64[1], sum.low + reduced.low + low));
}

Value PowOfPositive64(Value x, Value y) {
  const Decomposed parts = Decompose(x);
  const Pair log = FineLog(parts);
  const Value estimate = Select(Abs(parts.exponent) < INFINITY, log.high, parts.exponent) * y;
  y = AtLeast(AtMost(y, 0x1p100), -0x1p100);  // the result is out of range from there on, or 1
  const Pair product = ExactProduct(log.high, y);

  // The sum 1 + r is kept exact, so that a result that f64 can hold, such as 10^2, comes out exactly.
  const Value n = RoundProduct(product.high, std::numbers::log2e).value;
  const Value rest = MulAdd(n, -kLn2Parts64[1], MulAdd(log.low, y, product.low));
  const Pair r = ExactSum(MulAdd(n, -kLn2Parts64[0], product.high), rest);
  const Pair linear = ExactSum(Like(x, 1), r.high);
  const Value low = MulAdd(r.high * r.high, Polynomial(r.high, kExpm164), MulAdd(r.low, linear.high, linear.low));
  return Select(estimate > 710, INFINITY, Select(estimate < -746, 0, TimesPowerOfTwo(linear.high + low, n)));
}

}  // namespace

Value Pow(Value x, Value y) {
  const Value a = Abs(x);
  const Value magnitude = IsF32(x) ? PowOfPositive32(a, y) : PowOfPositive64(a, y);
  const Value whole = IsWhole(y);
  const Value with_sign = Select(whole & ~IsWhole(y * 0.5), CopySign(magnitude, x), magnitude);
  const Value has_no_real_value = ~whole & (x < 0) & (x > -INFINITY);
  const Value is_one = Eq(y, 0) | Eq(x, 1) | (Eq(Abs(y), INFINITY) & Eq(x, -1));
  return Select(is_one, 1, Select(has_no_real_value, NAN, with_sign));
}

Value Rsqrt(Value x) {
  if (!IsF32(x) || !TargetOf(x).has_estimates) return 1 / Sqrt(x);
  const Value estimate = Apply(Opcode::kRsqrtEstimate, {x});
  const Value error = MulAdd(-(x * estimate), estimate, 1);
  // The error is NaN for zero and infinity, where the estimate is exact.
  return Select(Eq(error, error), MulAdd(estimate * 0.5, error, estimate), estimate);
}

Value Cbrt(Value x) {
  if (IsF32(x)) return ThroughF64(Cbrt, x);
  const Value a = Abs(x);
  const Value rough = Exp(Log(a) * (1.0 / 3));
  const Value root = MulAdd(a / (rough * rough) - rough, 1.0 / 3, rough);
  return Select((a > 0) & (a < INFINITY), CopySign(root, x), x);
}

}  // namespace ingot::kernel::math

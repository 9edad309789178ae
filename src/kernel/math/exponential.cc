#include <numbers>

#include "kernel/math/coefficients.h"
#include "kernel/math/math.h"
#include "kernel/math/pieces.h"

namespace ingot::kernel::math {
namespace {

Value Expm1OfReduced(Value r) { return MulAdd(Polynomial(r, kExpm132, kExpm164), r * r, r); }

// exp(x) / 2, for x >= 0. It is finite a little further than exp(x).
Value HalfExp(Value x) {
  const ExpArgument argument = ReduceByLn2(AtMost(x, ByType(x, 90, 720)));
  return TimesPowerOfTwo(ExpOfReduced(argument.r), argument.n - 1);
}

}  // namespace

ExpArgument ReduceByLn2(Value x) {
  const Coefficients ln2 = IsF32(x) ? kLn2Parts32 : kLn2Parts64;
  const Value n = RoundProduct(x, std::numbers::log2e).value;
  return {n, MulAdd(n, -ln2[1], MulAdd(n, -ln2[0], x))};
}

Value ExpOfReduced(Value r) { return MulAdd(MulAdd(Polynomial(r, kExp32, kExp64), r, 1), r, 1); }

Value ExpOfNegative(Value x) {
  // Selecting zero, rather than underflowing to it, spares masked softmax inputs the processor's slow path.
  const double lowest = ByType(x, -104, -746);
  const Value vanishes = x < lowest;
  const ExpArgument argument = ReduceByLn2(TargetOf(x).has_scale ? x : Select(vanishes, 0, x));
  return Select(vanishes, 0, TimesPowerOfTwo(ExpOfReduced(argument.r), argument.n));
}

// The same steps hold up to where the result overflows.
Value Exp(Value x) { return ExpOfNegative(AtMost(x, ByType(x, 89, 710))); }

Value Expm1(Value x) {
  const auto [n, r] = ReduceByLn2(AtLeast(AtMost(x, ByType(x, 89, 710)), -40));
  // Half of 2^n is still finite where the result is.
  const Value scale = PowerOfTwo(n, -1);
  return Select(Abs(x) < 0x1p-60, x, MulAdd(Expm1OfReduced(r), scale, scale - 0.5) * 2);
}

Value Logistic(Value x) {
  const Value small = ExpOfNegative(-Abs(x));
  return Select(x < 0, small, 1) / (small + 1);
}

Value Tanh(Value x) {
  const Value a = Abs(x);
  if (PrefersPieces(x)) return CopySign(Piecewise(a, kTanhPieces, kTanhPiecesStep), x);
  const auto [n, r] = ReduceByLn2(AtMost(a + a, 40));
  const Value scale = PowerOfTwo(n);
  const Value expm1 = MulAdd(Expm1OfReduced(r), scale, scale - 1);
  return CopySign(expm1 / (expm1 + 2), x);
}

Value Sinh(Value x) {
  const Value a = Abs(x);
  const Value half = HalfExp(a);
  return CopySign(Select(a < 1, OddPolynomial(a, kSinh32, kSinh64), half - 0.25 / half), x);
}

Value Cosh(Value x) {
  const Value half = HalfExp(Abs(x));
  return half + 0.25 / half;
}

}  // namespace ingot::kernel::math

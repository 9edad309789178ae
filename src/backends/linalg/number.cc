#include "backends/linalg/number.h"

#include <limits>

namespace ingot::linalg {
namespace {

Value ZeroLike(Value like) { return like.builder().Number(like.scalar(), 0); }
Scalar BitsFor(Value x) { return x.scalar() == Scalar::kF32 ? Scalar::kI32 : Scalar::kI64; }

// A factor is negated once it is a vector, where the sign becomes part of the multiply-add.
Number Accumulated(Number c, Number a, Number b, bool subtracts) {
  const auto add = [](Value sum, Value x, Value y, bool negates) {
    if (!x || !y) return sum;
    if (negates) x = -x.builder().Splat(x, std::max(x.lanes(), y.lanes()));
    return sum ? MulAdd(x, y, sum) : x * y;
  };
  return {add(add(c.re, a.re, b.re, subtracts), a.im, b.im, !subtracts),
          add(add(c.im, a.re, b.im, subtracts), a.im, b.re, subtracts)};
}

}  // namespace

Number Number::Times(Number b) const {
  if (!b.im) return {re * b.re, im ? im * b.re : Value()};
  if (!im) return {re * b.re, re * b.im};
  return {MulAdd(-im, b.im, re * b.re), MulAdd(im, b.re, re * b.im)};
}

// Smith's method, which squares nothing.
Number Number::Over(Number b) const {
  if (!b.im) return {re / b.re, im ? im / b.re : Value()};
  const Value turns = Abs(b.re) < Abs(b.im);
  const auto turned = [&](Number z) {
    return Where(turns, z.im ? Number(z.im, -z.re) : Number(ZeroLike(re), -z.re), z);
  };
  const Number x = turned(*this);
  const Number y = turned(b);
  const Value ratio = y.im / y.re;
  const Value divisor = MulAdd(y.im, ratio, y.re);
  return {MulAdd(x.im, ratio, x.re) / divisor, MulAdd(-x.re, ratio, x.im) / divisor};
}

Number AddProduct(Number c, Number a, Number b) { return Accumulated(c, a, b, false); }
Number SubtractProduct(Number c, Number a, Number b) { return Accumulated(c, a, b, true); }

Number Where(Value condition, Number a, Number b) {
  const Value re = Select(condition, a.re, b.re);
  if (!a.im && !b.im) return re;
  return {re, Select(condition, a.im ? a.im : ZeroLike(re), b.im ? b.im : ZeroLike(re))};
}

Number ComplexRoot(Number a) {
  const Value larger = Sqrt((Sqrt(Squared(a)) + Abs(a.re)) * 0.5);
  const Value smaller = Select(larger > 0, Abs(a.im) / (larger + larger), 0);
  return {Select(a.re < 0, smaller, larger), CopySign(Select(a.re < 0, larger, smaller), a.im)};
}

Value PowerOfTwo(Value size) {
  const double tiny = LimitsOf(size.scalar()).tiny;
  const Value infinity = size.builder().Number(size.scalar(), std::numeric_limits<double>::infinity());
  return Bitcast(Bitcast(Min(Max(size, tiny), 1 / tiny), BitsFor(size)) & Bitcast(infinity, BitsFor(size)),
                 size.scalar());
}

Value InversePowerOfTwo(Value size) {
  const Value one = Bitcast(size.builder().Number(size.scalar(), 1), BitsFor(size));
  return Bitcast(one + one - Bitcast(PowerOfTwo(size), BitsFor(size)), size.scalar());
}

FloatLimits LimitsOf(Scalar scalar) {
  if (scalar == Scalar::kF32) return {std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::min()};
  return {std::numeric_limits<double>::epsilon(), std::numeric_limits<double>::min()};
}

}  // namespace ingot::linalg

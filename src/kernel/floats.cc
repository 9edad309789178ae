#include "kernel/floats.h"

#include <cmath>

#include "base/error.h"
#include "kernel/elementwise.h"
#include "kernel/math/math.h"

namespace ingot::kernel {
namespace {

using ir::Op;

// The kernel IR's Min and Max give their second operand for a NaN or a tie, so asking both ways round shows every NaN
// and both zeros. A constant operand makes one way enough.
Value Extreme(bool greatest, Value x, Value y) {
  if (IsF32(x) && x.builder().target().has_tensor_cores)
    return Apply(greatest ? Opcode::kGreatest : Opcode::kLeast, {x, y});
  if (x.AsFloat()) std::swap(x, y);
  if (const std::optional<double> constant = y.AsFloat(); constant && !std::isnan(*constant)) {
    const bool wins_ties = *constant == 0 && std::signbit(*constant) != greatest;
    if (wins_ties) return Select(greatest ? x <= y : x >= y, y, x);
    return greatest ? Max(y, x) : Min(y, x);
  }
  if (!greatest) return FromBits(BitsOf(Min(x, y)) | BitsOf(Min(y, x)));
  const Value a = BitsOf(Max(x, y));
  const Value b = BitsOf(Max(y, x));
  return FromBits((a & (b | ~BitsOf(Like(x, -0.0)))) | (b & ~BitsOf(Like(x, -0.0))));
}

Value RoundAway(Value x) {
  // Just under a half: adding a half itself would round the largest number below it up to 1.
  const double nearly_half = IsF32(x) ? 0.5 - 0x1p-25 : 0.5 - 0x1p-54;
  return Apply(Opcode::kTrunc, {x + CopySign(nearly_half, x)});
}

// fmod of scalars by long division, in which every step is exact. A GPU has no libm to call.
Value LongRemainder(Value x, Value y) {
  Builder& b = x.builder();
  const Value divisor = Abs(y);
  const Value is_defined = (Abs(x) < INFINITY) & (divisor > 0);
  const Variable rest = b.NewVariable(Select(is_defined, Abs(x), NAN));
  const Variable part = b.NewVariable(divisor);
  b.Loop([&] {
    const Value doubled = part.Get() * 2;
    b.BreakIf(~(doubled <= rest.Get()));
    part.Set(doubled);
  });
  b.Loop([&] {
    const Value left = rest.Get();
    const Value step = part.Get();
    b.BreakIf(~(divisor <= left));
    rest.Set(Select(step <= left, left - step, left));
    part.Set(step * 0.5);
  });
  return CopySign(rest.Get(), x);
}

// While the quotient is a small whole number, it is at most one too large, and a fused step gives the rest exactly.
Value Remainder(Value x, Value y) {
  Builder& b = x.builder();
  const auto general = [&] { return b.target().has_groups() ? LongRemainder(x, y) : Apply(Opcode::kRem, {x, y}); };
  if (!b.target().has_fma) return general();
  const Value divisor = Abs(y);
  const Value quotient = Apply(Opcode::kTrunc, {Abs(x) / divisor});
  const Value rest = MulAdd(-quotient, divisor, Abs(x));
  const Variable result = b.NewVariable(CopySign(Select(rest < 0, rest + divisor, rest), x));
  const Value is_easy = (quotient < (IsF32(x) ? 0x1p23 : 0x1p52)) & (divisor < INFINITY);
  b.IfRare(b.Any(~is_easy), [&] { result.Set(general()); });
  return result.Get();
}

Value Call(Value (*function)(Value), Value x, Value /*y*/) { return function(x); }
Value Call(Value (*function)(Value, Value), Value x, Value y) { return function(x, y); }

}  // namespace

Value FloatOperation(Op op, Value x, Value y) {
  switch (op) {
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kDiv: return x / y;
    case Op::kRem: return Remainder(x, y);
    case Op::kMax: return Extreme(true, x, y);
    case Op::kMin: return Extreme(false, x, y);
    case Op::kAbs: return Abs(x);
    case Op::kNeg: return -x;
    case Op::kSign: return Select(Abs(x) > 0, CopySign(1, x), x);
    case Op::kFloor: return Apply(Opcode::kFloor, {x});
    case Op::kCeil: return Apply(Opcode::kCeil, {x});
    case Op::kRoundEven: return Apply(Opcode::kRoundEven, {x});
    case Op::kRoundAway: return RoundAway(x);
    case Op::kReal: return x;
    case Op::kImag: return x.builder().Splat(Like(x, 0), x.lanes());
    case Op::kSqrt: return Sqrt(x);
#define INGOT_MATH_CASE(name, hlo, stablehlo, arity, types, exact, cost) \
  INGOT_IF_INEXACT(exact, case Op::k##name : return Call(math::name, x, y);)
      INGOT_ELEMENTWISE_OPS(INGOT_MATH_CASE)
#undef INGOT_MATH_CASE
    default: InternalError("an op has no lowering for floats");
  }
}

Value FusedMultiplyAdd(Value a, Value b, Value c, PrimitiveType type) {
  if (type == F64 || (type == F32 && a.builder().target().has_fma)) return Apply(Opcode::kFma, {a, b, c});
  // f64 holds the product. An inexact sum goes to its odd neighbour, so that narrowing sees no tie that is not one.
  const Value product = ConvertElement(a, type, F64) * ConvertElement(b, type, F64);
  const Value addend = ConvertElement(c, type, F64);
  const Value sum = product + addend;
  const Value of_addend = sum - product;
  const Value lost = (product - (sum - of_addend)) + (addend - of_addend);
  const Value toward_zero = Select((sum > 0) ^ (lost > 0), BitsOf(sum) - 1, BitsOf(sum));
  return ConvertElement(Select(Abs(lost) > 0, FromBits(toward_zero | 1), sum), F64, type);
}

Value NextAfter(Value from, Value to, PrimitiveType type) {
  const TypeInfo& info = InfoOf(type);
  const Value x = Widen(from, type);
  const Value y = Widen(to, type);
  const auto bits = [&](Value element) { return IsNarrowFloat(type) ? element : BitsOf(element); };
  const auto sign = static_cast<int64>(uint64{1} << (info.bits - 1));
  const Value start = info.bits < 8 ? from & (2 * sign - 1) : bits(from);
  Value next = Select((x < y) ^ (x > 0), start - 1, start + 1);
  if (info.format.specials == FloatSpecials::kNanNegativeZero) next = Select(Eq(next, sign), 0, next);
  next = Select(Eq(x, 0), (bits(to) & sign) | 1, next);
  return Bitcast(Select(Ne(x, x), start, Select((x < y) | (x > y), next, bits(to))), ScalarOf(type));
}

Value ReducePrecision(Value element, PrimitiveType type, const ir::Precision& precision) {
  const Value x = Convert(Widen(element, type), type == F64 ? Scalar::kF64 : Scalar::kF32);
  Value magnitude = Abs(x);
  if (const int64 dropped = (IsF32(x) ? 23 : 52) - precision.mantissa_bits; dropped > 0) {
    const int64 step = int64{1} << dropped;
    const Value bits = BitsOf(magnitude);
    magnitude = FromBits((bits + (step / 2 - 1) + ((bits >> dropped) & 1)) & -step);
  }
  if (precision.exponent_bits < InfoOf(type).format.exponent_bits) {
    const int bias = (1 << (precision.exponent_bits - 1)) - 1;
    magnitude = Select(magnitude >= std::ldexp(1.0, bias + 1), INFINITY, magnitude);
    magnitude = Select(magnitude < std::ldexp(1.0, 1 - bias), 0, magnitude);
  }
  const Value for_nan = precision.mantissa_bits > 0 ? x : Like(x, INFINITY);
  return Narrow(Select(Ne(x, x), for_nan, CopySign(magnitude, x)), type);
}

}  // namespace ingot::kernel

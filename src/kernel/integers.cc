#include "kernel/integers.h"

#include "base/error.h"

namespace ingot::kernel {
namespace {

using ir::Op;

Value ShiftRightSigned(Operand x, Operand count) { return Apply(Opcode::kAShr, {x, count}); }
Value Resize(Value x, Scalar to, bool is_signed) { return is_signed ? Convert(x, to) : UConvert(x, to); }

// The divisor is neither 0 nor, if signed, -1.
Value Quotient(Value x, Value y, bool is_signed) {
  // Processors divide vectors of floats, but not of integers. A float with twice the bits gives the exact quotient.
  if (std::max(x.lanes(), y.lanes()) > 1 && !y.AsInteger() && x.scalar() != Scalar::kI64) {
    const Scalar real = x.scalar() == Scalar::kI32 ? Scalar::kF64 : Scalar::kF32;
    const bool fits_signed = is_signed || real == Scalar::kF32;
    const auto to_real = [&](Value v) { return Resize(Resize(v, Scalar::kI32, is_signed), real, fits_signed); };
    return Convert(Resize(to_real(x) / to_real(y), Scalar::kI32, fits_signed), x.scalar());
  }
  return Apply(is_signed ? Opcode::kDiv : Opcode::kUDiv, {x, y});
}

Value Divide(Op op, Value x, Value y, bool is_signed) {
  const Value by_zero = Eq(y, 0);
  const Value by_minus_one = is_signed ? Eq(y, -1) : y.builder().Bool(false);  // MIN / -1 would trap
  const Value quotient = Select(by_minus_one, -x, Quotient(x, Select(by_zero | by_minus_one, 1, y), is_signed));
  return op == Op::kDiv ? Select(by_zero, -1, quotient) : x - quotient * y;
}

// By repeated squaring.
Value Power(Value x, Value y, bool is_signed) {
  Builder& b = x.builder();
  const int lanes = std::max(x.lanes(), y.lanes());
  // For a negative exponent only the bases 1 and -1 give anything, and only its parity matters.
  const Value negative = is_signed ? y < 0 : b.Bool(false);
  const Value exponent = Select(negative, y & 1, y);
  Value result = b.Splat(b.Int(x.scalar(), 1), lanes);
  if (const std::optional<int64> constant = exponent.AsInteger()) {
    Value square = x;
    for (uint64 rest = *constant & (~uint64{0} >> (64 - BitsOf(x.scalar()))); rest != 0; rest >>= 1) {
      if ((rest & 1) != 0) result = result * square;
      square = square * square;
    }
  } else {
    const Variable product = b.NewVariable(result);
    const Variable square = b.NewVariable(x);
    const Variable rest = b.NewVariable(exponent);
    b.Loop([&] {
      b.BreakIf(~b.Any(Ne(rest.Get(), 0)));
      product.Set(product.Get() * Select(Ne(rest.Get() & 1, 0), square.Get(), 1));
      square.Set(square.Get() * square.Get());
      rest.Set(rest.Get() >> 1);
    });
    result = product.Get();
  }
  return Select(negative & Ne(x, 1) & Ne(x, -1), 0, result);
}

Value PredicateOperation(Op op, Value x, Value y) {
  switch (op) {
    case Op::kNot: return ~x;
    case Op::kXor: return x ^ y;
    case Op::kOr:
    case Op::kAdd:
    case Op::kMax: return x | y;
    case Op::kAnd:
    case Op::kMul:
    case Op::kMin: return x & y;
    default: InternalError("an op has no lowering for predicates");
  }
}

// The result may have anything above the type's bits.
Value UntruncatedOperation(Op op, PrimitiveType type, Value first, Value second) {
  const bool is_signed = IsSigned(type);
  const int width = InfoOf(type).bits;
  const int spare = BitsOf(first.scalar()) - width;
  const Value x = Extend(first, type);
  const Value y = second ? Extend(second, type) : Value();
  switch (op) {
    case Op::kAbs: return is_signed ? Abs(x) : x;
    case Op::kNeg: return -x;
    case Op::kSign: return is_signed ? Min(Max(x, -1), 1) : Apply(Opcode::kUMin, {x, 1});
    case Op::kNot: return ~x;
    case Op::kPopcount: return Apply(Opcode::kPopcount, {Truncate(first, type)});
    case Op::kClz: return Apply(Opcode::kClz, {Truncate(first, type)}) - spare;
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kDiv:
    case Op::kRem: return Divide(op, x, y, is_signed);
    case Op::kMax: return Apply(is_signed ? Opcode::kMax : Opcode::kUMax, {x, y});
    case Op::kMin: return Apply(is_signed ? Opcode::kMin : Opcode::kUMin, {x, y});
    case Op::kPow: return Power(x, y, is_signed);
    case Op::kAnd: return x & y;
    case Op::kOr: return x | y;
    case Op::kXor: return x ^ y;
    case Op::kShiftLeft: return Select(ULt(y, width), x << (y & (width - 1)), 0);
    case Op::kShiftRightLogical: return Select(ULt(y, width), Truncate(first, type) >> (y & (width - 1)), 0);
    case Op::kShiftRightArithmetic:
      return ShiftRightSigned(first << spare, Apply(Opcode::kUMin, {y, width - 1}) + spare);
    case Op::kMulHigh: return spare > 0 ? (x * y) >> width : MultiplyHigh(x, y, is_signed);
    default: InternalError("an op has no lowering for integers");
  }
}

}  // namespace

Value Extend(Value element, PrimitiveType type) {
  const int spare = BitsOf(element.scalar()) - InfoOf(type).bits;
  return IsSigned(type) ? ShiftRightSigned(element << spare, spare) : Truncate(element, type);
}

Value Truncate(Value x, PrimitiveType type) {
  const int bits = InfoOf(type).bits;
  return bits < BitsOf(x.scalar()) ? x & ((1 << bits) - 1) : x;
}

Value IntegerOperation(Op op, PrimitiveType type, Value x, Value y) {
  return type == PRED ? PredicateOperation(op, x, y) : Truncate(UntruncatedOperation(op, type, x, y), type);
}

Value MultiplyHigh(Value x, Value y, bool is_signed) {
  if (x.scalar() != Scalar::kI64) {
    const Scalar wide = x.scalar() == Scalar::kI32   ? Scalar::kI64
                        : x.scalar() == Scalar::kI16 ? Scalar::kI32
                                                     : Scalar::kI16;
    return Convert((Resize(x, wide, is_signed) * Resize(y, wide, is_signed)) >> BitsOf(x.scalar()), x.scalar());
  }
  constexpr int64 kLow = 0xFFFFFFFF;
  const Value cross = (x >> 32) * (y & kLow) + (((x & kLow) * (y & kLow)) >> 32);
  const Value other = (x & kLow) * (y >> 32) + (cross & kLow);
  const Value high = (x >> 32) * (y >> 32) + (cross >> 32) + (other >> 32);
  return is_signed ? high - (ShiftRightSigned(x, 63) & y) - (ShiftRightSigned(y, 63) & x) : high;
}

}  // namespace ingot::kernel

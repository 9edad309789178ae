#include "kernel/elementwise.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "kernel/floats.h"
#include "kernel/integers.h"

namespace ingot::kernel {
namespace {

using ir::Direction;
using ir::Op;

Scalar IntegerOfBytes(int64 bytes) {
  return bytes == 1 ? Scalar::kI8 : bytes == 2 ? Scalar::kI16 : bytes == 4 ? Scalar::kI32 : Scalar::kI64;
}

int64 TopBit(Scalar scalar) { return static_cast<int64>(uint64{1} << (BitsOf(scalar) - 1)); }

// Whether the type is compared and converted as unsigned.
bool HasNoSign(PrimitiveType type) { return IsUnsigned(type) || type == PRED; }

Value Compare(const ir::Comparison& comparison, PrimitiveType type, Value a, Value b) {
  const auto comparable = [&](Value element) {
    if (type == PRED || (IsFloat(type) && comparison.total_order)) return OrderedKey(element, type);
    return IsFloat(type) ? Widen(element, type) : Extend(element, type);
  };
  const Value x = comparable(a);
  const Value y = comparable(b);
  const Opcode less = IsUnsigned(type) ? Opcode::kULt : Opcode::kLt;
  const Opcode at_most = IsUnsigned(type) ? Opcode::kULe : Opcode::kLe;
  switch (comparison.direction) {
    case Direction::kEq: return Eq(x, y);
    case Direction::kNe: return Ne(x, y);
    case Direction::kLt: return Apply(less, {x, y});
    case Direction::kLe: return Apply(at_most, {x, y});
    case Direction::kGt: return Apply(less, {y, x});
    default: return Apply(at_most, {y, x});
  }
}

// Truncates and saturates; NaN becomes 0.
Value FloatToInteger(Value x, PrimitiveType type) {
  const int bits = InfoOf(type).bits;
  const int magnitude_bits = IsSigned(type) ? bits - 1 : bits;
  const double limit = std::ldexp(1.0, magnitude_bits);
  const Value raised = IsSigned(type) ? Select(Ne(x, x), 0, Max(x, -limit)) : Max(x, 0);
  if (bits < 32) return Truncate(Convert(Convert(Min(raised, limit - 1), Scalar::kI32), ScalarOf(type)), type);
  const Value converted = IsSigned(type) ? Convert(raised, ScalarOf(type)) : UConvert(raised, ScalarOf(type));
  return Select(x >= limit, static_cast<int64>(~uint64{0} >> (64 - magnitude_bits)), converted);
}

Value IntegerToFloat(Value x, PrimitiveType from, PrimitiveType to) {
  const auto to_real = [&](Value v, Scalar real) { return HasNoSign(from) ? UConvert(v, real) : Convert(v, real); };
  if (!IsNarrowFloat(to)) return to_real(x, ScalarOf(to));
  // The step in between must not round. f32 holds small integers, and all that a format with few exponents does.
  if (InfoOf(from).bits <= 16 || InfoOf(to).format.exponent_bits <= 5) return Narrow(to_real(x, Scalar::kF32), to);
  if (x.scalar() == Scalar::kI64) {
    // The low bits that f64 may lack are gathered into the lowest one that it has.
    constexpr int64 kLost = 0x7FF;
    constexpr int64 kExact = int64{1} << 53;
    const Value sticky = (x | ((x & kLost) + kLost)) & ~kLost;
    x = Select(ULt(HasNoSign(from) ? x : Abs(x), kExact), x, sticky);
  }
  return Narrow(to_real(x, Scalar::kF64), to);
}

}  // namespace

Scalar ScalarOf(PrimitiveType type) {
  Require(!IsComplex(type) && type != TUPLE, "kernels hold only real elements");
  if (type == PRED) return Scalar::kBool;
  return type == F32 ? Scalar::kF32 : type == F64 ? Scalar::kF64 : IntegerOfBytes(ByteWidth(type));
}

Value LowerElementwise(const ir::Node& node, const std::vector<Value>& operands) {
  const PrimitiveType type = node.operands[0]->type();
  switch (node.op) {
    case Op::kBitcast: return Bitcast(operands[0], ScalarOf(node.type()));
    case Op::kSelect: return Select(operands[0], operands[1], operands[2]);
    case Op::kFma: return FusedMultiplyAdd(operands[0], operands[1], operands[2], type);
    case Op::kConvert: return ConvertElement(operands[0], type, node.type());
    case Op::kCompare: return Compare(node.Get<ir::Comparison>(), type, operands[0], operands[1]);
    case Op::kIsFinite: return Abs(Widen(operands[0], type)) < INFINITY;
    case Op::kReducePrecision: return ReducePrecision(operands[0], type, node.Get<ir::Precision>());
    default: return LowerBinary(node.op, type, operands[0], operands.size() > 1 ? operands[1] : Value());
  }
}

Value LowerBinary(Op op, PrimitiveType type, Value a, Value b) {
  if (!IsFloat(type)) return IntegerOperation(op, type, a, b);
  if (op == Op::kNextAfter) return NextAfter(a, b, type);
  const Target& target = a.builder().target();
  // A GPU's conversions would lose a NaN's sign.
  if ((type == F16 || type == BF16) && target.has_groups() && (op == Op::kNeg || op == Op::kAbs))
    return op == Op::kNeg ? a ^ TopBit(Scalar::kI16) : a & ~TopBit(Scalar::kI16);
  const Value x = Widen(a, type);
  if ((type == F16 || type == BF16) && target.has_exp_estimate && op == Op::kExp)
    return Narrow(Apply(Opcode::kExp2Estimate, {x * std::numbers::log2e}), type);
  return Narrow(FloatOperation(op, x, b ? Widen(b, type) : Value()), type);
}

Value ConvertElement(Value value, PrimitiveType from, PrimitiveType to) {
  if (from == to) return value;
  const Value x = IsFloat(from) ? Widen(value, from) : Extend(value, from);
  if (to == PRED) return Ne(x, 0);
  if (IsFloat(from)) return IsFloat(to) ? Narrow(x, to) : FloatToInteger(x, to);
  if (IsFloat(to)) return IntegerToFloat(x, from, to);
  return Truncate(HasNoSign(from) ? UConvert(x, ScalarOf(to)) : Convert(x, ScalarOf(to)), to);
}

Value OrderedKey(Value value, PrimitiveType type) {
  const TypeInfo& info = InfoOf(type);
  const Scalar key = IntegerOfBytes(info.bytes);
  if (type == PRED) return UConvert(value, key);
  if (IsSigned(type)) return Extend(value, type);
  if (IsUnsigned(type) || !info.format.has_sign) return Truncate(value, type) ^ TopBit(key);
  const Value bits = Bitcast(value, key) << (BitsOf(key) - info.bits);
  const Value ordered = bits ^ (Apply(Opcode::kAShr, {bits, BitsOf(key) - 1}) >> 1);
  if (info.format.specials != FloatSpecials::kNanNegativeZero) return ordered;
  // The one NaN has the place of -0. It goes to the top, and the numbers from 0 on move down to make room.
  return Select(Eq(bits, TopBit(key)), ~TopBit(key), Select(bits < 0, ordered, ordered - 1));
}

Scalar KeyScalarOf(PrimitiveType type) { return IntegerOfBytes(ByteWidth(type)); }

Value UnsignedKey(Value value, PrimitiveType type, bool descending) {
  const int64 sign = TopBit(KeyScalarOf(type));
  return OrderedKey(value, type) ^ (descending ? ~sign : sign);
}

}  // namespace ingot::kernel

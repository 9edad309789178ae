#include "interpreter/element.h"

#include <bit>
#include <cmath>
#include <compare>

#include "base/error.h"

namespace ingot::interpreter {
namespace {

using ir::Op;

int64 TotalOrderKey(const TypeInfo& type, uint64 bits) {
  if (!type.format.has_sign) return static_cast<int64>(bits);
  const uint64 sign = uint64{1} << (type.bits - 1);
  const auto magnitude = static_cast<int64>(bits & (sign - 1));
  if (bits == sign && type.format.specials == FloatSpecials::kNanNegativeZero) return static_cast<int64>(sign);
  return (bits & sign) != 0 ? -1 - magnitude : magnitude;
}

std::partial_ordering Order(const TypeInfo& type, Element a, Element b, bool total) {
  switch (type.kind) {
    case TypeKind::kComplex: {
      const TypeInfo& part = InfoOf(RealTypeOf(type.type));
      const std::partial_ordering real = Order(part, a, b, total);
      return std::is_eq(real) ? Order(part, {a.imaginary}, {b.imaginary}, total) : real;
    }
    case TypeKind::kFloat:
      if (total) return TotalOrderKey(type, a.bits) <=> TotalOrderKey(type, b.bits);
      return DecodeFloat(type.type, a.bits) <=> DecodeFloat(type.type, b.bits);
    case TypeKind::kSigned: return IntegerValue(type, a.bits) <=> IntegerValue(type, b.bits);
    default: return a.bits <=> b.bits;
  }
}

bool Holds(ir::Direction direction, std::partial_ordering order) {
  switch (direction) {
    case ir::Direction::kEq: return std::is_eq(order);
    case ir::Direction::kNe: return !std::is_eq(order);
    case ir::Direction::kLt: return std::is_lt(order);
    case ir::Direction::kLe: return std::is_lteq(order);
    case ir::Direction::kGt: return std::is_gt(order);
    default: return std::is_gteq(order);
  }
}

uint64 Saturate(const TypeInfo& type, Wide value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = type.kind == TypeKind::kSigned;
  const auto highest = static_cast<Wide>(is_signed ? type.mask() >> 1 : type.mask());
  value = std::clamp(std::trunc(value), is_signed ? -highest - 1 : 0, highest);
  return (value < 0 ? static_cast<uint64>(static_cast<int64>(value)) : static_cast<uint64>(value)) & type.mask();
}

uint64 IntegerPower(uint64 base, uint64 exponent) {
  uint64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

// Before cutting to the type's width. 128 bits hold every operand of either signedness, and MIN / -1.
uint64 UnmaskedInteger(Op op, const TypeInfo& type, uint64 a, uint64 b) {
  using Int128 = __int128_t;
  const bool is_signed = type.kind == TypeKind::kSigned;
  const Int128 x = is_signed ? Int128{IntegerValue(type, a)} : Int128{a};
  const Int128 y = is_signed ? Int128{IntegerValue(type, b)} : Int128{b};
  const auto width = static_cast<uint64>(type.bits);
  switch (op) {
    case Op::kAbs: return x < 0 ? -a : a;
    case Op::kNeg: return -a;
    case Op::kSign: return x < 0 ? ~uint64{0} : static_cast<uint64>(x > 0);
    case Op::kNot: return ~a;
    case Op::kPopcount: return std::popcount(a);
    case Op::kClz: return width - std::bit_width(a);
    case Op::kAdd: return type.kind == TypeKind::kPred ? a | b : a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return y == 0 ? ~uint64{0} : static_cast<uint64>(x / y);
    case Op::kRem: return y == 0 ? a : static_cast<uint64>(x % y);
    case Op::kMax: return x > y ? a : b;
    case Op::kMin: return x < y ? a : b;
    case Op::kPow: return y < 0 && x != 1 && x != -1 ? 0 : IntegerPower(a, b);
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft: return b < width ? a << b : 0;
    case Op::kShiftRightLogical: return b < width ? a >> b : 0;
    case Op::kShiftRightArithmetic:
      return static_cast<int64>(a << (64 - width)) >> (64 - width) >> std::min(b, width - 1);
    case Op::kMulHigh: return static_cast<uint64>((static_cast<__uint128_t>(x) * static_cast<__uint128_t>(y)) >> width);
    default: InternalError("an op has no rule for integers");
  }
}

}  // namespace

Reader::Reader(const Literal& array)
    : data_(array.bytes().data()),
      width_(ByteWidth(array.shape().element_type())),
      mask_(InfoOf(array.shape().element_type()).mask()),
      complex_(IsComplex(array.shape().element_type())) {}

void Store(Literal& array, int64 position, Element element) {
  const PrimitiveType type = array.shape().element_type();
  const int64 width = ByteWidth(type);
  std::byte* address = array.bytes().data() + position * width;
  if (type == C64) element.bits |= element.imaginary << 32;
  if (width == 4) {
    std::memcpy(address, &element, 4);  // a constant size, for speed
  } else {
    std::memcpy(address, &element, width);
  }
}

Wide RealValue(PrimitiveType type, uint64 bits) { return DecodeFloat(type, bits); }

WideComplex ComplexValue(PrimitiveType type, Element element) {
  const PrimitiveType part = RealTypeOf(type);
  return {RealValue(part, element.bits), IsComplex(type) ? RealValue(part, element.imaginary) : 0};
}

uint64 RoundReal(PrimitiveType type, Wide value) {
  if (type == F32) return std::bit_cast<uint32>(static_cast<float>(value));
  auto nearest = static_cast<double>(value);
  // Making an inexact double odd keeps the second rounding from seeing a tie that is not one.
  if (type != F64 && std::isfinite(value) && nearest != value && (std::bit_cast<uint64>(nearest) & 1) == 0) {
    nearest = std::nextafter(nearest, value > nearest ? HUGE_VAL : -HUGE_VAL);
  }
  return EncodeFloat(type, nearest);
}

Element RoundComplex(PrimitiveType type, WideComplex value) {
  const PrimitiveType part = RealTypeOf(type);
  return {RoundReal(part, value.real()), IsComplex(type) ? RoundReal(part, value.imag()) : 0};
}

int64 IntegerValue(const TypeInfo& type, uint64 bits) {
  const int unused = type.kind == TypeKind::kSigned ? 64 - type.bits : 0;
  return static_cast<int64>(bits << unused) >> unused;
}

bool LessInTotalOrder(const TypeInfo& type, uint64 a, uint64 b) { return std::is_lt(Order(type, {a}, {b}, true)); }

Element ConvertElement(Element element, PrimitiveType from, PrimitiveType to) {
  if (from == to) return element;
  const TypeInfo& source = InfoOf(from);
  const TypeInfo& target = InfoOf(to);
  WideComplex value;
  if (source.kind == TypeKind::kFloat || source.kind == TypeKind::kComplex) {
    value = ComplexValue(from, element);
  } else if (IsInteger(to)) {
    return {static_cast<uint64>(IntegerValue(source, element.bits)) & target.mask()};
  } else {
    value = IsSigned(from) ? static_cast<Wide>(IntegerValue(source, element.bits)) : static_cast<Wide>(element.bits);
  }
  if (to == PRED) return {static_cast<uint64>(value.real() != 0)};
  return IsInteger(to) ? Element{Saturate(target, value.real())} : RoundComplex(to, value);
}

uint64 ApplyInteger(Op op, const TypeInfo& type, uint64 a, uint64 b) {
  return UnmaskedInteger(op, type, a, b) & type.mask();
}

Element Apply(const ir::Node& node, const TypeInfo& type, Element a, Element b, Element c) {
  switch (node.op) {
    case Op::kBitcast: return a;
    case Op::kReal: return {a.bits};
    case Op::kImag: return {type.kind == TypeKind::kComplex ? a.imaginary : EncodeFloat(type.type, 0)};
    case Op::kComplex: return {a.bits, b.bits};
    case Op::kSelect: return a.bits != 0 ? b : c;
    case Op::kFma: return {FusedMultiplyAdd(type.type, a.bits, b.bits, c.bits)};
    case Op::kConvert: return ConvertElement(a, type.type, node.type());
    case Op::kReducePrecision: return {ReducePrecision(node.Get<ir::Precision>(), type.type, a.bits)};
    case Op::kCompare: {
      const auto& comparison = node.Get<ir::Comparison>();
      return {static_cast<uint64>(Holds(comparison.direction, Order(type, a, b, comparison.total_order)))};
    }
    default: break;
  }
  if (type.kind == TypeKind::kFloat) return {ApplyFloat(node.op, type, a.bits, b.bits)};
  if (type.kind != TypeKind::kComplex) return {ApplyInteger(node.op, type, a.bits, b.bits)};
  if (node.op == Op::kMax) return std::is_gt(Order(type, a, b, false)) ? a : b;
  if (node.op == Op::kMin) return std::is_lt(Order(type, a, b, false)) ? a : b;
  return ApplyComplex(node.op, type.type, a, b);
}

}  // namespace ingot::interpreter

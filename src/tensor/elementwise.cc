// Operators and element-wise functions.
#include "ops/factorizations.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ir::Direction;
using ir::Op;
using ops::Expr;
using ops::Exprs;
using tensor::NumberKind;
using tensor::Operation;
using tensor::Site;

Tensor Broadcasting(const Site& site, Tensors operands, NumberKind kind,
                    const std::function<Expr(const Exprs&)>& body) {
  return Operation{site, std::move(operands), kind}.Result([&](const Exprs& x) { return body(ops::Broadcasted(x)); });
}

Tensor Primitive(const Site& site, Op op, Tensors operands, NumberKind kind = NumberKind::kBool) {
  return Broadcasting(site, std::move(operands), kind,
                      [&](const Exprs& x) { return x[0].With(x[0].builder->Emit(op, ops::ValuesOf(x))); });
}

Tensor Binary(const char* name, Op op, const Operand& a, const Operand& b, NumberKind kind = NumberKind::kInteger) {
  return Primitive({name, a.site}, op, {a.tensor, b.tensor}, kind);
}

Tensor Comparing(const char* name, Direction direction, const Operand& a, const Operand& b) {
  return Broadcasting({name, a.site}, {a.tensor, b.tensor}, NumberKind::kBool,
                      [&](const Exprs& x) { return ops::Compare(direction, x[0], x[1]); });
}

Tensor Logical(const char* name, Op op, const Operand& a, const Operand& b) {
  return Broadcasting({name, a.site}, {a.tensor, b.tensor}, NumberKind::kBool, [&](const Exprs& x) {
    return ops::Apply(op, ops::Convert(x[0], PRED), ops::Convert(x[1], PRED));
  });
}

// An op on floats that leaves whole numbers as they are.
Tensor Rounding(const Site& site, Op op, const Tensor& x) {
  return Operation{site, {x}}.Result(
      [&](const Exprs& a) { return IsInexact(a[0]->type()) ? ops::Apply(op, a[0]) : a[0]; });
}

}  // namespace

Tensor operator-(const Operand& x) {
  return Primitive({"operator-", x.site}, Op::kNeg, {x.tensor}, NumberKind::kInteger);
}
Tensor operator~(const Operand& x) { return Primitive({"operator~", x.site}, Op::kNot, {x.tensor}); }
Tensor operator!(const Operand& x) { return Comparing("operator!", Direction::kEq, x, false); }
Tensor operator+(const Operand& a, const Operand& b) { return Binary("operator+", Op::kAdd, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return Binary("operator-", Op::kSub, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return Binary("operator*", Op::kMul, a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return Binary("operator/", Op::kDiv, a, b, NumberKind::kFloat); }
Tensor operator&(const Operand& a, const Operand& b) { return Binary("operator&", Op::kAnd, a, b, NumberKind::kBool); }
Tensor operator|(const Operand& a, const Operand& b) { return Binary("operator|", Op::kOr, a, b, NumberKind::kBool); }
Tensor operator^(const Operand& a, const Operand& b) { return Binary("operator^", Op::kXor, a, b, NumberKind::kBool); }
Tensor operator<<(const Operand& a, const Operand& b) { return Binary("operator<<", Op::kShiftLeft, a, b); }
Tensor operator&&(const Operand& a, const Operand& b) { return Logical("operator&&", Op::kAnd, a, b); }
Tensor operator||(const Operand& a, const Operand& b) { return Logical("operator||", Op::kOr, a, b); }
Tensor operator==(const Operand& a, const Operand& b) { return Comparing("operator==", Direction::kEq, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return Comparing("operator!=", Direction::kNe, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return Comparing("operator<", Direction::kLt, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return Comparing("operator<=", Direction::kLe, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return Comparing("operator>", Direction::kGt, a, b); }
Tensor operator>=(const Operand& a, const Operand& b) { return Comparing("operator>=", Direction::kGe, a, b); }

Tensor operator%(const Operand& a, const Operand& b) {
  return Broadcasting({"operator%", a.site}, {a.tensor, b.tensor}, NumberKind::kInteger,
                      [](const Exprs& x) { return ops::FloorMod(x[0], x[1]); });
}

Tensor operator>>(const Operand& a, const Operand& b) {
  return Broadcasting({"operator>>", a.site}, {a.tensor, b.tensor}, NumberKind::kInteger, [](const Exprs& x) {
    return ops::Apply(IsSigned(x[0]->type()) ? Op::kShiftRightArithmetic : Op::kShiftRightLogical, x[0], x[1]);
  });
}

#define INGOT_MATH_FUNCTION(name, op) \
  Tensor name(const Tensor& x, CallSite site) { return Primitive({#name, site}, Op::op, {x}, NumberKind::kFloat); }
INGOT_MATH_FUNCTION(Sqrt, kSqrt)
INGOT_MATH_FUNCTION(Rsqrt, kRsqrt)
INGOT_MATH_FUNCTION(Cbrt, kCbrt)
INGOT_MATH_FUNCTION(Exp, kExp)
INGOT_MATH_FUNCTION(Expm1, kExpm1)
INGOT_MATH_FUNCTION(Log, kLog)
INGOT_MATH_FUNCTION(Log1p, kLog1p)
INGOT_MATH_FUNCTION(Sin, kSin)
INGOT_MATH_FUNCTION(Cos, kCos)
INGOT_MATH_FUNCTION(Tan, kTan)
INGOT_MATH_FUNCTION(Asin, kAsin)
INGOT_MATH_FUNCTION(Acos, kAcos)
INGOT_MATH_FUNCTION(Atan, kAtan)
INGOT_MATH_FUNCTION(Sinh, kSinh)
INGOT_MATH_FUNCTION(Cosh, kCosh)
INGOT_MATH_FUNCTION(Tanh, kTanh)
INGOT_MATH_FUNCTION(Asinh, kAsinh)
INGOT_MATH_FUNCTION(Acosh, kAcosh)
INGOT_MATH_FUNCTION(Atanh, kAtanh)
INGOT_MATH_FUNCTION(Erf, kErf)
INGOT_MATH_FUNCTION(Erfc, kErfc)
INGOT_MATH_FUNCTION(ErfInv, kErfInv)
INGOT_MATH_FUNCTION(Lgamma, kLgamma)
INGOT_MATH_FUNCTION(Digamma, kDigamma)
INGOT_MATH_FUNCTION(Sigmoid, kLogistic)
INGOT_MATH_FUNCTION(Real, kReal)
INGOT_MATH_FUNCTION(Imag, kImag)
#undef INGOT_MATH_FUNCTION

Tensor Abs(const Tensor& x, CallSite site) { return Primitive({"Abs", site}, Op::kAbs, {x}, NumberKind::kInteger); }
Tensor Sign(const Tensor& x, CallSite site) { return Primitive({"Sign", site}, Op::kSign, {x}, NumberKind::kInteger); }
Tensor Floor(const Tensor& x, CallSite site) { return Rounding({"Floor", site}, Op::kFloor, x); }
Tensor Ceil(const Tensor& x, CallSite site) { return Rounding({"Ceil", site}, Op::kCeil, x); }
Tensor Round(const Tensor& x, CallSite site) { return Rounding({"Round", site}, Op::kRoundEven, x); }
Tensor Square(const Tensor& x, CallSite site) { return Binary("Square", Op::kMul, {x, site}, x); }
Tensor IsNan(const Tensor& x, CallSite site) { return Comparing("IsNan", Direction::kNe, {x, site}, x); }
Tensor Maximum(const Tensor& a, const Tensor& b, CallSite site) {
  return Primitive({"Maximum", site}, Op::kMax, {a, b});
}
Tensor Minimum(const Tensor& a, const Tensor& b, CallSite site) {
  return Primitive({"Minimum", site}, Op::kMin, {a, b});
}
Tensor Pow(const Tensor& a, const Tensor& b, CallSite site) {
  const Literal* known = tensor::StateOf(b).literal.get();
  const bool is_negative = known != nullptr && b.rank() == 0 && IsInteger(b.type()) && ElementAsDouble(*known, 0) < 0;
  return Binary("Pow", Op::kPow, {a, site}, b, is_negative ? NumberKind::kFloat : NumberKind::kInteger);
}
Tensor Atan2(const Tensor& a, const Tensor& b, CallSite site) {
  return Binary("Atan2", Op::kAtan2, {a, site}, b, NumberKind::kFloat);
}
Tensor Complex(const Tensor& a, const Tensor& b, CallSite site) {
  return Binary("Complex", Op::kComplex, {a, site}, b, NumberKind::kFloat);
}

Tensor Convert(const Tensor& x, PrimitiveType type, CallSite site) {
  return tensor::Attempt({"Convert", site}, {x}, [&] {
    return tensor::Emit({"Convert", site}, {x}, {false},
                        [&](ir::Builder&, const Exprs& a) -> Exprs { return {ops::Convert(a[0], type)}; });
  })[0];
}

Tensor Relu(const Tensor& x, CallSite site) {
  return Operation{{"Relu", site}, {x}}.Result(
      [](const Exprs& a) { return ops::Where(ops::AtMost(a[0], 0), 0, a[0]); });
}

Tensor Conj(const Tensor& x, CallSite site) {
  return Operation{{"Conj", site}, {x}}.Result([](const Exprs& a) { return ops::Conjugate(a[0]); });
}

Tensor IsFinite(const Tensor& x, CallSite site) {
  return Operation{{"IsFinite", site}, {x}, NumberKind::kFloat}.Result([](const Exprs& a) {
    const auto finite = [&](Op part) { return ops::Apply(Op::kIsFinite, ops::Apply(part, a[0])); };
    return finite(Op::kReal) & finite(Op::kImag);
  });
}

Tensor FloorDivide(const Tensor& a, const Tensor& b, CallSite site) {
  return Broadcasting({"FloorDivide", site}, {a, b}, NumberKind::kInteger, [](const Exprs& x) {
    const Expr rest = x[0] % x[1];
    const Expr truncated = IsFloat(rest->type()) ? ops::Apply(Op::kRoundEven, (x[0] - rest) / x[1]) : x[0] / x[1];
    const Expr is_above = ~ops::Equal(rest, 0) & (ops::Less(rest, 0) ^ ops::Less(x[1], 0));
    return ops::Where(ops::Equal(x[1], 0), x[0] / x[1], ops::Where(is_above, truncated - 1, truncated));
  });
}

Tensor Clip(const Tensor& x, const Tensor& low, const Tensor& high, CallSite site) {
  return Broadcasting({"Clip", site}, {x, low, high}, NumberKind::kBool,
                      [](const Exprs& a) { return ops::Clamp(a[0], a[1], a[2]); });
}

Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b, CallSite site) {
  return Operation{.site = {"Where", site}, .operands = {a, b, condition}, .promoted = 2}.Result(
      [](const Exprs& given) {
        const Exprs x = ops::Broadcasted(given);
        return ops::Where(ops::Convert(x[2], PRED), x[0], x[1]);
      });
}

}  // namespace ingot

#include "formats/arithmetic.h"

#include <numbers>

#include "base/error.h"

namespace ingot::formats {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;

// Sums and products of f64 arrays, with what rounding them lost.
class ExactArithmetic {
 public:
  struct Pair {
    Value high, low;
  };

  explicit ExactArithmetic(ir::Builder& b) : b_(b) {}

  Value Add(Value x, Value y) const { return b_.Binary(Op::kAdd, x, y); }
  Value Sub(Value x, Value y) const { return b_.Binary(Op::kSub, x, y); }
  Value Mul(Value x, Value y) const { return b_.Binary(Op::kMul, x, y); }
  // False for NaN.
  Value IsPositive(Value x) const { return b_.Compare(Direction::kGt, x, b_.FullLike(x, 0)); }
  Value IsNonzero(Value x) const { return IsPositive(b_.Unary(Op::kAbs, x)); }

  Pair Sum(Value x, Value y) const {
    const Value sum = Add(x, y);
    const Value of_y = Sub(sum, x);
    return {sum, Add(Sub(x, Sub(sum, of_y)), Sub(y, of_y))};
  }

  Pair Product(Value x, Value y) const {
    const auto [x_high, x_low] = Halves(x);
    const auto [y_high, y_low] = Halves(y);
    const Value product = Mul(x, y);
    const Value crossed = Add(Add(Sub(Mul(x_high, y_high), product), Mul(x_high, y_low)), Mul(x_low, y_high));
    return {product, Add(crossed, Mul(x_low, y_low))};
  }

  // An inexact sum goes to its odd neighbour, which keeps a later rounding from seeing a tie that is not one.
  Value OddSum(Value x, Value y) const {
    const auto [sum, lost] = Sum(x, y);
    const Value bits = b_.Bitcast(sum, S64);
    const Value one = b_.FullLike(bits, 1);
    const Value toward_zero = b_.Select(b_.Binary(Op::kXor, IsPositive(sum), IsPositive(lost)), Sub(bits, one), bits);
    return b_.Select(IsNonzero(lost), b_.Bitcast(b_.Binary(Op::kOr, toward_zero, one), F64), sum);
  }

 private:
  Pair Halves(Value x) const {
    const Value shifted = Mul(x, b_.FullLike(x, 0x1p27 + 1));
    const Value high = Sub(shifted, Sub(shifted, x));
    return {high, Sub(x, high)};
  }

  ir::Builder& b_;
};

}  // namespace

Value Exp2(ir::Builder& b, Value x) {
  if (!IsFloat(x->type()) && !IsComplex(x->type())) Fail("expected floats, found {}", ToString(x->shape));
  return b.Binary(Op::kPow, b.FullLike(x, 2), x);
}

Value Log2(ir::Builder& b, Value x) {
  const auto scaled = [&](Value log) { return b.Binary(Op::kMul, log, b.FullLike(log, std::numbers::log2e)); };
  if (!IsFloat(x->type())) {
    const Value log = b.Unary(Op::kLog, x);
    return b.Binary(Op::kComplex, scaled(b.Unary(Op::kReal, log)), scaled(b.Unary(Op::kImag, log)));
  }
  const Value estimate = scaled(b.Unary(Op::kLog, b.Convert(x, F64)));
  if (x->type() != F64) return b.Convert(estimate, x->type());
  const Value whole = b.Unary(Op::kRoundEven, estimate);
  return b.Select(b.Compare(Direction::kEq, Exp2(b, whole), x), whole, estimate);
}

// By rounding to odd, as Boldo and Melquiond do.
Value FusedMultiplyAdd(ir::Builder& b, Value x, Value y, Value z) {
  const PrimitiveType type = x->type();
  if (!IsFloat(type) || y->type() != type || z->type() != type) Fail("expected three operands of one float type");
  const ExactArithmetic exact(b);
  if (type != F64)
    return b.Convert(exact.OddSum(exact.Mul(b.Convert(x, F64), b.Convert(y, F64)), b.Convert(z, F64)), type);
  const auto product = exact.Product(x, y);
  const auto sum = exact.Sum(product.high, z);
  const Value rest = exact.OddSum(sum.low, product.low);
  return b.Select(b.Binary(Op::kAnd, exact.IsNonzero(rest), b.Unary(Op::kIsFinite, rest)), exact.Add(sum.high, rest),
                  sum.high);
}

}  // namespace ingot::formats

// ComputationBuilder: the element-wise operations and their broadcasting rules.
#include "client/builder_state.h"
#include "ir/infer/infer.h"
#include "ops/compositions.h"

namespace ingot {
namespace {

using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;

Value Stretched(Builder& b, Value x, const Dims& dims, const Dims& mapping) {
  return x->dims() == dims ? x : b.Broadcast(x, dims, mapping);
}

// Raises the lower rank with dimensions of size 1, and then stretches such dimensions on either side.
Value Broadcasting(Builder& b, Op op, const Values& x, ArraySlice<int64> given, ir::Attributes attributes = {}) {
  if (x[0]->shape.is_tuple() || x[1]->shape.is_tuple()) Fail("expected arrays, found a tuple");
  const int low = x[0]->rank() < x[1]->rank() ? 0 : 1;
  Dims dims = x[1 - low]->dims();
  const Dims identity = Sequence(std::ssize(dims));
  const Dims mapping = given.empty() && x[0]->rank() == x[1]->rank() ? identity : internal::ToDims(given);
  ir::ExpectLength(mapping.size(), x[low]->rank(), "broadcast_dimensions");
  ir::ExpectDimensions(mapping, std::ssize(dims), "broadcast_dimensions");
  if (!std::ranges::is_sorted(mapping)) Fail("broadcast_dimensions {} must ascend", ListToString(mapping));
  for (size_t i = 0; i < mapping.size(); ++i) {
    const int64 size = x[low]->dims()[i];
    int64& other = dims[mapping[i]];
    if (size != other && size != 1 && other != 1)
      Fail("dimension {} has the sizes {} and {}, expected equal ones or a 1", mapping[i], other, size);
    if (other == 1) other = size;
  }
  return b.Emit(op,
                {Stretched(b, x[0], dims, low == 0 ? mapping : identity),
                 Stretched(b, x[1], dims, low == 1 ? mapping : identity)},
                std::move(attributes));
}

Value SelectAny(Builder& b, Value pred, Value on_true, Value on_false) {
  if (!on_true->shape.is_tuple()) return b.Select(ops::Stretch(b, pred, on_true), on_true, on_false);
  ir::ExpectScalar(pred, PRED, "the predicate that chooses between tuples");
  Values elements;
  for (int64 i = 0; i < std::ssize(on_true->shape.tuple_shapes()); ++i)
    elements.push_back(SelectAny(b, pred, b.Element(on_true, i), b.Element(on_false, i)));
  return b.Tuple(std::move(elements));
}

Value OnlyF32(Value x) {
  if (x->type() != F32) Fail("the operand must be f32");
  return x;
}

}  // namespace

#define INGOT_UNARY(method, op)                                                            \
  ComputationDataHandle ComputationBuilder::method(const Handle& operand, CallSite site) { \
    return state_->Enqueue(#method, site, {operand}, Op::op);                              \
  }
INGOT_UNARY(Abs, kAbs)
INGOT_UNARY(Neg, kNeg)
INGOT_UNARY(Sign, kSign)
INGOT_UNARY(Not, kNot)
INGOT_UNARY(PopulationCount, kPopcount)
INGOT_UNARY(CountLeadingZeros, kClz)
INGOT_UNARY(RoundNearestEven, kRoundEven)
INGOT_UNARY(RoundNearestAway, kRoundAway)
INGOT_UNARY(Floor, kFloor)
INGOT_UNARY(Ceil, kCeil)
INGOT_UNARY(IsFinite, kIsFinite)
INGOT_UNARY(Real, kReal)
INGOT_UNARY(Imag, kImag)
INGOT_UNARY(Sqrt, kSqrt)
INGOT_UNARY(Rsqrt, kRsqrt)
INGOT_UNARY(Cbrt, kCbrt)
INGOT_UNARY(Exp, kExp)
INGOT_UNARY(Expm1, kExpm1)
INGOT_UNARY(Log, kLog)
INGOT_UNARY(Log1p, kLog1p)
INGOT_UNARY(Logistic, kLogistic)
INGOT_UNARY(Sin, kSin)
INGOT_UNARY(Cos, kCos)
INGOT_UNARY(Tan, kTan)
INGOT_UNARY(Asin, kAsin)
INGOT_UNARY(Acos, kAcos)
INGOT_UNARY(Atan, kAtan)
INGOT_UNARY(Sinh, kSinh)
INGOT_UNARY(Cosh, kCosh)
INGOT_UNARY(Tanh, kTanh)
INGOT_UNARY(Asinh, kAsinh)
INGOT_UNARY(Acosh, kAcosh)
INGOT_UNARY(Atanh, kAtanh)
INGOT_UNARY(Erf, kErf)
INGOT_UNARY(Erfc, kErfc)
INGOT_UNARY(ErfInv, kErfInv)
INGOT_UNARY(Lgamma, kLgamma)
INGOT_UNARY(Digamma, kDigamma)
#undef INGOT_UNARY

#define INGOT_BINARY(method, op, attributes)                                                                        \
  ComputationDataHandle ComputationBuilder::method(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions, \
                                                   CallSite site) {                                                 \
    return state_->Enqueue(#method, site, {lhs, rhs}, [&](Builder& b, const Values& x) {                            \
      return Broadcasting(b, Op::op, x, broadcast_dimensions, attributes);                                          \
    });                                                                                                             \
  }
INGOT_BINARY(Add, kAdd, {})
INGOT_BINARY(Sub, kSub, {})
INGOT_BINARY(Mul, kMul, {})
INGOT_BINARY(Div, kDiv, {})
INGOT_BINARY(Rem, kRem, {})
INGOT_BINARY(Max, kMax, {})
INGOT_BINARY(Min, kMin, {})
INGOT_BINARY(Atan2, kAtan2, {})
INGOT_BINARY(NextAfter, kNextAfter, {})
INGOT_BINARY(Complex, kComplex, {})
INGOT_BINARY(And, kAnd, {})
INGOT_BINARY(Or, kOr, {})
INGOT_BINARY(Xor, kXor, {})
INGOT_BINARY(ShiftLeft, kShiftLeft, {})
INGOT_BINARY(ShiftRightArithmetic, kShiftRightArithmetic, {})
INGOT_BINARY(ShiftRightLogical, kShiftRightLogical, {})
INGOT_BINARY(Eq, kCompare, ir::Comparison{ir::Direction::kEq})
INGOT_BINARY(Ne, kCompare, ir::Comparison{ir::Direction::kNe})
INGOT_BINARY(Ge, kCompare, ir::Comparison{ir::Direction::kGe})
INGOT_BINARY(Gt, kCompare, ir::Comparison{ir::Direction::kGt})
INGOT_BINARY(Lt, kCompare, ir::Comparison{ir::Direction::kLt})
INGOT_BINARY(Le, kCompare, ir::Comparison{ir::Direction::kLe})
#undef INGOT_BINARY

ComputationDataHandle ComputationBuilder::Pow(const Handle& lhs, const Handle& rhs, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs},
                         [&](Builder& b, const Values& x) { return Broadcasting(b, Op::kPow, x, {}); });
}

ComputationDataHandle ComputationBuilder::SqrtF32(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand},
                         [&](Builder& b, const Values& x) { return b.Unary(Op::kSqrt, OnlyF32(x[0])); });
}

ComputationDataHandle ComputationBuilder::SquareF32(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand},
                         [&](Builder& b, const Values& x) { return b.Binary(Op::kMul, OnlyF32(x[0]), x[0]); });
}

ComputationDataHandle ComputationBuilder::ReciprocalF32(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    return b.Binary(Op::kDiv, b.FullLike(OnlyF32(x[0]), 1), x[0]);
  });
}

ComputationDataHandle ComputationBuilder::ConvertElementType(const Handle& operand, PrimitiveType new_element_type,
                                                             CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kConvert, new_element_type);
}

ComputationDataHandle ComputationBuilder::BitcastConvertType(const Handle& operand, PrimitiveType new_element_type,
                                                             CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kBitcast, new_element_type);
}

ComputationDataHandle ComputationBuilder::ReducePrecision(const Handle& operand, int64 exponent_bits,
                                                          int64 mantissa_bits, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kReducePrecision, ir::Precision{exponent_bits, mantissa_bits});
}

ComputationDataHandle ComputationBuilder::Select(const Handle& pred, const Handle& on_true, const Handle& on_false,
                                                 CallSite site) {
  return state_->Enqueue(__func__, site, {pred, on_true, on_false}, [&](Builder& b, const Values& x) {
    if (x[1]->shape != x[2]->shape) Fail("the alternatives must have the same shape");
    return SelectAny(b, x[0], x[1], x[2]);
  });
}

ComputationDataHandle ComputationBuilder::Clamp(const Handle& min, const Handle& operand, const Handle& max,
                                                CallSite site) {
  return state_->Enqueue(__func__, site, {min, operand, max},
                         [&](Builder& b, const Values& x) { return ops::HloClamp(b, x[0], x[1], x[2]); });
}

}  // namespace ingot

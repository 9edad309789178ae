// Arithmetic notation for building graphs, and loops with a fixed count.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace ingot::ops {

using ir::Builder;
using ir::GraphPtr;
using ir::Op;
using ir::Value;
using ir::Values;

// A value with its builder. In an operation, a scalar or a number is broadcast to the other side's dimensions.
struct Expr {
  Builder* builder = nullptr;
  Value value = nullptr;

  Expr() = default;
  Expr(Builder& owner, Value node) : builder(&owner), value(node) {}
  operator Value() const { return value; }
  Value operator->() const { return value; }
  // Another value of the same builder.
  Expr With(Value other) const { return {*builder, other}; }
};

// One side of an operation: an expression, or a number of the other side's type.
struct Term {
  Term(Expr given) : expr(given) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> Term(Number given) : number(static_cast<double>(given)) {}

  Expr expr;
  double number = 0;
};

void CheckDimension(Value x, int64 dimension);

Expr Apply(Op op, Expr x);
Expr Apply(Op op, Term a, Term b);
Expr Compare(ir::Direction direction, Term a, Term b);
// At least one of the alternatives is an expression.
Expr Where(Expr condition, Term a, Term b);

// These two match exactly, or arithmetic on the pointer that an Expr converts to would be chosen.
template <class A, class B>
concept HasExpr = std::is_same_v<A, Expr> || std::is_same_v<B, Expr>;
template <class A, HasExpr<A> B>
Expr operator+(A a, B b) {
  return Apply(Op::kAdd, a, b);
}
template <class A, HasExpr<A> B>
Expr operator-(A a, B b) {
  return Apply(Op::kSub, a, b);
}
inline Expr operator*(Term a, Term b) { return Apply(Op::kMul, a, b); }
inline Expr operator/(Term a, Term b) { return Apply(Op::kDiv, a, b); }
inline Expr operator%(Term a, Term b) { return Apply(Op::kRem, a, b); }
inline Expr operator&(Term a, Term b) { return Apply(Op::kAnd, a, b); }
inline Expr operator|(Term a, Term b) { return Apply(Op::kOr, a, b); }
inline Expr operator^(Term a, Term b) { return Apply(Op::kXor, a, b); }
inline Expr operator<<(Term a, Term b) { return Apply(Op::kShiftLeft, a, b); }
inline Expr operator>>(Term a, Term b) { return Apply(Op::kShiftRightLogical, a, b); }
inline Expr operator-(Expr x) { return Apply(Op::kNeg, x); }
inline Expr operator~(Expr x) { return Apply(Op::kNot, x); }
inline Expr Equal(Term a, Term b) { return Compare(ir::Direction::kEq, a, b); }
inline Expr Less(Term a, Term b) { return Compare(ir::Direction::kLt, a, b); }
inline Expr AtMost(Term a, Term b) { return Compare(ir::Direction::kLe, a, b); }
inline Expr Min(Term a, Term b) { return Apply(Op::kMin, a, b); }
inline Expr Max(Term a, Term b) { return Apply(Op::kMax, a, b); }

inline Expr Full(Expr like, double value) { return like.With(like.builder->FullLike(like, value)); }
inline Expr Convert(Expr x, PrimitiveType type) { return x.With(x.builder->Convert(x, type)); }
Expr Bitcast(Expr x, PrimitiveType type);
Expr Reshape(Expr x, const Dims& dims);
Expr Transpose(Expr x, const Dims& permutation);
Expr Broadcast(Expr x, const Dims& dims, const Dims& mapping = {});
inline Expr Reversed(Expr x, const Dims& dimensions) { return x.With(x.builder->Emit(Op::kReverse, {x}, dimensions)); }
Expr Slice(Expr x, int64 dimension, int64 start, int64 limit);
// One position of a dimension, which is removed; and the inverse, a new dimension that lists the parts.
Expr Part(Expr x, int64 dimension, int64 position);
Expr Stack(const std::vector<Expr>& parts, int64 dimension);
// With zeros. A negative amount crops.
Expr PadInDim(Expr x, int64 dimension, int64 low, int64 high);
Expr DynamicSliceInDim(Expr x, int64 dimension, Expr start, int64 size);
Expr DynamicUpdateInDim(Expr x, int64 dimension, Expr start, Expr update);
// Part, at a position that is data; and the array with that part replaced.
Expr PartAt(Expr x, int64 dimension, Expr position);
Expr WithPartAt(Expr x, int64 dimension, Expr position, Expr part);
// Where a DynamicUpdateSlice with these operands writes, as s64 scalars.
std::vector<Expr> ClampedStarts(Builder& builder, const Values& operands);
// Moves a dimension, keeping the order of the others.
Expr MoveDimension(Expr x, int64 from, int64 to);
// Whether each window of a gather lies within its operand, in the dimensions of the indices less the index vector's.
Expr WindowsFit(const ir::IndexingSpec& spec, const Dims& operand_dims, Expr indices);

// An s64 scalar.
Expr Index(Builder& builder, int64 value);

using Exprs = std::vector<Expr>;
Exprs ExprsOf(Builder& builder, const Values& values);
Values ValuesOf(const Exprs& exprs);

// Runs `state = body(i, state, fixed)` for the s64 i from 0 up to `count`. The body's graph is another one, so it
// can use only what it is given.
using LoopBody = std::function<Exprs(Expr i, const Exprs& state, const Exprs& fixed)>;
Exprs Repeat(Builder& builder, int64 count, const Exprs& state, const Exprs& fixed, const LoopBody& body);
// The same, for as long as `goes_on` gives true, and perhaps with no other limit.
using LoopTest = std::function<Expr(Expr i, const Exprs& state, const Exprs& fixed)>;
Exprs RepeatWhile(Builder& builder, std::optional<int64> count, const Exprs& state, const Exprs& fixed,
                  const LoopTest& goes_on, const LoopBody& body);

}  // namespace ingot::ops

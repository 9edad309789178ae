#include "ops/expr.h"

#include "base/error.h"

namespace ingot::ops {
namespace {

Value Materialize(Term term, Expr typed, const Dims& dims) {
  return term.expr.value == nullptr ? typed.builder->Full(typed->type(), dims, term.number)
                                    : Broadcast(term.expr, dims, Sequence(term.expr->rank()));
}

// The expression with the higher rank.
Expr Leader(Term a, Term b) {
  if (a.expr.value == nullptr || b.expr.value == nullptr) return a.expr.value == nullptr ? b.expr : a.expr;
  return a.expr->rank() >= b.expr->rank() ? a.expr : b.expr;
}

Expr EmitBinary(Op op, Term a, Term b, ir::Attributes attributes) {
  const Expr leader = Leader(a, b);
  Values operands = {Materialize(a, leader, leader->dims()), Materialize(b, leader, leader->dims())};
  return leader.With(leader.builder->Emit(op, std::move(operands), std::move(attributes)));
}

Values StartIndices(Expr x, int64 dimension, Expr start) {
  CheckDimension(x, dimension);
  Values starts(x->rank(), Full(start, 0));
  starts[dimension] = start;
  return starts;
}

Exprs ParametersLike(Builder& builder, const Values& values) {
  Exprs parameters;
  for (Value value : values) parameters.emplace_back(builder, builder.Parameter(value->shape));
  return parameters;
}

}  // namespace

void CheckDimension(Value x, int64 dimension) {
  if (dimension < 0 || dimension >= x->rank()) Fail("{} has no dimension {}", ToString(x->shape), dimension);
}

Expr Apply(Op op, Expr x) { return x.With(x.builder->Unary(op, x)); }
Expr Apply(Op op, Term a, Term b) { return EmitBinary(op, a, b, {}); }
Expr Compare(ir::Direction direction, Term a, Term b) {
  return EmitBinary(Op::kCompare, a, b, ir::Comparison{direction});
}

Expr Where(Expr condition, Term a, Term b) {
  const Expr typed = Leader(a, b);
  const Dims& dims = Leader(typed, condition)->dims();
  return typed.With(typed.builder->Emit(Op::kSelect, {Materialize(condition, condition, dims),
                                                      Materialize(a, typed, dims), Materialize(b, typed, dims)}));
}

Expr Bitcast(Expr x, PrimitiveType type) { return x->type() == type ? x : x.With(x.builder->Bitcast(x, type)); }
Expr Reshape(Expr x, const Dims& dims) { return x->dims() == dims ? x : x.With(x.builder->Reshape(x, dims)); }

Expr Transpose(Expr x, const Dims& permutation) {
  return permutation == Sequence(x->rank()) ? x : x.With(x.builder->Transpose(x, permutation));
}

Expr Broadcast(Expr x, const Dims& dims, const Dims& mapping) {
  return x->dims() == dims && std::ranges::is_sorted(mapping) ? x : x.With(x.builder->Broadcast(x, dims, mapping));
}

Expr Slice(Expr x, int64 dimension, int64 start, int64 limit) {
  CheckDimension(x, dimension);
  return start == 0 && limit == x->dims()[dimension] ? x : x.With(x.builder->SliceInDim(x, dimension, start, limit));
}

Expr Part(Expr x, int64 dimension, int64 position) {
  return Reshape(Slice(x, dimension, position, position + 1), Pick(x->dims(), Complement(x->rank(), {dimension})));
}

Expr Stack(const std::vector<Expr>& parts, int64 dimension) {
  Dims dims = parts[0]->dims();
  dims.insert(dims.begin() + dimension, 1);
  Values values;
  for (Expr part : parts) values.push_back(Reshape(part, dims));
  return parts[0].With(parts[0].builder->Concatenate(std::move(values), dimension));
}

Expr PadInDim(Expr x, int64 dimension, int64 low, int64 high) {
  CheckDimension(x, dimension);
  if (low == 0 && high == 0) return x;
  ir::PadSpec spec{Dims(x->rank()), Dims(x->rank()), Dims(x->rank())};
  spec.low[dimension] = low;
  spec.high[dimension] = high;
  return x.With(x.builder->Emit(Op::kPad, {x, x.builder->Full(x->type(), {}, 0)}, std::move(spec)));
}

Expr DynamicSliceInDim(Expr x, int64 dimension, Expr start, int64 size) {
  CheckDimension(x, dimension);
  Dims sizes = x->dims();
  sizes[dimension] = size;
  return x.With(
      x.builder->Emit(Op::kDynamicSlice, Joined({x.value}, StartIndices(x, dimension, start)), std::move(sizes)));
}

Expr DynamicUpdateInDim(Expr x, int64 dimension, Expr start, Expr update) {
  return x.With(
      x.builder->Emit(Op::kDynamicUpdateSlice, Joined({x.value, update.value}, StartIndices(x, dimension, start))));
}

Expr PartAt(Expr x, int64 dimension, Expr position) {
  return Reshape(DynamicSliceInDim(x, dimension, position, 1), Pick(x->dims(), Complement(x->rank(), {dimension})));
}

Expr WithPartAt(Expr x, int64 dimension, Expr position, Expr part) {
  Dims dims = part->dims();
  dims.insert(dims.begin() + dimension, 1);
  return DynamicUpdateInDim(x, dimension, position, Reshape(part, dims));
}

Expr MoveDimension(Expr x, int64 from, int64 to) {
  CheckDimension(x, from);
  CheckDimension(x, to);
  Dims permutation = Complement(x->rank(), {from});
  permutation.insert(permutation.begin() + to, from);
  return Transpose(x, permutation);
}

Exprs ClampedStarts(Builder& builder, const Values& operands) {
  Exprs starts;
  for (int64 d = 0; d < operands[0]->rank(); ++d) {
    const int64 room = operands[0]->dims()[d] - operands[1]->dims()[d];
    const Expr given(builder, operands[2 + d]);
    const Expr start = Convert(given->type() == U64 ? Min(given, room) : given, S64);
    starts.push_back(room == 0 ? Index(builder, 0) : Min(Max(start, 0), room));
  }
  return starts;
}

Expr WindowsFit(const ir::IndexingSpec& spec, const Dims& operand_dims, Expr indices) {
  if (spec.index_vector_dim == indices->rank()) indices = Reshape(indices, Joined(indices->dims(), {1}));
  const Dims batch = Pick(indices->dims(), Complement(indices->rank(), {spec.index_vector_dim}));
  Expr fits = indices.With(indices.builder->Full(PRED, batch, 1));
  for (int64 i = 0; i < std::ssize(spec.index_map); ++i) {
    const Expr start = Convert(Part(indices, spec.index_vector_dim, i), S64);
    fits =
        fits & AtMost(0, start) & AtMost(start, operand_dims[spec.index_map[i]] - spec.slice_sizes[spec.index_map[i]]);
  }
  return fits;
}

Expr Index(Builder& builder, int64 value) { return {builder, builder.Constant(Literal::R0(value))}; }

Exprs ExprsOf(Builder& builder, const Values& values) {
  Exprs exprs;
  for (Value value : values) exprs.emplace_back(builder, value);
  return exprs;
}

Values ValuesOf(const Exprs& exprs) { return {exprs.begin(), exprs.end()}; }

Exprs Repeat(Builder& builder, int64 count, const Exprs& state, const Exprs& fixed, const LoopBody& body) {
  return count == 1 ? body(Index(builder, 0), state, fixed) : RepeatWhile(builder, count, state, fixed, {}, body);
}

Exprs RepeatWhile(Builder& builder, std::optional<int64> count, const Exprs& state, const Exprs& fixed,
                  const LoopTest& goes_on, const LoopBody& body) {
  if (count == 0) return state;
  const Values initial = Joined(ValuesOf(Joined(state, fixed)), {Index(builder, 0).value});

  Builder condition("count");
  condition.set_location(builder.location());
  const Exprs seen = ParametersLike(condition, initial);
  const auto seen_fixed = seen.begin() + std::ssize(state);
  const Expr is_early =
      count ? Less(seen.back(), Index(condition, *count)) : Expr(condition, condition.Full(PRED, {}, 1));
  const GraphPtr test = condition.Finish(
      goes_on ? is_early & goes_on(seen.back(), {seen.begin(), seen_fixed}, {seen_fixed, seen.end() - 1}) : is_early);

  Builder step("step");
  step.set_location(builder.location());
  const Exprs parameters = ParametersLike(step, initial);
  const auto first_fixed = parameters.begin() + std::ssize(state);
  const Exprs inner_fixed(first_fixed, parameters.end() - 1);
  Exprs next = Joined(body(parameters.back(), {parameters.begin(), first_fixed}, inner_fixed), inner_fixed);
  next.push_back(parameters.back() + 1);
  Value loop = builder.Emit(Op::kWhile, initial, {}, {test, step.Finish(step.Pack(ValuesOf(next)))});

  Exprs results;
  for (int64 i = 0; i < std::ssize(state); ++i) results.emplace_back(builder, builder.Element(loop, i));
  return results;
}

}  // namespace ingot::ops

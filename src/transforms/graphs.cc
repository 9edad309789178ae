#include "transforms/graphs.h"

namespace ingot::transforms {

Mask Nonzero(const Exprs& xs) {
  Mask mask;
  for (const Expr x : xs) mask.push_back(!IsZero(x));
  return mask;
}

Expr Plus(Expr a, Expr b) { return IsZero(a) ? b : IsZero(b) ? a : a + b; }
Expr Minus(Expr a, Expr b) { return IsZero(b) ? a : IsZero(a) ? -b : a - b; }
Expr OrZeros(Expr x, Expr like) { return IsZero(x) ? like.With(like.builder->Zeros(like->shape)) : x; }

Exprs OrZeros(Exprs xs, const Exprs& likes) {
  for (size_t i = 0; i < xs.size(); ++i) xs[i] = OrZeros(xs[i], likes[i]);
  return xs;
}

std::vector<Shape> ShapesOf(const Exprs& arrays) { return ir::ShapesOf(ops::ValuesOf(arrays)); }

Exprs ArraysOf(Expr packed) {
  if (!packed->shape.is_tuple()) return {packed};
  if (packed->op == Op::kTuple) return ops::ExprsOf(*packed.builder, packed->operands);
  Exprs arrays;
  for (int64 i = 0; i < ArrayCount(packed->shape); ++i)
    arrays.push_back(packed.With(packed.builder->Element(packed, i)));
  return arrays;
}

Exprs Reapplied(Builder& builder, const ir::Node& node, const Exprs& operands) {
  return ArraysOf({builder, builder.Emit(node.op, ops::ValuesOf(operands), node.attributes, node.regions)});
}

Exprs Inlined(Builder& builder, const ir::Graph& graph, const Exprs& arguments) {
  return ArraysOf({builder, builder.Inline(graph, ops::ValuesOf(arguments))});
}

Exprs Called(Builder& builder, const GraphPtr& callee, const Exprs& arguments, const ir::Derivative& derivative) {
  return ArraysOf({builder, builder.Emit(Op::kCall, ops::ValuesOf(arguments), derivative, {callee})});
}

Expr Stopped(Expr x) {
  const GraphPtr identity = MakeGraph("constant", {}, {x->shape}, [](Builder&, const Exprs& given) { return given; });
  return Called(*x.builder, identity, {x}, {ir::DerivativeKind::kStopped})[0];
}

GraphPtr MakeGraph(const std::string& name, const ir::Location& location, const std::vector<Shape>& parameters,
                   const GraphBody& body) {
  Builder builder(name);
  builder.set_location(location);
  Exprs given;
  for (const Shape& shape : parameters) given.emplace_back(builder, builder.Parameter(shape));
  return builder.Finish(builder.Pack(ops::ValuesOf(body(builder, given))));
}

Expr ClampedIndex(Expr index, int64 most) {
  if (index->type() == U64) index = ops::Min(index, most);
  if (index->type() != S32 || most > std::numeric_limits<int32>::max()) index = ops::Convert(index, S64);
  return ops::Clamp(index, 0, most);
}

}  // namespace ingot::transforms

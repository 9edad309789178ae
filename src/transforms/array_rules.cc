// The derivatives of the ops that move, reduce and multiply arrays.
#include "base/error.h"
#include "index/element.h"
#include "ir/rewrite.h"
#include "ops/indexing.h"
#include "ops/selection.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

// The op itself, on the tangents of the operands that hold numbers. The others say where.
Expr LinearTangent(const Primal& primal, Exprs t) {
  for (size_t i = 0; i < t.size(); ++i) {
    const bool is_data = IsInexact(primal.x[i]->type()) && (primal.node.op != Op::kSelectAndScatter || i > 0);
    t[i] = is_data ? OrZeros(t[i], primal.x[i]) : primal.x[i];
  }
  return Reapplied(*t[0].builder, primal.node, t)[0];
}

Expr ProductTangent(const Primal& primal, const Exprs& t) {
  const auto term = [&](Expr lhs, Expr rhs) {
    return IsZero(lhs) || IsZero(rhs) ? Expr() : Reapplied(*lhs.builder, primal.node, {lhs, rhs})[0];
  };
  return Plus(term(t[0], primal.x[1]), term(primal.x[0], t[1]));
}

// Equal extremes share the derivative, and a product's is that of each element times all the others.
Expr ReductionTangent(const Primal& primal, Op op, Expr t) {
  const Expr x = primal.x[0];
  const Dims& reduced = primal.node.Get<Dims>();
  const Dims kept = Complement(x->rank(), reduced);
  if (op == Op::kMul) {
    const auto lines = [&](Expr a) {
      return ops::Flatten(Transpose(a, Joined(kept, reduced)), std::ssize(kept), x->rank());
    };
    const auto others = [&](bool after) { return ops::Cumulative(Op::kMul, lines(x), -1, after, true); };
    return ops::Sum(lines(t) * (others(false) * others(true)), {-1}) * primal.x[1];
  }
  const Expr is_extreme = Equal(x, Broadcast(primal.y[0], x->dims(), kept));
  const Expr count = ops::Sum(ops::Convert(is_extreme, RealTypeOf(WorkingType(x->type()))), reduced);
  return ops::Sum(Where(is_extreme, t, 0), reduced) / ops::Convert(Max(count, 1), x->type());
}

// Of a scatter that keeps maxima or minima: the mean over all that equal the result.
Expr ExtremeScatterTangent(const Primal& primal, const Exprs& t) {
  const auto& [node, x, y] = primal;
  const Expr stays = Equal(x[0], y[0]);
  const Expr wins = Equal(x[2], AtUpdates(node, y[0], x[1]));
  const auto total = [&](Expr held, Expr updates) {
    return held.With(held.builder->Emit(Op::kScatter, {Where(stays, held, 0), x[1], Where(wins, updates, 0)},
                                        node.attributes, {ir::BinaryRegion(Op::kAdd, node.type())}));
  };
  return total(OrZeros(t[0], x[0]), OrZeros(t[2], x[2])) / Max(total(ops::Full(x[0], 1), ops::Full(x[2], 1)), 1);
}

}  // namespace

void RefuseDerivative(const ir::Node& node, std::string_view reason) {
  Unsupported("{}: cannot be differentiated: {}", Describe(node), reason);
}

bool Replaces(const ir::Node& scatter) {
  const ir::Graph& combiner = *scatter.regions[0];
  return scatter.operands.size() == 3 && combiner.root() == combiner.parameters()[1];
}

Expr AtUpdates(const ir::Node& scatter, Expr array, Expr indices) {
  auto spec = scatter.Get<ir::IndexingSpec>();
  const Dims& dims = scatter.operands.back()->dims();
  spec.slice_sizes = index::ScatterWindow(spec, array->rank(), dims);
  const Expr fits = ops::WindowsFit(spec, array->dims(), indices);
  const Expr gathered = array.With(array.builder->Emit(Op::kGather, {array, indices}, spec));
  return Where(Broadcast(fits, dims, Complement(std::ssize(dims), spec.window_dims)), gathered, 0);
}

GraphPtr ExtremeSelection(const ir::Node& pool) {
  const auto direction = ir::BinaryOpOf(*pool.regions[0]) == Op::kMax ? ir::Direction::kGe : ir::Direction::kLe;
  return ops::RegionOf({pool.type(), pool.type()},
                       [&](const Exprs& p) -> Exprs { return {ops::Compare(direction, p[0], p[1])}; });
}

Expr AtSelected(Expr x, Expr payload, const ir::Window& window, const ir::Graph& select) {
  Builder& builder = *x.builder;
  const PrimitiveType type = x->size() <= std::numeric_limits<int32>::max() ? S32 : S64;
  const Values operands = {x, builder.Positions(type, x->dims()), builder.Full(x->type(), {}, 0),
                           builder.Full(type, {}, -1)};
  const Expr positions =
      ArraysOf(x.With(builder.Emit(Op::kReduceWindow, operands, window, {ops::Selection(select, x->type(), type)})))[1];
  return Where(Less(positions, 0), 0, ops::Take(Reshape(payload, {x->size()}), positions, 0));
}

Exprs TangentsOf(const Primal& primal, const Exprs& t, const Mask& wanted) {
  const auto& [node, x, y] = primal;
  if (ir::IsElementwise(node.op)) return {ElementwiseTangent(primal, t)};
  if (ir::IsMatrixOp(node.op)) return MatrixTangents(primal, t, wanted);
  // ExpansionOf has taken the other combiners.
  const std::optional<Op> combiner = node.regions.empty() ? std::nullopt : ir::BinaryOpOf(*node.regions.back());
  switch (node.op) {
    case Op::kDot:
    case Op::kConvolution: return {ProductTangent(primal, t)};
    case Op::kTopK: return {ops::TakeAlongAxis(t[0], y[1], -1), {}};
    case Op::kReduce:
      return {combiner == Op::kAdd ? LinearTangent(primal, t) : ReductionTangent(primal, combiner.value(), t[0])};
    case Op::kReduceWindow:
      if (combiner == Op::kAdd) return {LinearTangent(primal, t)};
      return {Where(Equal(y[0], x[1]), 0, AtSelected(x[0], t[0], node.Get<ir::Window>(), *ExtremeSelection(node)))};
    case Op::kScatter:
      return {combiner == Op::kAdd || Replaces(node) ? LinearTangent(primal, t) : ExtremeScatterTangent(primal, t)};
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kReverse:
    case Op::kSlice:
    case Op::kWindows:
    case Op::kPad:
    case Op::kConcatenate:
    case Op::kDynamicSlice:
    case Op::kDynamicUpdateSlice:
    case Op::kGather:
    case Op::kScan:
    case Op::kSelectAndScatter:
    case Op::kFft:
    case Op::kBarrier:
    case Op::kShard: return {LinearTangent(primal, t)};
    case Op::kHostCall:
      RefuseDerivative(
          node, fmt::format("the host's function '{}' has no rule", Excerpt(node.Get<ir::HostCallSpec>().site.name)));
    default: RefuseDerivative(node, "this operation has no rule");
  }
}

}  // namespace ingot::transforms

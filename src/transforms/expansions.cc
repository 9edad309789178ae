// Ops that are differentiated by writing them in others. Most are reductions with a combiner of the user's own.
#include "ir/combiner.h"
#include "ir/rewrite.h"
#include "ops/decompositions.h"
#include "ops/factorizations.h"
#include "ops/indexing.h"
#include "passes/simplify/simplifier.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

Exprs Combine(const ir::Graph& combiner, const Exprs& arguments) {
  Builder& builder = *arguments[0].builder;
  return ops::ExprsOf(builder, passes::ResultsOnArrays(builder, combiner, ops::ValuesOf(arguments)));
}

// Combines the rows of the arrays one after another, which is right for any combiner. Gives the last results, and then
// those after each row. With `flips`, the combiner takes the new row first.
Exprs FoldRows(const Exprs& arrays, const Exprs& inits, const ir::Graph& combiner, bool flips = false) {
  Exprs state;
  for (const Expr init : inits) state.push_back(Broadcast(init, ops::DimsOf(arrays[0], 1, arrays[0]->rank())));
  const size_t count = arrays.size();
  const ops::LoopBody step = [&](Expr i, const Exprs& before, const Exprs& all) {
    Exprs rows;
    for (const Expr array : all) rows.push_back(ops::PartAt(array, 0, i));
    const Exprs held = Sublist(before, 0, count);
    Exprs after = Combine(combiner, flips ? Joined(rows, held) : Joined(held, rows));
    for (size_t k = 0; k < count; ++k) after.push_back(ops::WithPartAt(before[count + k], 0, i, after[k]));
    return after;
  };
  return ops::Repeat(*inits[0].builder, arrays[0]->dims()[0], Joined(state, OrZeros(Exprs(count), arrays)), arrays,
                     step);
}

Exprs ExpandReduce(Exprs arrays, const Exprs& inits, Dims reduced, const ir::Graph& combiner) {
  std::ranges::sort(reduced);
  for (Expr& x : arrays)
    x = ops::Flatten(Transpose(x, Joined(reduced, Complement(x->rank(), reduced))), 0, std::ssize(reduced));
  return Sublist(FoldRows(arrays, inits, combiner), 0, arrays.size());
}

Exprs ExpandScan(Exprs arrays, const Exprs& inits, const ir::ScanSpec& spec, const ir::Graph& combiner, bool flips) {
  const auto ordered = [&](Expr x) { return spec.reverse ? ops::Reversed(x, {0}) : x; };
  for (Expr& x : arrays) x = ordered(MoveDimension(x, spec.dimension, 0));
  arrays = After(FoldRows(arrays, inits, combiner, flips), arrays.size());
  for (Expr& x : arrays) x = MoveDimension(ordered(x), 0, spec.dimension);
  return arrays;
}

Exprs ExpandReduceWindow(Exprs arrays, const Exprs& inits, const ir::Window& window, const ir::Graph& combiner) {
  if (const std::optional<ir::ScanSpec> scan = ir::AsScan(window, arrays[0]->dims()))
    return ExpandScan(arrays, inits, *scan, combiner, scan->reverse);
  for (size_t i = 0; i < arrays.size(); ++i) {
    ir::Window bare = window;
    const Expr padded = ops::PaddedFor(arrays[i], inits[i], bare);
    arrays[i] = padded.With(padded.builder->Emit(Op::kWindows, {padded}, bare));
  }
  return ExpandReduce(arrays, inits, Sequence(std::ssize(window), std::ssize(window)), combiner);
}

Exprs ExpandReduction(Builder& builder, const ir::Node& node, const Exprs& operands) {
  const ir::Graph& combiner = *node.regions[0];
  if (node.op == Op::kScatter || !ir::IsScalarFunction(combiner))
    return ArraysOf({builder, ops::ElementLoops(builder, node, operands, combiner)});
  const Exprs arrays = Sublist(operands, 0, operands.size() / 2);
  const Exprs inits = After(operands, arrays.size());
  if (node.op == Op::kReduce) return ExpandReduce(arrays, inits, node.Get<Dims>(), combiner);
  if (node.op == Op::kScan) return ExpandScan(arrays, inits, node.Get<ir::ScanSpec>(), combiner, false);
  return ExpandReduceWindow(arrays, inits, node.Get<ir::Window>(), combiner);
}

// The positions are sorted along, and the active arrays are then gathered by them.
Exprs ExpandSort(Builder& builder, const ir::Node& node, const Exprs& operands, const Mask& active) {
  const int64 axis = node.Get<int64>();
  const PrimitiveType type = operands[0]->dims()[axis] <= std::numeric_limits<int32>::max() ? S32 : S64;
  const std::vector<Shape> compared = ir::ShapesOf(node.regions[0]->parameters());
  const GraphPtr less = MakeGraph(
      "less", node.location, Joined(compared, {ArrayShape(type), ArrayShape(type)}),
      [&](Builder& inner, const Exprs& p) { return Inlined(inner, *node.regions[0], Sublist(p, 0, compared.size())); });
  const Exprs all = Joined(operands, {ops::Iota(builder, type, operands[0]->dims(), axis)});
  Exprs sorted = ArraysOf({builder, builder.Emit(Op::kSort, ops::ValuesOf(all), axis, {less})});
  for (size_t i = 0; i < operands.size(); ++i) {
    if (active[i]) sorted[i] = ops::TakeAlongAxis(operands[i], sorted.back(), axis);
  }
  return Sublist(sorted, 0, operands.size());
}

// With the reflectors as the columns of Y, Q is I - Y T Y*, where T = (I + tau strictly_upper(Y* Y))^-1 tau.
Expr ExpandHouseholderProduct(const ir::Node& node, const Exprs& x) {
  const auto by_rows = [&](Expr a) { return a * ops::BroadcastTo(ops::ExpandDims(x[1], {-1}), a->dims()); };
  const Expr packed = Slice(x[0], x[0]->rank() - 1, 0, ops::SizeOf(x[1], -1));
  const Expr y = Where(Less(ops::ColumnNumbers(packed), ops::RowNumbers(packed)), packed, IdentityLike(packed));
  const Expr overlaps = MatMul(Adjoint(y), y);
  const Expr t = ops::Factor(Op::kTriangularSolve, {by_rows(overlaps), by_rows(IdentityLike(overlaps))},
                             {.lower = false, .unit_diagonal = true})[0];
  const Expr c = x.size() == 3 ? x[2] : IdentityLike(x[0]);
  const bool is_adjoint = x.size() == 3 && node.Get<ir::MatrixSpec>().transposition != ir::Transposition::kNone;
  return c - MatMul(y, MatMul(is_adjoint ? Adjoint(t) : t, MatMul(Adjoint(y), c)));
}

// A draw from the standard distribution, moved and scaled.
Expr ExpandRng(const ir::Node& node, const Exprs& x) {
  const Expr standard = Reapplied(*x[0].builder, node, {ops::Full(x[0], 0), ops::Full(x[0], 1)})[0];
  return x[0] + standard * (node.Get<ir::RngSpec>().distribution == ir::Distribution::kUniform ? x[1] - x[0] : x[1]);
}

// Whether array_rules.cc has a rule for a reduction, a scan or a scatter.
bool HasKnownCombiner(const ir::Node& node, const Mask& active) {
  if (node.shape.is_tuple()) return false;
  const std::optional<Op> op = ir::BinaryOpOf(*node.regions[0]);
  const bool is_extreme = op == Op::kMax || op == Op::kMin;
  if (node.op == Op::kScatter) return op == Op::kAdd || is_extreme || Replaces(node);
  if (node.op == Op::kReduce) return op == Op::kAdd || (!active[1] && (is_extreme || op == Op::kMul));
  if (active[1]) return false;
  if (op == Op::kAdd || node.op == Op::kScan) return op == Op::kAdd;
  const auto is_dense = [](const ir::WindowDimension& w) { return w.dilation == 1 && w.base_dilation == 1; };
  const auto& window = node.Get<ir::Window>();
  return is_extreme && !ir::AsScan(window, node.operands[0]->dims()) && std::ranges::all_of(window, is_dense);
}

}  // namespace

GraphPtr ExpansionOf(const ir::Node& node, const Mask& active_operands) {
  const auto graph = [&](const GraphBody& body) {
    return passes::Rebuild(MakeGraph("expansion", node.location, ir::ShapesOf(node.operands), body));
  };
  switch (node.op) {
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScan:
    case Op::kScatter:
      if (HasKnownCombiner(node, active_operands)) return nullptr;
      return graph([&](Builder& builder, const Exprs& x) { return ExpandReduction(builder, node, x); });
    case Op::kSelectAndScatter:
      if (ir::BinaryOpOf(*node.regions[1]) == Op::kAdd) return nullptr;
      return graph([&](Builder& builder, const Exprs& x) -> Exprs {
        return {{builder, ops::SelectAndScatter(builder, node, x, node.regions)}};
      });
    case Op::kSort:
      return graph([&](Builder& builder, const Exprs& x) { return ExpandSort(builder, node, x, active_operands); });
    case Op::kHouseholderProduct:
      return graph([&](Builder&, const Exprs& x) -> Exprs { return {ExpandHouseholderProduct(node, x)}; });
    case Op::kRng: return graph([&](Builder&, const Exprs& x) -> Exprs { return {ExpandRng(node, x)}; });
    default: return nullptr;
  }
}

}  // namespace ingot::transforms

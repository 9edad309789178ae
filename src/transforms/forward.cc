// Forward mode: each active array is followed by its tangent.
#include "transforms/derivatives.h"
#include "transforms/loops.h"

namespace ingot::transforms {
namespace {

// Values and then the chosen tangents, as one list; and back.
Exprs Flat(const Duals& duals, const Mask& mask) {
  return Joined(duals.values, OrZeros(Chosen(duals.tangents, mask), Chosen(duals.values, mask)));
}
Duals AsDuals(const Exprs& flat, const Mask& mask) {
  return {Sublist(flat, 0, mask.size()), Placed(After(flat, mask.size()), mask)};
}

Duals PushThroughLoop(Differentiation& job, Builder& builder, const ir::Node& node, const Duals& x,
                      const Mask& wanted) {
  const Mask states = job.flow.ActiveStates(node, Nonzero(x.tangents), wanted);
  const Exprs initial = Flat(x, states);
  const GraphPtr condition = MakeGraph(
      "condition", node.location, ShapesOf(initial),
      [&](Builder& test, const Exprs& all) { return Inlined(test, *node.regions[0], Sublist(all, 0, states.size())); });
  return AsDuals(Loop{condition, WithTangents(job, node.regions[1], states, states), initial}.Emit(builder), states);
}

Duals PushThroughConditional(Differentiation& job, Builder& builder, const ir::Node& node, const Duals& x,
                             const Mask& wanted) {
  const Mask active = Nonzero(x.tangents);
  std::vector<GraphPtr> branches;
  for (const GraphPtr& branch : node.regions) branches.push_back(WithTangents(job, branch, After(active, 1), wanted));
  return AsDuals(ArraysOf({builder, builder.Emit(node.op, ops::ValuesOf(Flat(x, active)), {}, branches)}), wanted);
}

Duals PushThroughCall(Differentiation& job, Builder& builder, const ir::Node& node, const Duals& x,
                      const Mask& wanted) {
  const Mask active = Nonzero(x.tangents);
  const auto& derivative = node.Get<ir::Derivative>();
  if (!HasRule(node))
    return AsDuals(Called(builder, WithTangents(job, node.regions[0], active, wanted), Flat(x, active), derivative),
                   wanted);
  const Primal call{node, x.values, Reapplied(builder, node, x.values)};
  const Exprs given = Sublist(x.tangents, 0, CoveredByRule(node, active).size());
  const bool is_forward = derivative.kind == ir::DerivativeKind::kForwardRule;
  return {call.y, is_forward ? ApplyRule(call, given) : ApplyTransposedRule(job, call, given, wanted)};
}

Duals PushThrough(Differentiation& job, Builder& builder, const ir::Node& node, const Duals& x, const Mask& wanted) {
  if (OnlyRegroups(node)) return x;
  if (!Any(wanted) || !Any(Nonzero(x.tangents))) return {Reapplied(builder, node, x.values), Exprs(wanted.size())};
  if (node.op == Op::kWhile) return PushThroughLoop(job, builder, node, x, wanted);
  if (node.op == Op::kConditional) return PushThroughConditional(job, builder, node, x, wanted);
  if (node.op == Op::kCall) return PushThroughCall(job, builder, node, x, wanted);
  if (const GraphPtr expansion = ExpansionOf(node, Nonzero(x.tangents)))
    return PushForward(job, builder, expansion, x, wanted);
  const Primal primal{node, x.values, Reapplied(builder, node, x.values)};
  return {primal.y, TangentsOf(primal, x.tangents, wanted)};
}

}  // namespace

GraphPtr WithTangents(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs) {
  const std::vector<Shape> shapes = ir::ShapesOf(graph->parameters());
  return MakeGraph(graph->name(), {}, Joined(shapes, Chosen(shapes, inputs)),
                   [&](Builder& builder, const Exprs& given) {
                     return Flat(PushForward(job, builder, graph, AsDuals(given, inputs), outputs), outputs);
                   });
}

Duals PushForward(Differentiation& job, Builder& builder, const GraphPtr& graph, const Duals& arguments,
                  const Mask& wanted) {
  const ByNode<bool> active = job.flow.Active(graph, Nonzero(arguments.tangents), wanted);
  ByNode<Expr> values;
  ByNode<Expr> tangents;
  for (const Value node : graph->nodes()) {
    if (node->location.file) builder.set_location(node->location);
    const Mask& own = active[node->id];
    Duals y = node->op == Op::kParameter
                  ? Duals{{arguments.values[node->parameter_number()]}, {arguments.tangents[node->parameter_number()]}}
                  : PushThrough(job, builder, *node, {OperandsIn(values, *node), OperandsIn(tangents, *node)}, own);
    values.push_back(std::move(y.values));
    tangents.push_back(Placed(Chosen(y.tangents, own), own));
  }
  return {values[graph->root()->id], tangents[graph->root()->id]};
}

}  // namespace ingot::transforms

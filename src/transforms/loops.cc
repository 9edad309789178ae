#include "transforms/loops.h"

#include "ir/counted_loop.h"
#include "ir/loop_states.h"

namespace ingot::transforms {
namespace {

// The comparisons that must all hold for the condition to.
Values Conjuncts(const ir::Graph& condition) {
  Mask must_hold(condition.nodes().size());
  must_hold[condition.root()->id] = true;
  Values comparisons;
  for (auto node = condition.nodes().rbegin(); node != condition.nodes().rend(); ++node) {
    if (!must_hold[(*node)->id]) continue;
    if ((*node)->op == Op::kCompare) comparisons.push_back(*node);
    if ((*node)->op == Op::kAnd) must_hold[(*node)->operands[0]->id] = must_hold[(*node)->operands[1]->id] = true;
  }
  return comparisons;
}

// A condition that makes only this test, or null unless it is of parameters and constants.
GraphPtr OnlyTesting(const ir::Graph& condition, const ir::Node& test) {
  if (std::ranges::any_of(test.operands, [](Value x) { return !x->operands.empty(); })) return nullptr;
  return MakeGraph("test", {}, ir::ShapesOf(condition.parameters()), [&](Builder& builder, const Exprs& states) {
    Exprs sides;
    for (const Value x : test.operands)
      sides.push_back(x->op == Op::kParameter ? states[x->parameter_number()] : Reapplied(builder, *x, {})[0]);
    return Reapplied(builder, test, sides);
  });
}

}  // namespace

Mask UnchangedStates(const ir::Graph& body) {
  const Values results = body.results();
  Mask unchanged(body.parameters().size());
  for (size_t i = 0; i < std::min(results.size(), unchanged.size()); ++i)
    unchanged[i] = results[i] == body.parameters()[i];
  return unchanged;
}

Exprs Loop::Emit(Builder& builder) const {
  const Exprs last = ArraysOf({builder, builder.Emit(Op::kWhile, ops::ValuesOf(initial), {}, {condition, body})});
  const Mask unchanged = UnchangedStates(*body);
  return Placed(Chosen(initial, unchanged), unchanged, last);
}

Loop LoopOn(const ir::Node& node, const Exprs& operands) {
  Mask is_constant = UnchangedStates(*node.regions[1]);
  for (size_t i = 0; i < operands.size(); ++i)
    is_constant[i] = is_constant[i] && operands[i]->op == Op::kConstant && !IsInexact(operands[i]->type());
  if (!Any(is_constant)) return {node.regions[0], node.regions[1], operands};
  const auto specialized = [&](const ir::Graph& region, bool is_body) {
    const GraphBody body = [&](Builder& builder, const Exprs& states) {
      Exprs constants;
      for (const Expr x : Chosen(operands, is_constant)) constants.push_back(Reapplied(builder, *x.value, {})[0]);
      const Exprs results = Inlined(builder, region, Placed(constants, is_constant, states));
      return is_body ? Placed(Chosen(states, is_constant), is_constant, results) : results;
    };
    return passes::Rebuild(MakeGraph(region.name(), node.location, ShapesOf(operands), body));
  };
  return {specialized(*node.regions[0], false), specialized(*node.regions[1], true), operands};
}

std::optional<StepBound> BoundOf(const Loop& loop) {
  std::optional<StepBound> least;
  for (const Value test : Conjuncts(*loop.condition)) {
    const GraphPtr condition = OnlyTesting(*loop.condition, *test);
    const std::optional<int64> steps =
        condition ? ir::ConstantSteps(*condition, *loop.body, ops::ValuesOf(loop.initial)) : std::nullopt;
    if (!steps || (least && least->steps <= *steps)) continue;
    const ir::CountedLoop counted = ir::AsCountedLoop(*condition, *loop.body).value();
    least = {*steps, test == loop.condition->root() && !loop.condition->has_effects(), counted.counter, counted.stride};
  }
  return least;
}

Value WithoutIdleStates(passes::Simplifier& builder, const passes::Rebuilding& item) {
  if (item.node.op != Op::kWhile) return nullptr;
  Loop loop{item.regions[0], item.regions[1], ops::ExprsOf(builder, item.operands)};
  const Mask idle = Inverted(ir::NeededStates(*loop.condition, *loop.body, item.users[item.node.id]));
  if (Any(idle)) {
    loop.body = MakeGraph(loop.body->name(), item.node.location, ShapesOf(loop.initial),
                          [&](Builder& step, const Exprs& states) {
                            return Placed(Chosen(states, idle), idle, Inlined(step, *item.regions[1], states));
                          });
    loop.initial = OrZeros(Placed(Chosen(loop.initial, Inverted(idle)), Inverted(idle)), loop.initial);
  }
  return builder.Pack(ops::ValuesOf(loop.Emit(builder)));
}

}  // namespace ingot::transforms

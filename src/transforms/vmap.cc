// Runs a graph for a batch of members at once, through its loops, branches and calls.
#include "ir/rewrite.h"
#include "transforms/batching.h"
#include "transforms/flow.h"
#include "transforms/loops.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

// For each member, its part of `chosen` or of `otherwise`.
Expr PerMember(Expr is_chosen, Expr chosen, Expr otherwise) {
  return Where(Broadcast(is_chosen, chosen->dims(), {0}), chosen, otherwise);
}

// The operands of a region that counts only for the chosen members. What runs needlessly may have an infinite
// derivative, which must not leak out. It cannot be masked in an array that all share, so if there is one, the other
// members repeat a chosen one's work.
Exprs OnlyFor(Expr is_chosen, Exprs operands, const Mask& batched) {
  const bool repeats = is_chosen->size() > 0 && std::ranges::any_of(Chosen(operands, Inverted(batched)),
                                                                    [](Expr x) { return IsInexact(x->type()); });
  const Expr any = ops::Reduce(Op::kOr, is_chosen, {0});
  const Expr one = ops::Reduce(Op::kMax, Where(is_chosen, ops::Iota(*any.builder, S64, is_chosen->dims(), 0), 0), {0});
  for (size_t k = 0; k < operands.size(); ++k) {
    Expr& x = operands[k];
    const Expr stand_in = batched[k] && repeats ? ops::BroadcastTo(ops::PartAt(x, 0, one), x->dims()) : x;
    const Expr mask = batched[k] ? Broadcast(is_chosen, x->dims(), {0}) : Broadcast(any, x->dims(), {});
    if (IsInexact(x->type())) {
      x = Where(mask, x, Stopped(stand_in));
    } else if (batched[k] && repeats) {
      x = Where(mask, x, stand_in);
    }
  }
  return operands;
}

// Whether a member for which it was not meant to run could make it run for ever, or have effects.
bool IsUnsafeToRun(const GraphPtr& region) {
  return region->has_effects() || ir::AnyNode(*region, [](const ir::Node& node) {
           Builder unused("operands");
           return node.op == Op::kWhile &&
                  !BoundOf({node.regions[0], node.regions[1], ops::ExprsOf(unused, node.operands)});
         });
}

class Vectorizer {
 public:
  explicit Vectorizer(int64 size) : size_(size) {}

  // At least the `outputs` of the new graph are batched.
  GraphPtr Region(const GraphPtr& graph, const Mask& inputs, const Mask& outputs) {
    return MakeGraph(graph->name(), {}, BatchedShapes(ir::ShapesOf(graph->parameters()), inputs),
                     [&](Builder& builder, const Exprs& x) {
                       return Run(builder, graph, {x, inputs, size_}).With(outputs).arrays;
                     });
  }

 private:
  std::vector<Shape> BatchedShapes(std::vector<Shape> shapes, const Mask& batched) const {
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (batched[i]) shapes[i] = ArrayShape(shapes[i].element_type(), Joined({size_}, shapes[i].dimensions()));
    }
    return shapes;
  }

  Batch Run(Builder& builder, const GraphPtr& graph, const Batch& arguments) {
    const ByNode<bool>& batched = flow_.Reached(graph, arguments.is_batched);
    ByNode<Expr> values;
    for (const Value node : graph->nodes()) {
      if (node->location.file) builder.set_location(node->location);
      const Batch operands{OperandsIn(values, *node), OperandsIn(batched, *node), size_};
      values.push_back(node->op == Op::kParameter ? Exprs{arguments.arrays[node->parameter_number()]}
                                                  : RunNode(builder, *node, operands, batched[node->id]));
    }
    return {values[graph->root()->id], batched[graph->root()->id], size_};
  }

  Exprs RunNode(Builder& builder, const ir::Node& node, const Batch& x, const Mask& outputs) {
    if (OnlyRegroups(node)) return x.arrays;
    if (node.HasEffects()) return MemberByMember(builder, node, x);
    if (!Any(x.is_batched)) return Reapplied(builder, node, x.arrays);
    if (node.op == Op::kWhile) return RunLoop(builder, node, x.With(outputs));
    if (node.op == Op::kConditional) return RunConditional(builder, node, x, outputs);
    if (node.op != Op::kCall) return BatchedOp(builder, node, x);
    auto derivative = node.Get<ir::Derivative>();
    if (HasRule(node) && derivative.kind != ir::DerivativeKind::kRefused)
      derivative.rule = BatchedRule(derivative, x.is_batched, outputs);
    return Called(builder, Region(node.regions[0], x.is_batched, outputs), x.arrays, derivative);
  }

  GraphPtr BatchedRule(const ir::Derivative& derivative, const Mask& operands, const Mask& results) {
    const GraphPtr rule = Normalized(derivative.rule);
    const Mask covered = Sublist(operands, 0, derivative.arguments);
    if (derivative.kind == ir::DerivativeKind::kForwardRule)
      return Region(rule, Joined(Joined(operands, results), covered), results);
    const GraphPtr each = Region(rule, Joined(Joined(operands, results), results), Mask(covered.size(), true));
    return MakeGraph(rule->name(), {}, ir::ShapesOf(each->parameters()), [&](Builder& builder, const Exprs& given) {
      Exprs cotangents = Inlined(builder, *each, given);
      for (size_t i = 0; i < covered.size(); ++i) {
        if (!covered[i]) cotangents[i] = ops::Sum(cotangents[i], {0});
      }
      return cotangents;
    });
  }

  // If members stop at different steps, the loop goes on until the last does, and the others keep their states.
  Exprs RunLoop(Builder& builder, const ir::Node& node, const Batch& x) {
    const Mask& batched = x.is_batched;
    if (!flow_.ReachedResults(node.regions[0], batched)[0])
      return Loop{Region(node.regions[0], batched, {false}), Region(node.regions[1], batched, batched), x.arrays}.Emit(
          builder);
    if (IsUnsafeToRun(node.regions[1])) return Members(builder, node, x, batched);
    const GraphPtr condition = Region(node.regions[0], batched, {true});
    const GraphPtr body = Region(node.regions[1], batched, batched);
    const Mask fixed = UnchangedStates(*node.regions[1]);
    const Mask changing = Inverted(fixed);
    const auto all = [&](const Exprs& own, const Exprs& others) {
      return Placed(own, changing, Placed(others, fixed));
    };
    const ops::LoopTest any_goes_on = [&](Expr i, const Exprs& own, const Exprs& others) {
      return ops::Reduce(Op::kOr, Inlined(*i.builder, *condition, all(own, others))[0], {0});
    };
    const ops::LoopBody step = [&](Expr i, const Exprs& own, const Exprs& others) {
      const Expr goes_on = Inlined(*i.builder, *condition, all(own, others))[0];
      Exprs next = Chosen(Inlined(*i.builder, *body, OnlyFor(goes_on, all(own, others), batched)), changing);
      for (size_t k = 0; k < next.size(); ++k) next[k] = PerMember(goes_on, next[k], own[k]);
      return next;
    };
    // A counter that all members share keeps the bound that reverse mode needs.
    const std::optional<StepBound> bound = BoundOf(LoopOn(node, ops::ExprsOf(builder, node.operands)));
    const Exprs others = Chosen(x.arrays, fixed);
    return all(ops::RepeatWhile(builder, bound ? std::optional(bound->steps) : std::nullopt, Chosen(x.arrays, changing),
                                others, any_goes_on, step),
               others);
  }

  // If members take different branches, all branches run.
  Exprs RunConditional(Builder& builder, const ir::Node& node, const Batch& x, const Mask& outputs) {
    const Mask inputs = After(x.is_batched, 1);
    if (!x.is_batched[0]) {
      std::vector<GraphPtr> branches;
      for (const GraphPtr& branch : node.regions) branches.push_back(Region(branch, inputs, outputs));
      return ArraysOf({builder, builder.Emit(node.op, ops::ValuesOf(x.arrays), {}, std::move(branches))});
    }
    if (std::ranges::any_of(node.regions, IsUnsafeToRun)) return MemberByMember(builder, node, x);
    const Expr selector = x.arrays[0];
    const int64 last = std::ssize(node.regions) - 1;
    Exprs results;
    for (int64 i = last; i >= 0; --i) {
      const Expr is_chosen = selector->type() == PRED ? Equal(selector, 1 - i)
                             : i == last              ? Less(selector, 0) | AtMost(last, selector)
                                                      : Equal(selector, i);
      const Batch given{OnlyFor(is_chosen, After(x.arrays, 1), inputs), inputs, size_};
      Exprs own = Run(builder, node.regions[i], given).With(outputs).arrays;
      for (size_t k = 0; k < results.size(); ++k) own[k] = PerMember(is_chosen, own[k], results[k]);
      results = own;
    }
    return results;
  }

  // A loop over the members, of which only the `batched` states differ.
  static Exprs Members(Builder& builder, const ir::Node& node, const Batch& x, const Mask& batched) {
    return Placed(Chosen(MemberByMember(builder, node, x), batched), batched, x.arrays);
  }

  int64 size_;
  Flow flow_{Flow::Kind::kValue};
};

}  // namespace

GraphPtr VmapGraph(const GraphPtr& graph, const Mask& inputs, int64 size) {
  const GraphPtr normalized = Normalized(graph);
  return passes::Rebuild(
      Vectorizer(size).Region(normalized, inputs, Mask(ArrayCount(normalized->root()->shape), true)));
}

}  // namespace ingot::transforms

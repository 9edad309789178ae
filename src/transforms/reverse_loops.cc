// Reverse mode through a While. The forward loop stacks each step's residuals, and a second loop runs the backward
// sweeps from the last step to the first. Shapes are static, so the stacks need a bound on the steps.
#include <cmath>

#include "base/error.h"
#include "ir/loop_states.h"
#include "ops/compositions.h"
#include "transforms/linearize.h"
#include "transforms/loops.h"

namespace ingot::transforms {
namespace {

// Larger stacks are traded for a second run of the forward steps.
constexpr double kMostStackBytes = 256 << 20;
// The same for a loop that may stop far below a generous bound, since its stacks are cleared whole.
constexpr double kMostIdleStackBytes = 8 << 20;
constexpr int64 kGenerousBound = 1024;

// At most `steps` steps of the loop, from `states`. With `tests`, they end early when its condition says so.
Exprs RunSteps(const Loop& loop, const Exprs& states, int64 steps, bool tests, const GraphBody& step) {
  const Mask fixed = UnchangedStates(*loop.body);
  const Mask changing = Inverted(fixed);
  const auto all = [&](const Exprs& own, const Exprs& others) { return Placed(own, changing, Placed(others, fixed)); };
  const ops::LoopTest goes_on = [&](Expr i, const Exprs& own, const Exprs& others) {
    return Inlined(*i.builder, *loop.condition, all(own, others))[0];
  };
  const ops::LoopBody body = [&](Expr i, const Exprs& own, const Exprs& others) {
    return Chosen(step(*i.builder, all(own, others)), changing);
  };
  const Exprs others = Chosen(states, fixed);
  return all(ops::RepeatWhile(*states[0].builder, steps, Chosen(states, changing), others,
                              tests ? goes_on : ops::LoopTest(), body),
             others);
}

Exprs RunSteps(const Loop& loop, const Exprs& states, int64 steps, bool tests) {
  return RunSteps(loop, states, steps, tests,
                  [&](Builder& builder, const Exprs& x) { return Inlined(builder, *loop.body, x); });
}

GraphPtr WithBound(const ir::Node& node, const Loop& loop, int64 steps) {
  return MakeGraph("bounded", node.location, ShapesOf(loop.initial), [&](Builder& builder, const Exprs& initial) {
    const Exprs last = RunSteps(loop, initial, steps, true);
    ops::Expect(
        builder, ~Inlined(builder, *loop.condition, last)[0],
        fmt::format("{}: the loop needs more than the {} steps that its gradient allows", Describe(node), steps));
    return last;
  });
}

// The loop as an outer one over segments. Only the states between segments are kept, and the backward sweep runs each
// segment again.
GraphPtr InSegments(const ir::Node& node, const Loop& loop, const StepBound& bound, int64 length) {
  const std::vector<Shape> shapes = ShapesOf(loop.initial);
  const GraphPtr segment = MakeGraph("segment", node.location, shapes, [&](Builder&, const Exprs& states) {
    return RunSteps(loop, states, length, !bound.is_exact);
  });
  return MakeGraph("segments", node.location, shapes, [&](Builder&, const Exprs& initial) {
    const int64 count = bound.is_exact ? bound.steps / length : CeilDiv(bound.steps, length);
    const Exprs states = RunSteps(loop, initial, count, !bound.is_exact, [&](Builder& builder, const Exprs& x) {
      return Called(builder, segment, x, {ir::DerivativeKind::kRecomputed});
    });
    return bound.is_exact ? RunSteps(loop, states, bound.steps % length, false) : states;
  });
}

// The length of the segments that need the least memory, if the loop is better run so.
std::optional<int64> SegmentLength(const Loop& loop, const StepBound& bound, const std::vector<Shape>& residuals) {
  const Mask kept = Inverted(Either(UnchangedStates(*loop.body), ir::WriteOnlyStates(loop.AsNode())));
  const auto bytes = [](const std::vector<Shape>& arrays) {
    return static_cast<double>(ByteSize(ShapeUtil::MakeTupleShape(arrays)));
  };
  const auto steps = static_cast<double>(bound.steps);
  const double per_step = bytes(residuals);
  const double per_segment = bytes(Chosen(ShapesOf(loop.initial), kept));
  const bool may_idle = !bound.is_exact && bound.steps > kGenerousBound;
  if (steps * per_step <= (may_idle ? kMostIdleStackBytes : kMostStackBytes) || loop.body->has_effects() ||
      loop.condition->has_effects())
    return std::nullopt;
  const double length = std::max(std::round(std::sqrt(steps * per_segment / per_step)), 1.0);
  const bool halves_memory = 2 * (steps / length * per_segment + length * per_step) <= steps * per_step;
  return halves_memory ? std::optional(static_cast<int64>(length)) : std::nullopt;
}

// For `next` = sum with a term added to a part of it: that term alone written there. Otherwise `next`.
Expr Overwritten(Expr next, Expr sum) {
  if (next->op != Op::kDynamicUpdateSlice || next->operands[0] != sum.value || next->operands[1]->op != Op::kAdd)
    return next;
  const Values& terms = next->operands[1]->operands;
  Values operands = next->operands;
  if (terms[0]->op != Op::kDynamicSlice || terms[0]->operands != Joined({sum.value}, After(operands, 2))) return next;
  operands[1] = terms[1];
  return next.With(next.builder->Emit(next->op, operands));
}

class LoopSweeps {
 public:
  LoopSweeps(Builder& builder, const ir::Node& node, Loop loop, const StepBound& bound, Mask active,
             Linearization sweeps)
      : builder_(builder),
        location_(node.location),
        loop_(std::move(loop)),
        bound_(bound),
        active_(std::move(active)),
        sweeps_(std::move(sweeps)),
        unchanged_(UnchangedStates(*loop_.body)) {}

  // The states are the loop's own, the stacks, and the step's number unless the counter is that.
  Exprs Forward() {
    const size_t count = loop_.initial.size();
    const Expr start = loop_.initial[bound_.counter];
    const bool counts_steps =
        bound_.stride == 1 && passes::IsFilledWith(start, 0) && (start->type() == S32 || start->type() == S64);
    Exprs initial = loop_.initial;
    for (const Shape& row : sweeps_.residuals) {
      const Dims dims = Joined({std::max<int64>(bound_.steps, 1)}, row.dimensions());
      initial.emplace_back(builder_, builder_.Zeros(ArrayShape(row.element_type(), dims)));
    }
    if (!counts_steps) initial.push_back(ops::Index(builder_, 0));
    const size_t number = counts_steps ? bound_.counter : initial.size() - 1;
    const GraphPtr condition = MakeGraph(
        "condition", location_, ShapesOf(initial),
        [&](Builder& test, const Exprs& states) { return Inlined(test, *loop_.condition, Sublist(states, 0, count)); });
    const GraphPtr body = MakeGraph("forward", location_, ShapesOf(initial), [&](Builder& step, const Exprs& states) {
      Exprs next = Inlined(step, *sweeps_.forward, Sublist(states, 0, count));
      for (size_t i = count; i < next.size(); ++i) next[i] = ops::WithPartAt(states[i], 0, states[number], next[i]);
      if (!counts_steps) next.push_back(states[number] + 1);
      return next;
    });
    const Exprs last = Loop{condition, body, initial}.Emit(builder_);
    stacks_ = Sublist(last, count, sweeps_.residuals.size());
    steps_ = last[number];
    return Sublist(last, 0, count);
  }

  // The states are the cotangents, the unchanged states, the stacks, the number of steps, and how many are undone.
  void Backward(Exprs cotangents, const Cotangents& sums) const {
    // An unchanged state's cotangent is a running sum, which may as well start from what the operand has so far.
    for (size_t i = 0; i < sums.size(); ++i) {
      if (active_[i] && unchanged_[i] && sums[i] != nullptr) cotangents[i] = Plus(cotangents[i], sums[i]->Take());
    }
    cotangents = Chosen(cotangents, active_);
    Exprs initial =
        Joined(OrZeros(cotangents, Chosen(loop_.initial, active_)), Joined(Chosen(loop_.initial, unchanged_), stacks_));
    initial = Joined(initial, {bound_.is_exact ? ops::Full(steps_, 0) : steps_, ops::Full(steps_, 0)});
    const GraphPtr condition =
        MakeGraph("condition", location_, ShapesOf(initial), [&](Builder&, const Exprs& states) -> Exprs {
          const Expr is_early = Less(states.back(), MostSteps(states.back()));
          return {bound_.is_exact ? is_early : is_early & Less(states.back(), states[states.size() - 2])};
        });
    // Each row of a state that the loop fills is written once, so its cotangent is only read. Conversely, a sum that
    // starts at zero and gets one term in each row is only written.
    const Mask is_read_only = Chosen(ir::FilledStates(loop_.AsNode()), active_);
    Mask is_write_only = Inverted(Nonzero(cotangents));
    Loop backward{condition, BackwardBody(initial, is_read_only, is_write_only), initial};
    is_write_only = Both(is_write_only, ir::FilledStates(backward.AsNode()));
    backward.body = BackwardBody(initial, is_read_only, is_write_only);

    const Exprs last = backward.Emit(builder_);
    const Cotangents active = Chosen(sums, active_);
    for (size_t i = 0; i < active.size(); ++i) {
      if (active[i] != nullptr && !is_read_only[i]) active[i]->Add(last[i]);
    }
  }

 private:
  // The backward loop states it too, so that it can be differentiated in its turn.
  Expr MostSteps(Expr like) const {
    return like.With(like.builder->Constant(ScalarFromBits(like->type(), bound_.steps)));
  }

  GraphPtr BackwardBody(const Exprs& initial, const Mask& is_read_only, const Mask& is_write_only) const {
    return passes::Rebuild(MakeGraph("backward", location_, ShapesOf(initial), [&](Builder& step, Exprs states) {
      const size_t count = is_read_only.size();
      const size_t first_stack = states.size() - 2 - stacks_.size();
      const Expr number = (bound_.is_exact ? MostSteps(states.back()) : states[states.size() - 2]) - 1 - states.back();
      Exprs given = Placed(Sublist(states, count, first_stack - count), unchanged_);
      const Expr start = Reapplied(step, *loop_.initial[bound_.counter].value, {})[0];
      const Expr stride = start.With(step.Constant(ScalarFromBits(start->type(), bound_.stride)));
      given[bound_.counter] = start + ops::Convert(number, start->type()) * stride;
      given = Chosen(given, Nonzero(given));
      for (const Expr stack : Sublist(states, first_stack, stacks_.size()))
        given.push_back(ops::PartAt(stack, 0, number));
      const Exprs next = Inlined(step, *sweeps_.backward, Joined(given, Sublist(states, 0, count)));
      for (size_t i = 0; i < count; ++i) {
        if (!is_read_only[i]) states[i] = is_write_only[i] ? Overwritten(next[i], states[i]) : next[i];
      }
      states.back() = states.back() + 1;
      return states;
    }));
  }

  Builder& builder_;
  ir::Location location_;
  Loop loop_;
  StepBound bound_;
  Mask active_;
  Linearization sweeps_;
  Mask unchanged_;
  Exprs stacks_;
  Expr steps_;
};

}  // namespace

Recording RecordLoop(Differentiation& job, Builder& builder, const ir::Node& node, const Exprs& operands,
                     const Mask& inputs, const Mask& outputs) {
  const Loop loop = LoopOn(node, operands);
  const std::optional<StepBound> bound = BoundOf(loop);
  if (!bound) {
    if (!job.max_steps) {
      RefuseDerivative(node,
                       "reverse mode needs a bound on the number of a loop's steps, which is max_steps in C++, "
                       "and --max-steps for ingot grad");
    }
    return RecordGraph(job, builder, WithBound(node, loop, *job.max_steps), operands, inputs, outputs);
  }
  const Mask active = job.flow.ActiveStates(node, inputs, outputs);
  std::vector<Availability> states;
  for (const bool is_unchanged : UnchangedStates(*loop.body))
    states.push_back(is_unchanged ? Availability::kInvariant : Availability::kLost);
  states[bound->counter] = Availability::kAtHand;
  Linearization sweeps = Linearize(job, loop.body, active, active, states);
  if (const std::optional<int64> length = SegmentLength(loop, *bound, sweeps.residuals))
    return RecordGraph(job, builder, InSegments(node, loop, *bound, *length), operands, inputs, outputs);
  const auto both = std::make_shared<LoopSweeps>(builder, node, loop, *bound, active, std::move(sweeps));
  return {both->Forward(), [both](const Exprs& results, const Cotangents& sums) { both->Backward(results, sums); }};
}

}  // namespace ingot::transforms

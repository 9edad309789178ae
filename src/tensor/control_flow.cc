// For, While, Scan, If and Switch.
#include "ops/compositions.h"
#include "tensor/tracing.h"
#include "transforms/loops.h"

namespace ingot::tensor {
namespace {

using internal::LoopRequest;

// The states as they are after a step, given that a weak one takes the type that the step gives it.
Tensors SettledStates(const Tensors& before, const Tensors& after) {
  Tensors settled;
  for (size_t i = 0; i < before.size(); ++i) {
    const Promoted common = Promote({before[i], after[i]});
    if (before[i].dimensions() != after[i].dimensions() || (!IsWeak(before[i]) && common.type != before[i].type()) ||
        (!IsWeak(after[i]) && common.type != after[i].type())) {
      Fail("array {} of the state is {}, but a step makes it {}", i, ToString(before[i].shape()),
           ToString(after[i].shape()));
    }
    settled.push_back(Described(ArrayShape(common.type, before[i].dimensions()), common.is_weak));
  }
  return settled;
}

Exprs ConvertedLike(Exprs xs, const Tensors& likes) {
  for (size_t i = 0; i < likes.size(); ++i) xs[i] = ops::Convert(xs[i], likes[i].type());
  return xs;
}

class LoopTracer {
 public:
  explicit LoopTracer(LoopRequest request)
      : request_(std::move(request)), site_{request_.name, request_.site}, states_(request_.state) {}

  Tensors Run() {
    Tensors rows;
    for (const Tensor& sequence : request_.sequences) rows.push_back(RowOf(site_, sequence));
    const int64 most =
        request_.steps.value_or(request_.stacks && !rows.empty() && rows[0].ok() ? request_.sequences[0].dimensions()[0]
                                                                                 : std::numeric_limits<int64>::max());
    counter_ = Described(ArrayShape(most <= std::numeric_limits<int32>::max() ? S32 : S64), true);
    TraceBody(rows);
    if (request_.stacks) request_.steps = CommonRowCount(request_.sequences);
    if (request_.condition) {
      condition_ = TraceFunction(site_, Joined({counter_}, states_), request_.condition);
      if (ShapesOf(condition_.results) != std::vector{ArrayShape(PRED)})
        Fail("the condition gives {}, expected pred[]", ToString(ir::PackedShape(ShapesOf(condition_.results))));
    }
    const Tensors operands =
        Joined(Joined(request_.state, request_.sequences), Joined(body_.captured, condition_.captured));
    const Mask weak = Joined(WeakOnes(states_), After(body_.weak(), states_.size()));
    return Emit(site_, operands, weak, [&](Builder& builder, const Exprs& x) { return EmitLoop(builder, x); });
  }

 private:
  // Again whenever a weak state changes its type, which happens only a few times, since types only widen.
  void TraceBody(const Tensors& rows) {
    while (true) {
      body_ = TraceFunction(site_, Joined(Joined({counter_}, states_), rows), request_.body);
      const Tensors settled = SettledStates(states_, body_.results);
      if (ShapesOf(settled) == ShapesOf(states_) && WeakOnes(settled) == WeakOnes(states_)) return;
      states_ = settled;
    }
  }

  // The loop's states are the counter, the operands, and the stacks.
  Exprs EmitLoop(Builder& builder, const Exprs& operands) const {
    const size_t count = states_.size();
    const size_t first_captured = 1 + count + request_.sequences.size();
    const size_t first_stack = 1 + operands.size();
    const int64 steps = std::max<int64>(request_.steps.value_or(0), 0);
    Exprs initial = Joined({Expr(builder, builder.Full(counter_.type(), {}, 0))}, ConvertedLike(operands, states_));
    for (const Tensor& row : After(body_.results, count))
      initial.emplace_back(builder, builder.Full(row.type(), Joined({steps}, row.dimensions()), 0));
    const auto results = [&](const Exprs& all) { return Joined(Sublist(all, 1, count), After(all, first_stack)); };
    if (request_.steps && steps == 0) return results(initial);

    const GraphBody test = [&](Builder& inner, const Exprs& all) -> Exprs {
      const Expr is_early = ops::Less(all[0], all[0].With(inner.Constant(ScalarFromBits(counter_.type(), steps))));
      if (!request_.condition) return {is_early};
      const Exprs captured = Sublist(all, first_captured + body_.captured.size(), condition_.captured.size());
      const Expr holds = Inlined(inner, *condition_.graph, Joined(Sublist(all, 0, 1 + count), captured))[0];
      return {request_.steps ? is_early & holds : holds};
    };
    const GraphBody step = [&](Builder& inner, Exprs all) {
      const Expr row = request_.is_reversed ? (steps - 1) - all[0] : all[0];
      Exprs given = Sublist(all, 0, first_captured + body_.captured.size());
      for (size_t i = 1 + count; i < first_captured; ++i) given[i] = ops::PartAt(given[i], 0, row);
      const Exprs next = ConvertedLike(Inlined(inner, *body_.graph, given), states_);
      for (size_t i = 0; i < count; ++i) all[1 + i] = next[i];
      for (size_t i = first_stack; i < all.size(); ++i)
        all[i] = ops::WithPartAt(all[i], 0, row, next[count + i - first_stack]);
      all[0] = all[0] + 1;
      return all;
    };
    const auto region = [&](const char* name, const GraphBody& body) {
      return transforms::MakeGraph(name, site_.location(), transforms::ShapesOf(initial), body);
    };
    return results(transforms::Loop{region("condition", test), region("body", step), initial}.Emit(builder));
  }

  LoopRequest request_;
  Site site_;
  Tensors states_;  // describes them
  Tensor counter_;
  TracedFunction body_;
  TracedFunction condition_;
};

// Describes what all the branches' results are converted to.
Tensors CommonResults(const std::vector<TracedFunction>& branches) {
  const Tensors& first = branches[0].results;
  for (const TracedFunction& branch : branches) {
    if (!std::ranges::equal(first, branch.results, {}, &Tensor::dimensions, &Tensor::dimensions)) {
      Fail("one branch gives {}, but another {}", ToString(ir::PackedShape(ShapesOf(first))),
           ToString(ir::PackedShape(ShapesOf(branch.results))));
    }
  }
  Tensors common;
  for (size_t i = 0; i < first.size(); ++i) {
    Tensors alternatives;
    for (const TracedFunction& branch : branches) alternatives.push_back(branch.results[i]);
    const Promoted promoted = Promote(alternatives);
    common.push_back(Described(ArrayShape(promoted.type, first[i].dimensions()), promoted.is_weak));
  }
  return common;
}

Expr Selector(Expr given, int64 branches, bool is_condition) {
  if (given->rank() > 0 || (is_condition ? given->type() != PRED : !IsInteger(given->type())))
    Fail("expected {}", is_condition ? "pred[]; Where chooses element by element" : "one whole number");
  if (is_condition || given->type() == S32) return given;
  return ops::Convert(ops::Min(ops::Convert(ops::Convert(given, S64), U64), branches), S32);
}

Tensors Branching(const Site& site, bool is_if, const Tensor& selector, const std::vector<FlatFunction>& functions) {
  std::vector<TracedFunction> branches;
  Tensors operands(1, selector);
  for (const FlatFunction& function : functions) {
    branches.push_back(TraceFunction(site, {}, function));
    operands = Joined(std::move(operands), branches.back().captured);
  }
  const Tensors common = CommonResults(branches);
  return Emit(site, operands, WeakOnes(common), [&](Builder& builder, const Exprs& x) {
    std::vector<ops::Branch> alternatives;
    size_t next = 1;
    for (const TracedFunction& branch : branches) {
      const GraphBody body = [&](Builder& inner, const Exprs& given) {
        return ConvertedLike(Inlined(inner, *branch.graph, given), common);
      };
      alternatives.push_back({transforms::MakeGraph("branch", site.location(), ShapesOf(branch.captured), body),
                              ops::ValuesOf(Sublist(x, next, branch.captured.size()))});
      next += branch.captured.size();
    }
    return transforms::ArraysOf(
        {builder, ops::Switch(builder, Selector(x[0], std::ssize(branches), is_if), alternatives)});
  });
}

}  // namespace
}  // namespace ingot::tensor

namespace ingot::internal {

Tensors RunLoop(LoopRequest loop) {
  return tensor::Attempt({loop.name, loop.site}, Joined(loop.state, loop.sequences),
                         [&] { return tensor::LoopTracer(std::move(loop)).Run(); });
}

void ExpectSameCounts(const std::vector<size_t>& found, const std::vector<size_t>& expected, CallSite site) {
  tensor::Attempt({"A step or branch", site}, {}, [&] {
    if (found[0] != expected[0]) Fail("it returns {} arrays, expected {}", found[0], expected[0]);
    if (found != expected) Fail("the lists that it returns have other lengths than expected");
    return Tensors();
  });
}

Tensors RunBranch(bool is_if, const Operand& selector, const std::vector<FlatFunction>& branches) {
  const tensor::Site site{is_if ? "If" : "Switch", selector.site};
  return tensor::Attempt(site, {selector.tensor},
                         [&] { return tensor::Branching(site, is_if, selector.tensor, branches); });
}

}  // namespace ingot::internal

// Grad, Jvp, Vjp, Jacobian, Vmap, and functions with a derivative of their own.
#include "ops/factorizations.h"
#include "tensor/tracing.h"

namespace ingot::tensor {
namespace {

using transforms::Chosen;
using transforms::Placed;

Mask Differentiable(const Tensors& tensors) {
  Mask mask;
  for (const Tensor& each : tensors) mask.push_back(IsInexact(each.type()));
  return mask;
}

// A traced function, with the point at which it is differentiated.
struct Subject {
  Subject(const Site& site, const FlatFunction& function, Tensors point) : x(std::move(point)) {
    for (Tensor& each : x) {
      if (IsWeak(each) && IsInteger(each.type())) each = Operand(each, site.call) * 1.0;  // as in Grad(f)(3)
    }
    traced = TraceFunction(site, x, function);
    operands = Joined(x, traced.captured);
    inputs = Joined(Differentiable(x), Mask(traced.captured.size()));
    if (!transforms::Any(inputs)) Fail("there is no floating-point array to differentiate by");
  }

  Tensors x;
  TracedFunction traced;
  Tensors operands;
  Mask inputs;
};

// Tangents or cotangents for `likes`, in their types.
Exprs Directions(const Exprs& given, const Tensors& likes, const char* what) {
  if (given.size() != likes.size()) Fail("there are {} {}s for {} arrays", given.size(), what, likes.size());
  Exprs converted;
  for (size_t i = 0; i < likes.size(); ++i) {
    if (given[i]->dims() != likes[i].dimensions() || (IsComplex(given[i]->type()) && !IsComplex(likes[i].type())))
      Fail("{} {} is {}, expected {}", what, i, ToString(given[i]->shape), ToString(likes[i].shape()));
    converted.push_back(ops::Convert(given[i], likes[i].type()));
  }
  return converted;
}

// The results, and then a derivative for each of `likes`, which is zero for those that are not floats.
Exprs WithDerivatives(Builder& builder, const Exprs& returned, size_t results, const Tensors& likes) {
  Exprs zeros;
  for (const Tensor& like : likes) zeros.emplace_back(builder, builder.Zeros(like.shape()));
  return Joined(Sublist(returned, 0, results), Placed(After(returned, results), Differentiable(likes), zeros));
}

// The cotangents are for the first results. Those of the others are zero.
Tensors Reverse(const Site& site, const Subject& subject, const Tensors& cotangents, size_t count, bool conjugates) {
  const Tensors& y = subject.traced.results;
  const Mask outputs = Joined(Differentiable(Sublist(y, 0, count)), Mask(y.size() - count));
  const Mask weak = Joined(subject.traced.weak(), WeakOnes(subject.x));
  return Emit(site, Joined(subject.operands, cotangents), weak, [&](Builder& builder, const Exprs& given) {
    const size_t first = subject.operands.size();
    const Exprs directions = Chosen(Directions(After(given, first), Sublist(y, 0, count), "cotangent"), outputs);
    const GraphPtr vjp = transforms::VjpGraph(subject.traced.graph, subject.inputs, outputs);
    Exprs all = WithDerivatives(builder, Inlined(builder, *vjp, Joined(Sublist(given, 0, first), directions)), y.size(),
                                subject.x);
    for (size_t i = y.size(); conjugates && i < all.size(); ++i) all[i] = ops::Conjugate(all[i]);
    return all;
  });
}

// One sweep for each element of x, or in reverse mode of y, all at once.
Expr JacobianBy(bool is_reverse, Builder& builder, const Subject& subject, const Exprs& operands) {
  const Tensor& x = subject.x[0];
  const Tensor& y = subject.traced.results[0];
  const Tensor& swept = is_reverse ? y : x;
  const GraphPtr& graph = subject.traced.graph;
  const GraphPtr sweep = is_reverse ? transforms::VjpGraph(graph, subject.inputs, {true})
                                    : transforms::JvpGraph(graph, subject.inputs, {true});
  const GraphPtr all = transforms::VmapGraph(sweep, Joined(Mask(operands.size()), {true}), swept.size());
  const Expr basis = ops::IdentityLike({builder, builder.Full(swept.type(), {swept.size(), swept.size()}, 0)});
  const Expr rows =
      Inlined(builder, *all, Joined(operands, {ops::Reshape(basis, Joined({swept.size()}, swept.dimensions()))}))[1];
  return ops::Reshape(is_reverse ? rows : ops::MoveDimension(rows, 0, rows->rank() - 1),
                      Joined(y.dimensions(), x.dimensions()));
}

// For (operands of the function..., those of the rule..., results..., directions...).
GraphPtr RuleGraph(const Site& site, const TracedFunction& function, const TracedFunction& rule, const Tensors& x,
                   bool is_reverse) {
  const Tensors& y = function.results;
  const Tensors operands = Joined(Joined(x, function.captured), rule.captured);
  const Tensors all = Joined(Joined(operands, y), is_reverse ? y : x);
  return transforms::MakeGraph("rule", site.location(), ShapesOf(all), [&](Builder& builder, const Exprs& given) {
    const Exprs captured = Sublist(given, x.size() + function.captured.size(), rule.captured.size());
    const Exprs own = Joined(Joined(Sublist(given, 0, x.size()), After(given, operands.size())), captured);
    return Directions(Inlined(builder, *rule.graph, own), is_reverse ? x : y,
                      is_reverse ? "the rule's cotangent" : "the rule's tangent");
  });
}

}  // namespace
}  // namespace ingot::tensor

namespace ingot {
namespace internal {

using namespace tensor;

Tensors RunGrad(const FlatFunction& function, const Tensors& x, CallSite site) {
  return Attempt({"Grad", site}, x, [&] {
    const Subject subject({"Grad", site}, function, x);
    const Tensors& y = subject.traced.results;
    if (y.empty() || y[0].rank() > 0 || !IsFloat(y[0].type()))
      Fail("the function gives {}, expected one real number; Jacobian and Vjp take others",
           ToString(ir::PackedShape(tensor::ShapesOf(y))));
    return Reverse({"Grad", site}, subject, Tensors(1, 1.0), 1, true);
  });
}

Tensors RunVjp(const FlatFunction& function, const Tensors& x, const Tensors& cotangents, CallSite site) {
  return Attempt({"Vjp", site}, x, [&] {
    const Subject subject({"Vjp", site}, function, x);
    return Reverse({"Vjp", site}, subject, cotangents, subject.traced.results.size(), false);
  });
}

Tensors RunJvp(const FlatFunction& function, const Tensors& x, const Tensors& tangents, CallSite site) {
  return Attempt({"Jvp", site}, x, [&] {
    const Subject subject({"Jvp", site}, function, x);
    const Tensors& y = subject.traced.results;
    const Mask weak = Joined(subject.traced.weak(), subject.traced.weak());
    return Emit({"Jvp", site}, Joined(subject.operands, tangents), weak, [&](Builder& builder, const Exprs& given) {
      const size_t first = subject.operands.size();
      const Exprs directions = Chosen(Directions(After(given, first), subject.x, "tangent"), subject.inputs);
      const GraphPtr jvp = transforms::JvpGraph(subject.traced.graph, subject.inputs, Differentiable(y));
      return WithDerivatives(builder, Inlined(builder, *jvp, Joined(Sublist(given, 0, first), directions)), y.size(),
                             y);
    });
  });
}

Tensor RunJacobian(const FlatFunction& function, const Tensor& x, CallSite site) {
  return Attempt({"Jacobian", site}, {x}, [&] {
    const Subject subject({"Jacobian", site}, function, {x});
    const Tensor& y = subject.traced.results[0];
    if (IsComplex(x.type()) || !IsInexact(y.type()))
      Fail("expected a function from real numbers to floats, but it gives {}", ToString(y.shape()));
    return Emit({"Jacobian", site}, subject.operands, {IsWeak(y)},
                [&](Builder& builder, const Exprs& operands) -> Exprs {
                  // A reverse sweep costs about twice as much as a forward one. Where it is refused, the other may
                  // still do.
                  Expr jacobian;
                  const auto in_reverse = [&] {
                    jacobian = ops::Convert(JacobianBy(true, builder, subject, operands), y.type());
                  };
                  if (2 * y.size() < x.size() && IsFloat(y.type()) && Guard(in_reverse).ok()) return {jacobian};
                  return {JacobianBy(false, builder, subject, operands)};
                });
  })[0];
}

Tensors RunVmap(const FlatFunction& function, const Tensors& x, CallSite call) {
  const Site site{"Vmap", call};
  return Attempt(site, x, [&] {
    Tensors rows;
    for (const Tensor& each : x) rows.push_back(RowOf(site, each));
    const TracedFunction traced = TraceFunction(site, rows, function);
    const Mask inputs = Joined(Mask(x.size(), true), Mask(traced.captured.size()));
    return Invoke(transforms::VmapGraph(traced.graph, inputs, CommonRowCount(x)), Joined(x, traced.captured),
                  traced.weak());
  });
}

Tensors RunCheckpoint(const FlatFunction& function, const Tensors& x, CallSite call) {
  const Site site{"Checkpoint", call};
  return Attempt(site, x, [&] {
    const TracedFunction traced = TraceFunction(site, x, function);
    return Emit(site, Joined(x, traced.captured), traced.weak(), [&](Builder& builder, const Exprs& operands) {
      return transforms::Called(builder, traced.graph, operands, {ir::DerivativeKind::kRecomputed});
    });
  });
}

Tensors RunWithRule(const FlatFunction& function, const FlatFunction& rule, bool is_reverse, const Tensors& x,
                    CallSite call) {
  const Site site{is_reverse ? "WithVjp" : "WithJvp", call};
  return Attempt(site, x, [&] {
    const TracedFunction traced = TraceFunction(site, x, function);
    const TracedFunction traced_rule =
        TraceFunction(site, Joined(Joined(x, traced.results), is_reverse ? traced.results : x), rule);
    const Tensors operands = Joined(Joined(x, traced.captured), traced_rule.captured);
    const GraphPtr callee = transforms::MakeGraph(
        "custom", site.location(), tensor::ShapesOf(operands), [&](Builder& builder, const Exprs& given) {
          return Inlined(builder, *traced.graph, Sublist(given, 0, traced.graph->parameters().size()));
        });
    const ir::Derivative derivative{is_reverse ? ir::DerivativeKind::kReverseRule : ir::DerivativeKind::kForwardRule,
                                    RuleGraph(site, traced, traced_rule, x, is_reverse), std::ssize(x)};
    return Emit(site, operands, traced.weak(), [&](Builder& builder, const Exprs& given) {
      return transforms::Called(builder, callee, given, derivative);
    });
  });
}

}  // namespace internal

Tensor StopGradient(const Tensor& x, CallSite site) {
  return tensor::Operation{{"StopGradient", site}, {x}}.Result(
      [](const ops::Exprs& a) { return transforms::Stopped(a[0]); });
}

}  // namespace ingot

// Calls that bring their own rule, for either mode.
#include "transforms/derivatives.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

// The arrays whose tangents or cotangents the rule takes.
Exprs RuleSubjects(const Primal& call) {
  const auto& derivative = call.node.Get<ir::Derivative>();
  return derivative.kind == ir::DerivativeKind::kForwardRule ? Sublist(call.x, 0, derivative.arguments) : call.y;
}

}  // namespace

Mask CoveredByRule(const ir::Node& call, const Mask& active) {
  const int64 count = call.Get<ir::Derivative>().arguments;
  if (Any(After(active, count)))
    RefuseDerivative(call, "a function with a custom rule captures an array that varies; make that an argument");
  return Sublist(active, 0, count);
}

Exprs ApplyRule(const Primal& call, const Exprs& given) {
  const Exprs arguments = Joined(Joined(call.x, call.y), OrZeros(given, RuleSubjects(call)));
  return Inlined(*call.y[0].builder, *call.node.Get<ir::Derivative>().rule, arguments);
}

Exprs ApplyTransposedRule(Differentiation& job, const Primal& call, const Exprs& given, const Mask& wanted) {
  const Exprs known = Joined(call.x, call.y);
  const Exprs arguments = Joined(known, OrZeros(Exprs(wanted.size()), RuleSubjects(call)));
  const Mask inputs = Joined(Mask(known.size()), wanted);
  const GraphPtr rule = Normalized(call.node.Get<ir::Derivative>().rule);
  const Recording recording = RecordGraph(job, *call.y[0].builder, rule, arguments, inputs, Nonzero(given));
  return After(PulledBack(recording.pull_back, given, inputs), known.size());
}

}  // namespace ingot::transforms

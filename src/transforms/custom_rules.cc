// Calls that bring their own rule, for either mode.
#include "ir/rewrite.h"
#include "transforms/derivatives.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

// The arrays whose tangents or cotangents the rule takes.
Exprs RuleSubjects(const Primal& call) {
  const auto& derivative = call.node.Get<ir::Derivative>();
  return derivative.kind == ir::DerivativeKind::kForwardRule ? Sublist(call.x, 0, derivative.arguments) : call.y;
}

// Loops, branches and calls get the benefit of the doubt.
bool IsLinear(const ir::Node& node, const Mask& varies, const Mask& zeros) {
  const auto vanishes = [&](size_t i) { return varies[i] || zeros[i]; };
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kComplex: return vanishes(0) && vanishes(1);
    case Op::kSelect: return !varies[0] && vanishes(1) && vanishes(2);
    case Op::kMul:
    case Op::kDot:
    case Op::kConvolution: return varies[0] != varies[1];
    case Op::kDiv: return !varies[1];
    case Op::kNeg:
    case Op::kReal:
    case Op::kImag:
    case Op::kConvert:
    case Op::kReducePrecision: return IsInexact(node.type());
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScan: return node.operands.size() > 2 || ir::BinaryOpOf(*node.regions[0]) == Op::kAdd;
    default: return !ir::IsElementwise(node.op);
  }
}

// A term that is linear in zeros does not make a rule affine.
bool MakesZeros(const ir::Node& node, const Mask& zeros) {
  switch (node.op) {
    case Op::kMul:
    case Op::kDot:
    case Op::kConvolution: return Any(zeros);
    case Op::kDiv: return zeros[0];
    case Op::kTriangularSolve: return zeros[1];
    default: break;
  }
  for (size_t i = 0; i < zeros.size(); ++i) {
    if (const Value x = node.operands[i]; !zeros[i] && (x->shape.is_tuple() || IsInexact(x->type()))) return false;
  }
  return Any(zeros) ? IsLinear(node, zeros, zeros) : passes::IsFilledWith(&node, 0) && IsInexact(node.type());
}

// Only a linear rule has a transpose. The derivative at zero, which stands for that, would hide any other.
void ExpectLinear(const ir::Node& call, const GraphPtr& rule, size_t first_direction, const Mask& results) {
  constexpr const char* kReason = "its rule is not linear in its last argument, so it cannot serve the other mode";
  Flow flow(Flow::Kind::kValue);
  const Mask directions = Joined(Mask(first_direction), Mask(rule->parameters().size() - first_direction, true));
  const ByNode<bool>& varies = flow.Reached(rule, directions);
  Mask is_zero;
  for (const Value node : rule->nodes()) {
    const Mask operands = OperandsIn(varies, *node);
    Mask zeros;
    for (const Value x : node->operands) zeros.push_back(is_zero[x->id]);
    if (Any(operands) && !IsLinear(*node, operands, zeros)) RefuseDerivative(call, kReason);
    is_zero.push_back(MakesZeros(*node, zeros));
  }
  for (const Value result : Chosen(rule->results(), results)) {
    if (!varies[result->id][0] && !is_zero[result->id]) RefuseDerivative(call, kReason);
  }
}

}  // namespace

Mask CoveredByRule(const ir::Node& call, const Mask& active) {
  const auto& [kind, rule, count] = call.Get<ir::Derivative>();
  if (kind == ir::DerivativeKind::kRefused) RefuseDerivative(call, rule->name());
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
  ExpectLinear(call.node, rule, known.size(), Nonzero(given));
  const Recording recording = RecordGraph(job, *call.y[0].builder, rule, arguments, inputs, Nonzero(given));
  return After(PulledBack(recording.pull_back, given, inputs), known.size());
}

}  // namespace ingot::transforms

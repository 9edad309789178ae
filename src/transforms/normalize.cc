#include "transforms/normalize.h"

#include "ir/rewrite.h"
#include "ops/decompositions.h"
#include "passes/structure.h"
#include "transforms/loops.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

GraphPtr WithoutMaps(const GraphPtr& graph) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return node.op == Op::kMap; })) return graph;
  return ir::Rewrite(
      graph, [](Builder& builder, const ir::Node& node, const Values& operands, const ops::Regions& regions) {
        return node.op == Op::kMap ? ops::Map(builder, node, ops::ExprsOf(builder, operands), *regions[0]) : nullptr;
      });
}

bool IsResultOfQr(Value x, int64 index) {
  return x->op == Op::kGetTupleElement && x->Get<int64>() == index && x->operands[0]->op == Op::kQr;
}

// The Qr whose thin Q a node makes, or null.
Value QrBehind(const passes::Rebuilding& item) {
  if (item.node.op != Op::kHouseholderProduct || item.operands.size() != 2) return nullptr;
  Value reflectors = item.operands[0];
  const Value taus = item.operands[1];
  if (const auto* slice = std::get_if<ir::SliceSpec>(&reflectors->attributes)) {
    const Dims& whole = reflectors->operands[0]->dims();
    if (slice->starts != Dims(whole.size()) || slice->strides != Dims(whole.size(), 1) ||
        !std::equal(whole.begin(), whole.end() - 1, slice->limits.begin()))
      return nullptr;
    reflectors = reflectors->operands[0];
  }
  const bool matches = IsResultOfQr(reflectors, 0) && IsResultOfQr(taus, 1) &&
                       reflectors->operands[0] == taus->operands[0] && item.node.dims().back() == taus->dims().back();
  return matches ? taus->operands[0] : nullptr;
}

// The z of 1 / (1 + exp(z)), or null.
Value LogisticArgument(const passes::Rebuilding& item) {
  if (item.node.op != Op::kDiv || !passes::IsFilledWith(item.operands[0], 1) || item.operands[1]->op != Op::kAdd)
    return nullptr;
  const Values& terms = item.operands[1]->operands;
  const int one = passes::IsFilledWith(terms[0], 1) ? 0 : 1;
  return passes::IsFilledWith(terms[one], 1) && terms[1 - one]->op == Op::kExp ? terms[1 - one]->operands[0] : nullptr;
}

// Where the exponential overflows, the chain rule would give NaN.
Expr LogisticWithRule(Expr z) {
  const ir::Location& at = z.builder->location();
  const auto value = [](Builder&, const Exprs& x) -> Exprs { return {1 / (1 + Apply(Op::kExp, x[0]))}; };
  const auto tangent = [](Builder&, const Exprs& x) -> Exprs { return {x[2] * (x[1] * (x[1] - 1))}; };
  const GraphPtr rule = MakeGraph("logistic_tangent", at, std::vector(3, z->shape), tangent);
  return Called(*z.builder, MakeGraph("logistic", at, {z->shape}, value), {z},
                {ir::DerivativeKind::kForwardRule, rule, 1})[0];
}

Value WithKnownDerivative(passes::Simplifier& builder, const passes::Rebuilding& item) {
  const ir::Node& node = item.node;
  if (const Value qr = QrBehind(item)) return ThinQ({builder, qr->operands[0]}, qr->Get<ir::MatrixSpec>());
  if (const Value z = LogisticArgument(item)) return LogisticWithRule({builder, z});
  // A program that was exported has lost the mark that its author put there.
  const bool may_be_maximum = node.op == Op::kReduce || node.op == Op::kMax || node.op == Op::kSelect;
  if (may_be_maximum && IsFloat(node.type()) && CancelsOut(node, item.users))
    return Stopped({builder, builder.Emit(node.op, item.operands, node.attributes, item.regions)});
  return WithoutIdleStates(builder, item);
}

}  // namespace

GraphPtr Normalized(GraphPtr graph) {
  graph = passes::InlineCalls(graph, true);
  graph = passes::FlattenTuples(WithoutMaps(graph));
  return passes::Rebuild(WithFloatBitsFollowed(passes::Rebuild(graph)), WithKnownDerivative);
}

}  // namespace ingot::transforms

#include "transforms/normalize.h"

#include "ir/rewrite.h"
#include "ops/families.h"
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

Value WithKnownDerivative(passes::Simplifier& builder, const passes::Rebuilding& item) {
  const ir::Node& node = item.node;
  if (const Value qr = QrBehind(item)) return ThinQ({builder, qr->operands[0]}, qr->Get<ir::MatrixSpec>());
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
  return passes::Rebuild(passes::Rebuild(graph), WithKnownDerivative);
}

}  // namespace ingot::transforms

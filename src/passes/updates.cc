#include "passes/updates.h"

#include "ir/rewrite.h"
#include "passes/simplify/simplifier.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

// `applies` has the dimensions `along` of the array. Returns null if it varies within a window.
Value ConditionalUpdate(ir::Builder& builder, Value update, Value applies, const Dims& along) {
  ir::Values operands = update->operands;
  if (update->op == Op::kDynamicUpdateSlice) {
    const Dims& sizes = operands[1]->dims();
    if (Pick(sizes, along) != applies->dims()) return nullptr;
    ir::Values slice = operands;
    slice.erase(slice.begin() + 1);
    operands[1] = builder.Select(builder.Broadcast(applies, sizes, along), operands[1],
                                 builder.Emit(Op::kDynamicSlice, slice, sizes));
    return builder.Emit(update->op, std::move(operands));
  }
  // A scatter drops the windows whose index is out of range.
  const auto& spec = update->Get<ir::IndexingSpec>();
  Dims mapping;
  for (int64 d : along) {
    const auto found = std::ranges::find(spec.operand_batching_dims, d);
    if (found == spec.operand_batching_dims.end()) return nullptr;
    mapping.push_back(spec.indices_batching_dims[found - spec.operand_batching_dims.begin()]);
  }
  if (spec.index_map.empty()) return nullptr;
  const Value indices = IsSigned(operands[1]->type()) ? operands[1] : builder.Convert(operands[1], S64);
  operands[1] =
      builder.Select(builder.Broadcast(applies, indices->dims(), mapping), indices, builder.FullLike(indices, -1));
  return builder.Emit(update->op, std::move(operands), spec, update->regions);
}

bool IsUpdate(const ir::Node& node) { return node.op == Op::kDynamicUpdateSlice || node.op == Op::kScatter; }

Value RewriteSelect(Simplifier& builder, const Rebuilding& item) {
  const ir::Values& x = item.operands;
  if (item.node.op != Op::kSelect || x[0]->op != Op::kBroadcast) return nullptr;
  for (const size_t side : {1, 2}) {
    if (!IsUpdate(*x[side]) || x[side]->operands[0] != x[3 - side] ||
        item.users[item.node.operands[side]->id].size() > 1)
      continue;
    const Value applies = side == 1 ? x[0]->operands[0] : builder.Unary(Op::kNot, x[0]->operands[0]);
    return ConditionalUpdate(builder, x[side], applies, x[0]->Get<ir::BroadcastSpec>().mapping);
  }
  return nullptr;
}

}  // namespace

ir::GraphPtr SelectInsideUpdates(const ir::GraphPtr& graph) {
  return ir::AnyNode(*graph, IsUpdate) ? Rebuild(graph, RewriteSelect) : graph;
}

}  // namespace ingot::passes

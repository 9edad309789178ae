#include "passes/partition/batching.h"

#include <optional>

#include "interpreter/interpreter.h"
#include "ir/rewrite.h"

namespace ingot::passes::partition {
namespace {

using ir::Op;
using ir::Value;

// JAX wraps an index in a few ops that make negative ones positive.
constexpr int kMaxEvaluatedNodes = 32;
constexpr int64 kMaxEvaluatedElements = 1 << 20;

std::optional<Literal> ConstantValueOf(Value node, int& budget) {
  const bool is_plain = ir::IsElementwise(node->op) || node->op == Op::kConstant || node->op == Op::kIota ||
                        node->op == Op::kBroadcast || node->op == Op::kReshape;
  if (!is_plain || --budget < 0 || node->size() > kMaxEvaluatedElements) return std::nullopt;
  std::vector<Literal> values;
  std::vector<const Literal*> operands;
  values.reserve(node->operands.size());
  for (Value operand : node->operands) {
    std::optional<Literal> value = ConstantValueOf(operand, budget);
    if (!value) return std::nullopt;
    operands.push_back(&values.emplace_back(std::move(*value)));
  }
  return interpreter::EvaluateNode(*node, operands);
}

// The dimension of this size along which the indices count 0, 1, 2..., or -1.
int64 CountingDimension(Value indices, int64 size) {
  int budget = kMaxEvaluatedNodes;
  const std::optional<Literal> values = size > 1 ? ConstantValueOf(indices, budget) : std::nullopt;
  const Dims strides = RowMajorStrides(indices->dims());
  for (int64 d = 0; values && d < indices->rank(); ++d) {
    bool counts = indices->dims()[d] == size;
    for (int64 i = 0; counts && i < indices->size(); ++i)
      counts = ElementAsInteger(*values, i) == i / strides[d] % size;
    if (counts) return d;
  }
  return -1;
}

Value WithBatching(ir::Builder& b, const ir::Node& node, const ir::Values& operands,
                   const std::vector<ir::GraphPtr>& regions) {
  if (node.op != Op::kGather && (node.op != Op::kScatter || operands.size() != 3)) return nullptr;
  ir::IndexingSpec spec = node.Get<ir::IndexingSpec>();
  if (operands[1]->op != Op::kConcatenate || operands[1]->Get<int64>() != spec.index_vector_dim) return nullptr;
  ir::Values parts = operands[1]->operands;
  if (!std::ranges::all_of(parts, [&](Value part) { return part->dims()[spec.index_vector_dim] == 1; })) return nullptr;
  for (int64 k = std::ssize(parts) - 1; k >= 0 && parts.size() > 1; --k) {
    const int64 indexed = spec.index_map[k];
    const int64 counting =
        Contains(spec.collapsed_dims, indexed) ? CountingDimension(parts[k], operands[0]->dims()[indexed]) : -1;
    if (counting < 0 || Contains(spec.indices_batching_dims, counting)) continue;
    const auto place =
        std::ranges::lower_bound(spec.operand_batching_dims, indexed) - spec.operand_batching_dims.begin();
    spec.operand_batching_dims.insert(spec.operand_batching_dims.begin() + place, indexed);
    spec.indices_batching_dims.insert(spec.indices_batching_dims.begin() + place, counting);
    std::erase(spec.collapsed_dims, indexed);
    spec.index_map.erase(spec.index_map.begin() + k);
    parts.erase(parts.begin() + k);
  }
  if (parts.size() == operands[1]->operands.size()) return nullptr;
  ir::Values rewritten = operands;
  rewritten[1] = b.Concatenate(std::move(parts), spec.index_vector_dim);
  return b.Emit(node.op, std::move(rewritten), std::move(spec), regions);
}

}  // namespace

ir::GraphPtr FindBatchingDimensions(const ir::GraphPtr& graph) { return ir::Rewrite(graph, WithBatching); }

}  // namespace ingot::passes::partition

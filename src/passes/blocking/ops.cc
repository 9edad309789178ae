// The blocked form of each op: it treats the new last dimension as it does the one that the blocks were taken from.
#include "passes/blocking/ops.h"

#include "ir/combiner.h"
#include "passes/lower/labelled.h"

namespace ingot::passes::blocking {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

bool HasBlockedForm(const ir::Node& node) {
  switch (node.op) {
    case Op::kBitcast: return node.dims() == node.operands[0]->dims();
    case Op::kDot: return node.Get<ir::DotSpec>().fourier == 0;
    case Op::kBarrier:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kReverse:
    case Op::kSlice:
    case Op::kPad:
    case Op::kConcatenate:
    case Op::kDynamicSlice:
    case Op::kDynamicUpdateSlice:
    case Op::kGather:
    case Op::kScatter:
    case Op::kReduce:
    case Op::kScan:
    case Op::kSort: return true;
    default: return ir::IsElementwise(node.op);
  }
}

// For a gather or a scatter. `windows_rank` is that of its result or its updates, before blocking.
ir::IndexingSpec BlockedIndexing(const ir::Node& node, const std::vector<Block>& given, int64 windows_rank) {
  auto spec = node.Get<ir::IndexingSpec>();
  const Block table = given[0];
  const int64 indices_rank = node.operands[1]->rank();
  if (given[1] && spec.index_vector_dim == indices_rank) ++spec.index_vector_dim;
  if (!table) return spec;
  if (given[1]) {
    spec.operand_batching_dims.push_back(node.operands[0]->rank());
    spec.indices_batching_dims.push_back(indices_rank);
    if (node.op == Op::kGather) spec.slice_sizes.push_back(1);
  } else {
    spec.window_dims.push_back(windows_rank);
    if (node.op == Op::kGather) spec.slice_sizes = BlockedDims(spec.slice_sizes, table);
  }
  return spec;
}

Value BlockedDot(ir::Builder& builder, const ir::Node& node, const Values& operands, const std::vector<Block>& given,
                 Block result) {
  constexpr int64 kInBlock = -1;
  Contraction c = Contraction::Of(node.operands[0], node.operands[1], node.Get<ir::DotSpec>());
  c.lhs.value = operands[0];
  c.rhs.value = operands[1];
  if (given[0]) c.lhs.labels.push_back(kInBlock);
  if (given[1]) c.rhs.labels.push_back(kInBlock);
  if (result) c.result.push_back(kInBlock);
  return c.EmitDot(builder, node.type());
}

}  // namespace

ir::Labels BlockableLabelsOf(const ir::Node& node) {
  ir::Labels labels = ir::LabelsOf(node);
  // Blocking a label that the result lacks changes the order in which elements are combined.
  const bool may_reorder = node.op == Op::kDot ||
                           (node.op == Op::kReduce && node.operands.size() == 2 && ir::ReorderableOp(*node.regions[0]));
  std::vector<bool> is_kept(labels.count, HasBlockedForm(node));
  for (int64 label = 0; label < labels.count; ++label) {
    if (!may_reorder && !Contains(labels.result, label)) is_kept[label] = false;
  }
  for (int64 d = 0; node.op == Op::kReshape && d < node.rank(); ++d) {
    const int64 from = std::ranges::find(labels.operands[0], labels.result[d]) - labels.operands[0].begin();
    if (labels.result[d] != ir::kWhole && node.operands[0]->dims()[from] != node.dims()[d])
      is_kept[labels.result[d]] = false;
  }
  const auto drop = [&](Dims& own) {
    std::ranges::replace_if(
        own, [&](int64 label) { return label != ir::kWhole && !is_kept[label]; }, ir::kWhole);
  };
  drop(labels.result);
  std::ranges::for_each(labels.operands, drop);
  return labels;
}

Dims BlockedDims(Dims dims, Block block) {
  if (!block) return dims;
  dims[block.dimension] /= block.size;
  dims.push_back(block.size);
  return dims;
}

Value EmitBlocked(ir::Builder& builder, const ir::Node& node, Values operands, const std::vector<Block>& given,
                  Block result) {
  const Dims dims = BlockedDims(ResultDims(node), result);
  const int64 last = node.operands[0]->rank();  // the new dimension of the first operand
  ir::Attributes attributes = node.attributes;
  switch (node.op) {
    case Op::kDot: return BlockedDot(builder, node, operands, given, result);
    case Op::kReshape: attributes = dims; break;
    case Op::kBroadcast: {
      auto& spec = std::get<ir::BroadcastSpec>(attributes);
      spec.sizes = dims;
      if (given[0]) spec.mapping.push_back(node.rank());
      break;
    }
    case Op::kTranspose: std::get<Dims>(attributes).push_back(last); break;
    case Op::kReduce:
      if (!result) std::get<Dims>(attributes).push_back(last);
      break;
    case Op::kSlice: {
      auto& spec = std::get<ir::SliceSpec>(attributes);
      spec.limits = BlockedDims(spec.limits, result);
      spec.starts.push_back(0);
      spec.strides.push_back(1);
      break;
    }
    case Op::kPad: {
      auto& spec = std::get<ir::PadSpec>(attributes);
      for (Dims* amounts : {&spec.low, &spec.high, &spec.interior}) amounts->push_back(0);
      break;
    }
    case Op::kDynamicSlice: attributes = dims; [[fallthrough]];
    case Op::kDynamicUpdateSlice: operands.push_back(builder.FullLike(operands.back(), 0)); break;
    case Op::kGather: attributes = BlockedIndexing(node, given, node.rank()); break;
    case Op::kScatter: attributes = BlockedIndexing(node, given, node.operands[2]->rank()); break;
    default: break;
  }
  return builder.Emit(node.op, std::move(operands), std::move(attributes), node.regions);
}

}  // namespace ingot::passes::blocking

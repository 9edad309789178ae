#include "passes/lower/lower.h"

#include "index/element.h"

namespace ingot::passes {

using ir::Op;

namespace {

// One kernel's compile time grows faster than its number of operands.
ir::Value ConcatenateInLevels(ir::Builder& builder, const ir::Values& parts, int64 dimension) {
  constexpr size_t kMaxParts = 48;
  if (parts.size() <= kMaxParts) return builder.Concatenate(parts, dimension);
  ir::Values groups;
  for (size_t first = 0; first < parts.size(); first += kMaxParts) {
    groups.push_back(builder.Concatenate(
        {parts.data() + first, parts.data() + std::min(first + kMaxParts, parts.size())}, dimension));
  }
  return ConcatenateInLevels(builder, groups, dimension);
}

}  // namespace

ir::GraphPtr LowerForSchedules(const ir::GraphPtr& graph, const target::Target& target) {
  return Rebuild(graph, [&](Simplifier& builder, const Rebuilding& item) -> ir::Value {
    const ir::Node& node = item.node;
    const ir::Values& x = item.operands;
    switch (node.op) {
      case Op::kDot: return LowerDot(builder, item, target);
      case Op::kReduce:
        if (const ir::Value found = LowerArgReduce(builder, item)) return found;
        return LowerReduce(builder, x, node.Get<Dims>(), item.regions[0]);
      case Op::kScan: return LowerScan(builder, x, node.Get<ir::ScanSpec>(), item.regions[0], target);
      case Op::kReduceWindow: return LowerReduceWindow(builder, item, target);
      case Op::kSelectAndScatter: return LowerSelectAndScatter(builder, item);
      case Op::kScatter: return LowerScatter(builder, item);
      case Op::kDynamicUpdateSlice: return LowerUpdate(builder, x);
      case Op::kSort: return LowerSort(builder, item);
      case Op::kConcatenate: return ConcatenateInLevels(builder, x, node.Get<int64>());
      case Op::kTopK: return LowerTopK(builder, item, target);
      default: return nullptr;
    }
  });
}

bool IsSpreadOut(ir::Value x) {
  constexpr int64 kMinGrowth = 8;
  constexpr size_t kMaxVisited = 200;
  ir::Values large = {x};
  for (size_t i = 0; i < large.size(); ++i) {
    if (!index::IsFusible(*large[i]) || large.size() > kMaxVisited) return false;
    for (ir::Value operand : large[i]->operands) {
      if (operand->size() > x->size() / kMinGrowth && std::ranges::count(large, operand) == 0) large.push_back(operand);
    }
  }
  return true;
}

ir::Value SplitDimension(ir::Builder& builder, ir::Value x, int64 d, int64 inner) {
  Dims dims = x->dims();
  dims[d] /= inner;
  dims.insert(dims.begin() + d + 1, inner);
  return builder.Reshape(x, std::move(dims));
}

int64 LargestDivisor(int64 n, int64 limit) {
  int64 divisor = std::clamp<int64>(limit, 1, n);
  while (n % divisor != 0) --divisor;
  return divisor;
}

}  // namespace ingot::passes

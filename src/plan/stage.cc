#include "plan/stage.h"

namespace ingot::plan {

using ir::Op;

int64 InnermostAxis(const Dims& domain) {
  int64 axis = std::ssize(domain) - 1;
  while (axis > 0 && domain[axis] == 1) --axis;
  return axis;
}

ArrayTable::ArrayTable(const ir::Graph& graph) {
  for (ir::Value node : graph.nodes()) {
    if (node->op == Op::kGetTupleElement) {
      first_.push_back(Of(node->operands[0]) + static_cast<int>(node->Get<int64>()));
    } else if (node->op == Op::kBarrier || node->op == Op::kReshape) {
      first_.push_back(Of(node->operands[0]));
    } else {
      first_.push_back(size());
      if (!node->shape.is_tuple()) shapes_.push_back(&node->shape);
      for (const Shape& element : node->shape.tuple_shapes()) shapes_.push_back(&element);
      producers_.resize(shapes_.size(), node);
    }
  }
}

std::vector<int> ArrayTable::AllOf(ir::Value value) const {
  std::vector<int> all(value->shape.is_tuple() ? value->shape.tuple_shapes().size() : 1);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = value->op == Op::kTuple ? Of(value->operands[i]) : Of(value) + static_cast<int>(i);
  return all;
}

ir::Value Stage::anchor() const {
  const auto found = std::ranges::find_if(members, [](ir::Value member) { return !index::IsFusible(*member); });
  return found == members.end() ? members.back() : *found;
}

index::Element Stage::MapElement(ir::Value member, const index::Indices& point) const {
  return {member, index::Reshaped(point, map_domain(), member->dims())};
}

std::vector<std::pair<int, int>> Stage::Ties(const ArrayTable& arrays) const {
  std::vector<std::pair<int, int>> ties;
  if (kind != StageKind::kUpdate && kind != StageKind::kScatter) return ties;
  for (int result : arrays.AllOf(members[0])) ties.emplace_back(arrays.Of(members[0]->operands[ties.size()]), result);
  return ties;
}

bool Stage::MayOverwrite(int input, int output, const ArrayTable& arrays) const {
  if (kind == StageKind::kUnrolled) return true;
  const auto ties = Ties(arrays);
  if (!ties.empty() && std::ranges::count(ties, std::pair(input, output)) == 0) return false;
  const auto write = std::ranges::find(writes, output, &Access::array);
  return std::ranges::all_of(reads, [&](const Access& read) {
    return read.array != input ||
           (write != writes.end() && (kind == StageKind::kUpdate || index::IsFusible(*write->element.node)) &&
            read.offset == write->offset &&
            ElementCount(arrays.ShapeOf(input)) == ElementCount(arrays.ShapeOf(output)));
  });
}

int64 FieldsOf(const Stage& stage) {
  constexpr int64 kMostFields = 4;
  const bool is_kept = stage.kind == StageKind::kReduce && !stage.domain.empty() &&
                       !Contains(stage.reduced, std::ssize(stage.domain) - 1);
  return is_kept && stage.domain.back() <= kMostFields ? std::max<int64>(stage.domain.back(), 1) : 1;
}

bool Kernel::MayOverwrite(int input, int output, const ArrayTable& table) const {
  return ByteSize(table.ShapeOf(input)) == ByteSize(table.ShapeOf(output)) &&
         std::ranges::all_of(stages, [&](const Stage& stage) { return stage.MayOverwrite(input, output, table); });
}

bool GraphPlan::IsLoaded(ir::Value node, const Stage& stage) const {
  return stored[node->id] && !std::ranges::binary_search(stage.members, node->id, {}, &ir::Node::id);
}

}  // namespace ingot::plan

#include "plan/signature.h"

#include <unordered_map>

#include "ir/equality.h"

namespace ingot::plan {

Signature::Signature(const GraphPlan& plan, const Kernel& kernel) {
  std::unordered_map<int, int64> positions;
  const auto add_array = [&](int array) {
    const Shape& shape = plan.arrays.ShapeOf(array);
    Add({positions.try_emplace(array, std::ssize(positions)).first->second, shape.element_type()});
    Add(shape.dimensions());
  };
  for (int array : kernel.arrays) add_array(array);
  Add({std::ssize(kernel.arrays), std::ssize(kernel.axes)});
  for (const TiledAxis& axis : kernel.axes) Add({axis.units, axis.block});

  for (const Stage& stage : kernel.stages) {
    Add({static_cast<int64>(stage.kind), std::ssize(stage.members), std::ssize(stage.writes), stage.halo});
    for (const Dims* dims : {&stage.domain, &stage.reduced, &stage.tiled_axes}) Add(*dims);
    for (const Margins* margins : {&stage.idle, &stage.idle_sums}) {
      Add({std::ssize(*margins)});
      for (const auto& [axis, stride, size, unit, extent] : *margins) Add({axis, stride, size, unit, extent});
    }
    ir::Values nodes;
    std::unordered_map<ir::Value, int64> numbers;
    const auto add_node = [&](ir::Value node) {
      const auto [entry, is_new] = numbers.try_emplace(node, std::ssize(nodes));
      if (is_new) nodes.push_back(node);
      structure_.push_back(entry->second);
    };
    for (ir::Value member : stage.members) add_node(member);
    for (const Access& write : stage.writes) {
      add_node(write.element.node);
      add_array(write.array);
      Add({write.array - plan.arrays.Of(write.element.node)});
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      const ir::Value node = nodes[i];
      const bool is_loaded = plan.IsLoaded(node, stage);
      const bool matters = !is_loaded || (node->op == ir::Op::kConstant && node->size() <= kMaxImmediateElements);
      Add({is_loaded ? -1 : static_cast<int64>(node->op), matters ? 1 : 0});
      Add(node->dims());
      if (matters) operations_.push_back(node);
      if (is_loaded) {
        add_array(plan.arrays.Of(node));
        continue;
      }
      for (ir::Value operand : node->operands) add_node(operand);
    }
  }
}

void Signature::Add(ArraySlice<int64> numbers) {
  structure_.push_back(-std::ssize(numbers) - 1);
  structure_.insert(structure_.end(), numbers.begin(), numbers.end());
}

bool Signature::operator==(const Signature& other) const {
  return structure_ == other.structure_ && std::ranges::equal(operations_, other.operations_, ir::SameOperation);
}

size_t Signature::Hash::operator()(const Signature& signature) const {
  uint64 hash = 0;
  for (int64 number : signature.structure_) hash = HashCombine(hash, number);
  for (ir::Value node : signature.operations_) hash = HashCombine(hash, ir::HashOperation(node));
  return hash;
}

}  // namespace ingot::plan

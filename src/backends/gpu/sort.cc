// Works out each row's order as positions, and then gathers the results through them.
#include "backends/gpu/schedules.h"
#include "backends/gpu/sorting.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {

void Fill(Launcher& launcher, const Ordering& ordering, const Sorted& sorted) {
  launcher.Run([&](Group& group) {
    group.ForEachItem(ordering.rows * ordering.length, [&](const Index& item) {
      const Index position = item % ordering.length;
      group.Open(sorted.positions).Write(item, Convert(group.Emit(position), sorted.positions.scalar));
      if (ordering.key) group.Open(sorted.keys).Write(item, ordering.key(group, item / ordering.length, position));
    });
  });
}

void EmitSort(Launcher& launcher, const plan::Stage& stage, schedule::Ordering method) {
  const ir::Value node = stage.members[0];
  const int64 axis = stage.reduced[0];
  Dims others = stage.domain;
  others[axis] = 1;
  const auto index_at = [&](const Index& row, const Index& position) {
    Indices index = index::Unflatten(row, others);
    index[axis] = position;
    return index;
  };
  const auto operand = [&](Group& group, size_t number, const Index& row, const Index& position) {
    return group.NewEvaluator(stage).At({node->operands[number], index_at(row, position)});
  };

  Ordering ordering{method, Product(others), stage.domain[axis]};
  if (const std::optional<bool> descends = ir::DescendsByFirstKey(*node->regions[0])) {
    const PrimitiveType type = node->operands[0]->type();
    ordering.key_scalar = kernel::KeyScalarOf(type);
    ordering.key = [&, type, down = *descends](Group& group, const Index& row, const Index& position) {
      return kernel::UnsignedKey(operand(group, 0, row, position), type, down);
    };
  } else {
    ordering.less = [&](Group& group, const Index& row, const Index& a, const Index& b) {
      std::vector<Value> arguments;
      for (size_t i = 0; i < node->operands.size(); ++i)
        arguments.insert(arguments.end(), {operand(group, i, row, a), operand(group, i, row, b)});
      return kernel::ApplyRegion(*node->regions[0], arguments)[0];
    };
  }
  const Sorted sorted = SortPositions(launcher, ordering);

  launcher.Run([&](Group& group) {
    group.ForEachItem(stage.points(), [&](const Index& item) {
      const Index row = item / ordering.length;
      const Index source = AsIndex(group.Open(sorted.positions).Read(item), 0, ordering.length - 1);
      for (const plan::Access& write : stage.writes) {
        const MemRef& result = group.BufferOf(write.array);
        result.Write(result.OffsetOf(index_at(row, item % ordering.length)),
                     operand(group, write.array - group.plan().arrays.Of(node), row, source));
      }
    });
  });
}

}  // namespace ingot::gpu

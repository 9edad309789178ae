// Stages whose points are independent. Neighbouring threads take neighbouring points, so that their accesses coalesce.
#include "backends/gpu/runs.h"
#include "backends/gpu/schedules.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

using emit::StageEvaluator;

// Takes some elements from shared memory.
class StagedEvaluator : public StageEvaluator {
 public:
  using StageEvaluator::StageEvaluator;

  void Provide(const index::Element& element, Value value) {
    staged_.push_back({element.node, OffsetOf(element), value});
  }

 private:
  struct Staged {
    ir::Value node;
    Index offset;
    Value value;
  };

  Index OffsetOf(const index::Element& element) const { return scope().BufferOf(element.node).OffsetOf(element.index); }

  Value Read(const index::Element& element) const override {
    for (const Staged& staged : staged_) {
      if (staged.node == element.node && staged.offset == OffsetOf(element)) return staged.value;
    }
    return StageEvaluator::Read(element);
  }

  std::vector<Staged> staged_;
};

using PointBody = std::function<void(StageEvaluator&, const Indices&)>;

void VisitPoints(Group& group, const plan::Stage& stage, const Box& box, int run, const PointBody& visit) {
  const AxisGroup all = AxisGroup::Of(box, Sequence(std::ssize(box.extents)));
  group.ForEachItem(all.size() / run, [&](const Index& item) {
    RunEvaluator evaluator(group, stage, run);
    for (int k = 0; k < run; ++k) {
      Indices point = box.origin;
      all.Place(item * run + k, point);
      visit(evaluator, point);
    }
    evaluator.Flush();
  });
}

// A group reads a square along one axis into shared memory, and then works along the other.
void EmitTransposingMap(Group& group, const plan::Stage& stage, const schedule::GroupMap& map) {
  const int64 read_axis = map.read_axis;
  const int64 write_axis = plan::InnermostAxis(stage.domain);
  const int64 side = map.square;
  Dims squares = stage.domain;
  for (const int64 axis : {read_axis, write_axis}) squares[axis] = CeilDiv(squares[axis], side);
  // The spare column puts the elements of a column in different banks.
  std::vector<MemRef> staged;
  staged.reserve(map.transposed_reads.size());
  for (const size_t read : map.transposed_reads)
    staged.push_back(group.Shared(group.BufferOf(stage.reads[read].element.node).scalar, {side, side + 1}));
  const auto element_at = [&](size_t number, const Indices& point) {
    index::Element element = stage.reads[map.transposed_reads[number]].element;
    for (Index& component : element.index) component = component.Substitute(point);
    return element;
  };

  group.ForEachBatch(Product(squares), [&](const Index& batch) {
    const Indices corner = index::Unflatten(batch, squares);
    const auto sweep = [&](int64 slow, int64 fast, const std::function<void(const Indices&, const Index&)>& body) {
      group.ForEachItem(side * side, [&](const Index& item) {
        Indices point = corner;
        group.IfBelow(corner[slow] * side + item / side, stage.domain[slow], [&](const Index& row) {
          group.IfBelow(corner[fast] * side + item % side, stage.domain[fast], [&](const Index& column) {
            point[slow] = row;
            point[fast] = column;
            body(point, item);
          });
        });
      });
    };
    sweep(write_axis, read_axis, [&](const Indices& point, const Index& item) {
      for (size_t i = 0; i < staged.size(); ++i)
        staged[i].Write(staged[i].OffsetOf({item / side, item % side}), group.Load(stage, element_at(i, point)));
    });
    group.builder().Barrier();
    sweep(read_axis, write_axis, [&](const Indices& point, const Index& item) {
      StagedEvaluator evaluator(group, stage);
      for (size_t i = 0; i < staged.size(); ++i)
        evaluator.Provide(element_at(i, point), staged[i].Read(staged[i].OffsetOf({item % side, item / side})));
      evaluator.Map(point);
      evaluator.Flush();
    });
  });
}

}  // namespace

void EmitUnrolled(Group& group, const plan::Stage& stage) {
  group.ForEachItem(1, [&](const Index&) {
    StageEvaluator evaluator(group, stage);
    evaluator.Unrolled();
    evaluator.Flush();
  });
}

void EmitMap(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupMap& map) {
  if (!map.transposed_reads.empty()) return EmitTransposingMap(group, stage, map);
  VisitPoints(group, stage, box, map.run, &StageEvaluator::Map);
}

void EmitMapsOf(Group& group, const plan::Stage& stage, const MemRef& products, PrimitiveType type, int run) {
  const ir::Node& dot = *stage.anchor();
  VisitPoints(group, stage, Box::Whole(dot.dims()), run, [&](StageEvaluator& evaluator, const Indices& point) {
    const Value product = ReadInRun(products, index::RowMajorOffset(point, dot.dims()), run);
    evaluator.set_product(kernel::ConvertElement(product, type, dot.type()));
    evaluator.Map(point);
  });
}

void EmitUpdate(Group& group, const plan::Stage& stage, const schedule::GroupMap& map) {
  const ir::Value node = stage.members[0];
  const Indices corner = index::UpdatedIndex(*node, Indices(node->rank()), group.NewEvaluator(stage).reader());
  VisitPoints(group, stage, Box::Whole(stage.domain), map.run,
              [&](StageEvaluator& evaluator, const Indices& point) { evaluator.Update(point, corner); });
}

void EmitButterflies(Group& group, const plan::Stage& stage, const Box& box) {
  Box corners = box;
  corners.extents[stage.reduced[0]] = 1;
  VisitPoints(group, stage, corners, 1, &StageEvaluator::Butterfly);
}

}  // namespace ingot::gpu

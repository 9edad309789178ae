// One thread applies all the updates of an element, in their order. That takes no atomics, and gives the serial result.
#include <bit>
#include <limits>

#include "backends/emit/points.h"
#include "backends/gpu/schedules.h"
#include "backends/gpu/sorting.h"

namespace ingot::gpu {
namespace {

void InTurn(Launcher& launcher, const plan::Stage& stage, const AxisGroup& independent, const AxisGroup& colliding) {
  launcher.Run([&](Group& group) {
    group.ForEachItem(independent.size(), [&](const Index& item) {
      ForIndex(group.builder(), colliding.size(), [&](const Index& turn) {
        Indices point(stage.domain.size());
        independent.Place(item, point);
        colliding.Place(turn, point);
        ApplyUpdate(group, stage, point);
      });
    });
  });
}

// For windows that coincide or else are apart. Sorting them by where they land brings those that coincide together, and
// the threads of the first of each run go through it.
void BySorting(Launcher& launcher, const plan::Stage& stage, const AxisGroup& windows, const AxisGroup& inside,
               schedule::Ordering method) {
  const ir::Node& node = *stage.members[0];
  const Dims& dims = node.operands[0]->dims();
  const int64 nowhere = Product(dims);
  const int64 count = windows.size();
  Ordering ordering{method, 1, count, nowhere <= std::numeric_limits<int32>::max() ? Scalar::kI32 : Scalar::kI64};
  ordering.key_bits = static_cast<int>(std::bit_width(static_cast<uint64>(nowhere)));
  ordering.key = [&](Group& group, const Index&, const Index& window) {
    Indices point(stage.domain.size());
    windows.Place(window, point);
    const emit::Landing landing = LandingOf(group, stage, point);
    const Indices corner = index::WindowElement(node.Get<ir::IndexingSpec>(), std::ssize(dims), point, landing.starts);
    return Convert(Select(landing.fits, group.Emit(index::RowMajorOffset(corner, dims)), nowhere), ordering.key_scalar);
  };
  const Sorted sorted = SortPositions(launcher, ordering);

  launcher.Run([&](Group& group) {
    kernel::Builder& b = group.builder();
    const MemRef keys = group.Open(sorted.keys);
    group.ForEachItem(count * inside.size(), [&](const Index& item) {
      const Index first = item / inside.size();
      const Value key = keys.Read(first);
      b.If((key < nowhere) & (Eq(group.Emit(first), 0) | Ne(keys.Read(first - 1), key)), [&] {
        ForIndex(b, group.Emit(first), b.Int(count), count, [&](const Index& at) {
          b.BreakIf(Ne(keys.Read(at), key));
          Indices point(stage.domain.size());
          windows.Place(AsIndex(group.Open(sorted.positions).Read(at), 0, count - 1), point);
          inside.Place(item % inside.size(), point);
          ApplyUpdate(group, stage, point);
        });
      });
    });
  });
}

}  // namespace

void ApplyUpdate(Group& group, const plan::Stage& stage, const Indices& point) {
  const emit::Landing landing = LandingOf(group, stage, point);
  group.builder().If(landing.fits, [&] {
    emit::StageEvaluator evaluator(group, stage);
    evaluator.Scatter(point, landing.starts);
    evaluator.Flush();
  });
}

void EmitScatter(Launcher& launcher, const plan::Stage& stage, const schedule::GroupScatter& form) {
  form.sorting ? BySorting(launcher, stage, form.colliding, form.apart, *form.sorting)
               : InTurn(launcher, stage, form.apart, form.colliding);
}

}  // namespace ingot::gpu

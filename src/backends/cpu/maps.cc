// Stages whose points are independent, and scatter, whose windows are.
#include <utility>

#include "backends/cpu/nest.h"
#include "backends/cpu/schedules.h"

namespace ingot::cpu {
namespace {

void VisitPoints(Scope& scope, const plan::Stage& stage, const NestSpec& spec,
                 const std::function<void(PointEvaluator&, const Indices&)>& visit) {
  EmitNest(scope, spec, {[&](const Points& points) {
             PointEvaluator evaluator(scope, stage);
             for (const Point& point : points) visit(evaluator, evaluator.Enter(point));
             evaluator.Flush();
           }});
}

}  // namespace

void EmitUnrolled(Scope& scope, const plan::Stage& stage) {
  PointEvaluator evaluator(scope, stage);
  evaluator.Unrolled();
  evaluator.Flush();
}

void EmitMap(Scope& scope, const plan::Stage& stage, const Box& box) {
  VisitPoints(scope, stage, NestOf(scope, stage, box), &PointEvaluator::Map);
}

void EmitUpdate(Scope& scope, const plan::Stage& stage) {
  const ir::Value node = stage.members[0];
  const Indices corner = kernel::UpdatedIndex(*node, Indices(node->rank()), scope.NewEvaluator(stage).reader());
  VisitPoints(scope, stage, NestOf(scope, stage, Box::Whole(stage.domain)),
              [&](PointEvaluator& evaluator, const Indices& point) { evaluator.Update(point, corner); });
}

void EmitButterflies(Scope& scope, const plan::Stage& stage, const Box& box) {
  Box corners = box;
  const int64 rows = std::exchange(corners.extents[stage.reduced[0]], 1);
  NestSpec spec = NestOf(scope, stage, corners);
  spec.reduced.clear();
  spec.widening = 1;
  spec.cost *= rows;
  spec.cycles *= static_cast<double>(rows);
  for (int64 row = 1; row < rows; ++row) spec.writes.push_back(spec.writes[0]);
  VisitPoints(scope, stage, spec, &PointEvaluator::Butterfly);
}

void EmitScatter(Scope& scope, const plan::Stage& stage) {
  kernel::Builder& builder = scope.builder();
  const ir::Value node = stage.members[0];
  const auto& spec = node->Get<ir::IndexingSpec>();
  const Dims& dims = node->operands[0]->dims();
  const Dims window = kernel::ScatterWindow(spec, std::ssize(dims), stage.domain);
  const Dims outer = Complement(std::ssize(stage.domain), spec.window_dims);

  const auto update_window = [&](const Box& box, const Indices& starts) {
    NestSpec nest = NestOf(scope, stage, box);
    nest.cycles = 0;
    VisitPoints(scope, stage, nest,
                [&](PointEvaluator& evaluator, const Indices& point) { evaluator.Scatter(point, starts); });
  };

  // Updates in different batches never meet, so threads divide the longest batching dimension. Without one, every
  // thread goes through all the indices and takes those in its own rows. Either way each element's order is serial.
  int64 batch = -1;
  for (int64 d : spec.indices_batching_dims) {
    const int64 axis = outer[d < spec.index_vector_dim ? d : d - 1];
    if (stage.domain[axis] > (batch < 0 ? 1 : stage.domain[batch])) batch = axis;
  }
  constexpr int64 kMinSharedWindow = 32;
  constexpr double kCyclesPerWindow = 4;
  const bool shares_rows =
      batch < 0 && !spec.index_map.empty() && window[spec.index_map[0]] == 1 && Product(window) >= kMinSharedWindow;
  const double cycles = batch < 0 && !shares_rows
                            ? 0
                            : EstimateCycles(stage, stage.domain, scope.target()) +
                                  kCyclesPerWindow * static_cast<double>(Product(Pick(stage.domain, outer)));
  const int64 threads = scope.ThreadsFor(cycles);
  const int64 parts = batch < 0 ? threads : std::min(ItemsFor(threads), stage.domain[batch]);
  scope.ForEachItem(parts, cycles, [&](const Index& part) {
    Box box = Box::Whole(stage.domain);
    const std::function<void(size_t)> descend = [&](size_t level) {
      if (level < outer.size()) {
        const int64 axis = outer[level];
        const int64 extent = stage.domain[axis];
        const auto bound = [&](int64 end) {
          return EmitIndex(builder, axis == batch ? (part + end) * extent / parts : Index(end * extent));
        };
        return ForIndex(builder, bound(0), bound(1), extent, [&](const Index& position) {
          box.origin[axis] = position;
          box.extents[axis] = 1;
          descend(level + 1);
        });
      }
      schedule::Landing landing = LandingOf(scope, stage, box.origin);
      if (shares_rows && parts > 1) {
        const int64 rows = dims[spec.index_map[0]];
        const Index low = part * rows / parts;
        landing.fits = landing.fits & ULt(EmitIndex(builder, landing.starts[0]) - EmitIndex(builder, low),
                                          EmitIndex(builder, (part + 1) * rows / parts - low));
      }
      builder.If(landing.fits, [&] { update_window(box, landing.starts); });
    };
    descend(0);
  });
}

}  // namespace ingot::cpu

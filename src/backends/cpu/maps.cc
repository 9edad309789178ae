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
  const Dims outer_extents = Pick(stage.domain, outer);

  const auto update_window = [&](const Box& box, const Indices& starts) {
    NestSpec nest = NestOf(scope, stage, box);
    nest.cycles = 0;
    VisitPoints(scope, stage, nest,
                [&](PointEvaluator& evaluator, const Indices& point) { evaluator.Scatter(point, starts); });
  };

  // Every thread goes through all the indices and takes those in its own rows, so each element's order is the serial
  // one.
  constexpr int64 kMinSharedWindow = 32;
  const bool divisible =
      !spec.index_map.empty() && window[spec.index_map[0]] == 1 && Product(window) >= kMinSharedWindow;
  const double cycles = divisible ? EstimateCycles(stage, stage.domain, scope.target()) : 0;
  const int64 parts = scope.ThreadsFor(cycles);
  scope.ForEachItem(parts, cycles, [&](const Index& part) {
    ForIndex(builder, Product(outer_extents), [&](const Index& number) {
      Box box = Box::Whole(stage.domain);
      const Indices position = kernel::Unflatten(number, outer_extents);
      for (size_t i = 0; i < outer.size(); ++i) {
        box.origin[outer[i]] = position[i];
        box.extents[outer[i]] = 1;
      }
      schedule::Landing landing = LandingOf(scope, stage, box.origin);
      if (parts > 1) {
        const int64 rows = dims[spec.index_map[0]];
        const Index low = part * rows / parts;
        landing.fits = landing.fits & ULt(EmitIndex(builder, landing.starts[0]) - EmitIndex(builder, low),
                                          EmitIndex(builder, (part + 1) * rows / parts - low));
      }
      builder.If(landing.fits, [&] { update_window(box, landing.starts); });
    });
  });
}

}  // namespace ingot::cpu

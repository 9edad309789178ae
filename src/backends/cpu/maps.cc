// Stages whose points are independent, and scatter, whose windows are.
#include <utility>

#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"

namespace ingot::cpu {
namespace {

using PointBody = std::function<void(PointEvaluator&, const Indices&)>;

NestBody AtEachPoint(Scope& scope, const plan::Stage& stage, PointBody visit) {
  return {[&scope, &stage, visit = std::move(visit)](const Points& points) {
    PointEvaluator evaluator(scope, stage);
    for (const Point& point : points) visit(evaluator, evaluator.Enter(point));
    evaluator.Flush();
  }};
}

void VisitPoints(Scope& scope, const Assignment& job, PointBody visit) {
  EmitNest(scope, job.schedule, job.box.origin, AtEachPoint(scope, job.stage, std::move(visit)));
}

}  // namespace

void EmitUnrolled(Scope& scope, const plan::Stage& stage) {
  PointEvaluator evaluator(scope, stage);
  evaluator.Unrolled();
  evaluator.Flush();
}

void EmitMap(Scope& scope, const Assignment& job) { VisitPoints(scope, job, &PointEvaluator::Map); }

void EmitUpdate(Scope& scope, const Assignment& job) {
  const ir::Value node = job.stage.members[0];
  const Indices corner = index::UpdatedIndex(*node, Indices(node->rank()), scope.NewEvaluator(job.stage).reader());
  VisitPoints(scope, job, [&](PointEvaluator& evaluator, const Indices& point) { evaluator.Update(point, corner); });
}

void EmitButterflies(Scope& scope, const Assignment& job) { VisitPoints(scope, job, &PointEvaluator::Butterfly); }

void EmitScatter(Scope& scope, const Assignment& job) {
  kernel::Builder& builder = scope.builder();
  const plan::Stage& stage = job.stage;
  const auto& form = job.form<schedule::Scattering>();
  const ir::Value node = stage.members[0];
  const auto& spec = node->Get<ir::IndexingSpec>();
  const Dims& dims = node->operands[0]->dims();
  const Dims outer = Complement(std::ssize(stage.domain), spec.window_dims);
  const auto update_window = [&](const Indices& origin, const Indices& starts) {
    const auto update = [&](PointEvaluator& evaluator, const Indices& point) { evaluator.Scatter(point, starts); };
    EmitNest(scope, form.window, origin, AtEachPoint(scope, stage, update));
  };

  const int64 parts = job.schedule.division.items;
  scope.ForEachItem(job.schedule.division, [&](const Index& part) {
    Indices origin(stage.domain.size());
    const std::function<void(size_t)> descend = [&](size_t level) {
      if (level < outer.size()) {
        const int64 axis = outer[level];
        const int64 extent = stage.domain[axis];
        const auto bound = [&](int64 end) {
          return EmitIndex(builder, axis == form.batch_axis ? (part + end) * extent / parts : Index(end * extent));
        };
        return ForIndex(builder, bound(0), bound(1), extent, [&](const Index& position) {
          origin[axis] = position;
          descend(level + 1);
        });
      }
      emit::Landing landing = LandingOf(scope, stage, origin);
      if (form.divides_rows && parts > 1) {
        const int64 rows = dims[spec.index_map[0]];
        const Index low = part * rows / parts;
        landing.fits = landing.fits & ULt(EmitIndex(builder, landing.starts[0]) - EmitIndex(builder, low),
                                          EmitIndex(builder, (part + 1) * rows / parts - low));
      }
      builder.If(landing.fits, [&] { update_window(origin, landing.starts); });
    };
    descend(0);
  });
}

}  // namespace ingot::cpu

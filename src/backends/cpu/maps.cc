// Stages whose points are independent.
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
  EmitNest(scope, job, AtEachPoint(scope, job.stage, std::move(visit)));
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

}  // namespace ingot::cpu

// A kernel's code, stage by stage.
#include "backends/cpu/margins.h"
#include "backends/cpu/stages.h"
#include "backends/emit/steps.h"
#include "base/error.h"

namespace ingot::cpu {

void EmitStage(Scope& scope, const Assignment& job) {
  using plan::StageKind;
  const plan::Stage& stage = job.stage;
  switch (stage.kind) {
    case StageKind::kUnrolled: return EmitUnrolled(scope, stage);
    case StageKind::kMap: return EmitMap(scope, job);
    case StageKind::kUpdate: return EmitUpdate(scope, job);
    case StageKind::kReduce: return EmitReduce(scope, job);
    case StageKind::kScan: return EmitScan(scope, job);
    case StageKind::kContraction:
      if (std::holds_alternative<schedule::InnerTiling>(job.schedule.form)) return EmitInnerProducts(scope, job);
      return scope.is_inlined() ? EmitSmallContraction(scope, job) : EmitContraction(scope, job);
    case StageKind::kButterfly: return EmitButterflies(scope, job);
    case StageKind::kScatter: return EmitScatter(scope, job);
    case StageKind::kSort: return EmitSort(scope, job);
    case StageKind::kTopK: return EmitTopK(scope, job);
    case StageKind::kFactorization: return EmitFactorizations(scope, job);
    case StageKind::kStream:
    case StageKind::kControl: InternalError("a stage has no schedule for a CPU");
  }
}

void EmitKernel(Scope& scope, const schedule::KernelSchedule& schedule, const std::vector<Value>& pointers) {
  const plan::Kernel& kernel = *schedule.step->kernel;
  for (const plan::Stage& stage : kernel.stages) {
    if (stage.kind == plan::StageKind::kContraction) scope.DeclareTag(stage);
  }
  emit::EmitSteps(
      scope, kernel, pointers,
      {[&](int64 bytes) { return scope.Scratch(Scalar::kI8, {bytes}); },
       [&](int64, const std::function<void(const Index&)>& step) { scope.ForEachItem(schedule.division, step); },
       [&](const plan::Stage& stage, const Box& box) {
         const std::vector<StageSchedule>& stages = box.is_last ? schedule.last_stages : schedule.stages;
         // A box's first point has the least coordinates, unless they wrap around within it.
         plan::Margins margins = kernel.axes.empty() ? plan::Margins() : stage.idle;
         std::erase_if(margins, [&](const plan::Margin& margin) {
           return box.extents[margin.axis] > 1 && margin.stride * margin.size < stage.domain[margin.axis];
         });
         std::erase_if(margins, [&](const plan::Margin& margin) { return Contains(stage.reduced, margin.axis); });
         UnlessIdle(scope, margins, {&box.origin, 1}, [&] {
           EmitStage(scope, {stage, box, stages[&stage - kernel.stages.data()]});
         });
       }});
}

}  // namespace ingot::cpu

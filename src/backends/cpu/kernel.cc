// Chooses the schedule of each stage, and shares a pipeline's steps among the threads.
#include "backends/cpu/schedules.h"
#include "base/error.h"
#include "schedule/steps.h"

namespace ingot::cpu {

void EmitStage(Scope& scope, const plan::Stage& stage, const Box& box) {
  using plan::StageKind;
  switch (stage.kind) {
    case StageKind::kUnrolled: return EmitUnrolled(scope, stage);
    case StageKind::kMap: return EmitMap(scope, stage, box);
    case StageKind::kUpdate: return EmitUpdate(scope, stage);
    case StageKind::kReduce: return EmitReduce(scope, stage, box);
    case StageKind::kScan: return EmitScan(scope, stage, box);
    case StageKind::kContraction:
      return scope.is_inlined() ? EmitSmallContraction(scope, stage) : EmitContraction(scope, stage, box);
    case StageKind::kButterfly: return EmitButterflies(scope, stage, box);
    case StageKind::kScatter: return EmitScatter(scope, stage);
    case StageKind::kSort: return EmitSort(scope, stage);
    case StageKind::kTopK: return EmitTopK(scope, stage);
    case StageKind::kControl: InternalError("control flow in a kernel");
  }
}

void EmitKernel(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers) {
  double cycles = 0;
  for (const plan::Stage& stage : kernel.stages) {
    if (stage.kind == plan::StageKind::kContraction) scope.DeclareTag(stage);
    cycles += EstimateCycles(stage, stage.domain, scope.target());
  }
  schedule::EmitSteps(
      scope, kernel, pointers,
      {[&](int64 bytes) { return scope.Scratch(Scalar::kI8, {bytes}); },
       [&](int64 count, const std::function<void(const Index&)>& step) { scope.ForEachItem(count, cycles, step); },
       [&](const plan::Stage& stage, const Box& box) { EmitStage(scope, stage, box); }});
}

}  // namespace ingot::cpu

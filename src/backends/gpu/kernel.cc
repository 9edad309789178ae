// A pipeline's step is one group's work, with its tiles in shared memory.
#include "backends/emit/steps.h"
#include "backends/gpu/schedules.h"
#include "backends/linalg/stage.h"
#include "base/error.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

using plan::StageKind;

void EmitStage(Group& group, const plan::Stage& stage, const Box& box, const schedule::StageSchedule& chosen) {
  switch (stage.kind) {
    case StageKind::kUnrolled: return EmitUnrolled(group, stage);
    case StageKind::kMap: return EmitMap(group, stage, box, std::get<schedule::GroupMap>(chosen.form));
    case StageKind::kUpdate: return EmitUpdate(group, stage, std::get<schedule::GroupMap>(chosen.form));
    case StageKind::kReduce: return EmitReduce(group, stage, box, std::get<schedule::GroupLines>(chosen.form));
    case StageKind::kScan: return EmitScan(group, stage, box, std::get<schedule::GroupLines>(chosen.form));
    case StageKind::kContraction: return EmitContraction(group, stage, std::get<schedule::GroupTiling>(chosen.form));
    case StageKind::kButterfly: return EmitButterflies(group, stage, box);
    default: InternalError("a stage has no schedule for a GPU");
  }
}

// Threads that each have a matrix interleave their work, so that neighbours touch neighbouring addresses.
void EmitFactorizations(Launcher& launcher, const plan::Stage& stage, const schedule::Factoring& form) {
  const int64 batch = stage.points() / Product(Pick(stage.domain, stage.reduced));
  launcher.Run([&](Group& group) {
    const auto factor = [&](const Index& item) {
      const auto allocate = [&](Scalar scalar, int64 count) {
        return group.Open(launcher.Reserve(scalar, count * batch)).AddressOf(item * (form.is_group ? count : 1));
      };
      linalg::Services services{allocate, form.is_group ? 1 : batch};
      linalg::EmitFactorization(group, stage, form, Convert(group.Emit(item), Scalar::kI64), services);
    };
    form.is_group ? group.ForEachBatch(batch, factor) : group.ForEachItem(batch, factor);
  });
}

}  // namespace

void EmitStages(Group& group, const schedule::KernelSchedule& schedule, emit::Steps which) {
  const plan::Kernel& kernel = *schedule.step->kernel;
  if (kernel.stages.size() > 1) group.ClampIndices();
  const auto stage = [&](const plan::Stage& current, const Box& box) {
    const size_t number = &current - kernel.stages.data();
    if (number > 0) group.builder().Barrier();
    const int64 top = group.shared_top();
    EmitStage(group, current, box, (box.is_last ? schedule.last_stages : schedule.stages)[number]);
    group.ReleaseShared(top);
  };
  emit::EmitSteps(group, kernel, group.pointers(),
                  {[&](int64 bytes) { return group.Shared(Scalar::kI8, {bytes}); },
                   [&](int64 count, const IndexBody& step) { group.ForEachBatch(count, step); }, stage},
                  which);
}

void EmitKernel(Launcher& launcher, const schedule::KernelSchedule& schedule) {
  const plan::Kernel& kernel = *schedule.step->kernel;
  const plan::Stage& stage = kernel.stages[0];
  const auto& form = schedule.stages[0].form;
  if (const auto* tiling = std::get_if<schedule::MatrixTiling>(&form))
    return EmitMatrixProduct(launcher, stage, *tiling);
  if (const auto* tiling = std::get_if<schedule::StreamTiling>(&form)) return EmitStream(launcher, stage, *tiling);
  if (const auto* factoring = std::get_if<schedule::Factoring>(&form))
    return EmitFactorizations(launcher, stage, *factoring);
  if (const auto* scatter = std::get_if<schedule::GroupScatter>(&form)) return EmitScatter(launcher, stage, *scatter);
  if (const auto* method = std::get_if<schedule::Ordering>(&form))
    return *method == schedule::Ordering::kSelection ? EmitTopK(launcher, stage) : EmitSort(launcher, stage, *method);
  if (const auto* lines = std::get_if<schedule::GroupLines>(&form); lines != nullptr && lines->is_chained)
    return EmitChainedScan(launcher, stage, *lines);
  if (const auto* product = std::get_if<schedule::LibraryProduct>(&form)) {
    if (product->result.array >= 0) return;
    const Workspace products = launcher.Reserve(kernel::ScalarOf(product->result_type), stage.anchor()->size());
    return launcher.Run([&](Group& group) {
      MemRef unchanging = group.Open(products);
      unchanging.changes = false;
      EmitMapsOf(group, stage, unchanging, product->result_type, product->run);
    });
  }
  // A short last step is a branch with barriers in it, or else a launch of its own.
  const bool is_apart = !schedule.last_stages.empty() && !launcher.target().has_free_barriers;
  launcher.Run([&](Group& group) { EmitStages(group, schedule, is_apart ? emit::Steps::kFull : emit::Steps::kAll); });
  if (is_apart) launcher.Run([&](Group& group) { EmitStages(group, schedule, emit::Steps::kShort); });
}

}  // namespace ingot::gpu

#include "schedule/prefetch.h"

namespace ingot::schedule {
namespace {

constexpr int64 kMinCostToPrefetch = 20;

// A kernel's few arrays of this size outgrow the last cache, whose shorter waits the processor hides by itself.
int64 BytesFromMemory(const target::Hardware& hardware) { return std::max(hardware.l3_bytes / 4, hardware.l2_bytes); }

template <class Visit>
void ForEachLargeAccess(const plan::GraphPlan& graph, const plan::Stage& stage, int64 bytes, Visit visit) {
  for (const auto* accesses : {&stage.reads, &stage.writes}) {
    for (const plan::Access& access : *accesses) {
      if (ByteSize(graph.arrays.ShapeOf(access.array)) > bytes && !access.offset.DependsOnData()) visit(access);
    }
  }
}

// Neighbouring accesses, as of a stencil, share their lines.
void AddUnlessNear(std::vector<Prefetch>& prefetches, const Prefetch& added) {
  const auto is_near = [&](const Prefetch& known) {
    const Index apart = known.offset - added.offset;
    return known.array == added.array && apart.is_constant() && std::abs(apart.constant()) < target::kLineBytes;
  };
  if (std::ranges::none_of(prefetches, is_near)) prefetches.push_back(added);
}

// The axis of the vectors, if its loop is the innermost.
std::optional<int64> InnermostVectors(const Nest& nest) {
  int64 axis = std::ssize(nest.axes) - 1;
  while (axis >= 0 && nest.axes[axis].is_unrolled()) --axis;
  return axis >= 0 && nest.axes[axis].width > 1 ? std::optional(axis) : std::nullopt;
}

}  // namespace

std::vector<Prefetch> ChoosePrefetches(const Setting& setting, const Nest& nest) {
  std::vector<Prefetch> prefetches;
  const std::optional<int64> axis = InnermostVectors(nest);
  if (!axis) return prefetches;
  const LoopAxis& vectors = nest.axes[*axis];
  // A square has more streams than the processor follows, and it follows no masked load.
  const bool transposes = std::ranges::any_of(nest.axes, &LoopAxis::transposes);
  const bool is_masked = vectors.extent % vectors.width != 0 && vectors.extent < 2 * int64{vectors.width};
  // While an expensive step computes, the next ones' loads are out of the processor's sight.
  const bool is_expensive = nest.cost >= kMinCostToPrefetch && !setting.is_in_pipeline;
  if (!transposes && !is_masked && !is_expensive) return prefetches;
  const target::Hardware& hardware = setting.target.hardware;
  const int64 least = transposes || is_masked ? hardware.l2_bytes : BytesFromMemory(hardware);
  ForEachLargeAccess(setting.graph, setting.stage, least, [&](const plan::Access& access) {
    const int64 stride = access.offset.Substitute(nest.position).StrideOf(*axis).value_or(0);
    if (setting.tiles.contains(access.array) || stride == 0 || (!transposes && stride != 1)) return;
    const int64 bytes = ByteWidth(setting.graph.arrays.ShapeOf(access.array).element_type());
    const int64 ahead = transposes ? 2 * stride * vectors.width : target::kPrefetchBytes / bytes;
    AddUnlessNear(prefetches, {access.array, access.offset + ahead});
  });
  return prefetches;
}

void PrefetchAcrossStages(const plan::Step& step, const target::Hardware& hardware,
                          std::vector<StageSchedule>& stages) {
  const plan::Kernel& kernel = *step.kernel;
  const size_t costliest = std::ranges::max_element(stages, {}, &StageSchedule::cycles) - stages.begin();
  const plan::Stage& host = kernel.stages[costliest];
  const Nest* nest = std::get_if<Nest>(&stages[costliest].form);
  const std::optional<int64> axis = nest != nullptr ? InnermostVectors(*nest) : std::nullopt;
  if (!axis) return;
  const int64 along = host.tiled_axes.back();
  const int64 rows = host.domain[along] / kernel.axes.back().units * kernel.axes.back().block;
  for (size_t s = 0; s < kernel.stages.size(); ++s) {
    const plan::Stage& stage = kernel.stages[s];
    if (stage.domain != host.domain || stage.tiled_axes != host.tiled_axes) continue;
    ForEachLargeAccess(*step.graph, stage, BytesFromMemory(hardware), [&](const plan::Access& access) {
      const auto is_first = [&](const Prefetch& known) { return known.array == access.array; };
      if (kernel.tiles.contains(access.array) || access.offset.Substitute(nest->position).StrideOf(*axis) != 1 ||
          std::ranges::any_of(stages[costliest].prefetches, is_first))
        return;
      // For a stage that has already run, it is the next step's memory.
      const int64 ahead = s <= costliest ? access.offset.StrideOf(along).value_or(0) * rows : 0;
      stages[costliest].prefetches.push_back({access.array, access.offset + ahead});
    });
  }
}

}  // namespace ingot::schedule

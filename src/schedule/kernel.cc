#include "schedule/kernel.h"

#include <bit>

#include "schedule/prefetch.h"
#include "schedule/setting.h"

namespace ingot::schedule {
namespace {

using plan::StageKind;

Divider Fixed(StageSchedule schedule) {
  return [schedule = std::move(schedule)](int64) { return schedule; };
}

// A product that is written out without loops. What comes next waits for it, so its chains are kept short.
Divider AsOneTile(const Setting& setting) {
  constexpr int64 kShortestChain = 3;
  const plan::Stage& stage = setting.stage;
  const ir::Node& dot = *stage.anchor();
  Tiling tile{.sums = {AxisGroup::Of(setting.box, stage.reduced)}, .panel_columns = dot.dims().back()};
  tile.tile_rows = dot.size() / tile.panel_columns;
  tile.cut_length = tile.sums[0].size();
  tile.width = static_cast<int>(std::min<uint64>(setting.reference.vector_bytes / ByteWidth(dot.type()),
                                                 std::bit_ceil(static_cast<uint64>(tile.panel_columns))));
  const int64 vectors = tile.tile_rows * CeilDiv(tile.panel_columns, tile.width);
  tile.partials = std::max<int64>(1, std::min(CeilDiv(target::SumsInFlight(setting.reference.hardware), vectors),
                                              tile.cut_length / kShortestChain));
  const auto instructions = static_cast<double>(2 * vectors * tile.cut_length + stage.cost);
  return Fixed({std::move(tile), {}, instructions / setting.target.hardware.instructions_per_cycle});
}

Divider ChooseForStage(const Setting& setting) {
  const plan::Stage& stage = setting.stage;
  const target::Hardware& hardware = setting.target.hardware;
  if (setting.target.has_groups()) return Fixed(ChooseForGroups(setting));
  switch (stage.kind) {
    case StageKind::kUnrolled:
      return Fixed({.cycles = static_cast<double>(stage.cost) / hardware.instructions_per_cycle});
    case StageKind::kContraction: return setting.is_inlined ? AsOneTile(setting) : ChooseContraction(setting);
    case StageKind::kFactorization: return ChooseFactoring(setting);
    case StageKind::kScatter: return ChooseScattering(setting);
    case StageKind::kSort:
    case StageKind::kTopK: return ChooseOrdering(setting);
    default: return ChooseLoops(setting);
  }
}

// For the steps that start at the units `first` and have `units` of the last axis.
std::vector<StageSchedule> ChooseForSteps(const plan::Step& step, const Indices& first, int64 units,
                                          const target::Target& target, const target::Target& reference) {
  const plan::Kernel& kernel = *step.kernel;
  std::map<int, Dims> tiles;
  for (const auto& [array, tile] : kernel.tiles) {
    const Dims& dims = step.graph->arrays.ShapeOf(array).dimensions();
    tiles[array] = StepBox(kernel, dims, tile.dimensions, tile.halo, first, units).extents;
  }
  std::vector<StageSchedule> stages;
  for (const plan::Stage& stage : kernel.stages) {
    const Box box = StepBox(kernel, stage.domain, stage.tiled_axes, stage.halo, first, units);
    stages.push_back(ChooseForStage({*step.graph, stage, box, tiles, target, reference, false, true})(1));
  }
  return stages;
}

KernelSchedule ChooseForPipeline(const plan::Step& step, const target::Target& target,
                                 const target::Target& reference) {
  KernelSchedule schedule{&step};
  const plan::TiledAxis& last = step.kernel->axes.back();
  Indices first;
  int64 outer = 1;
  for (const plan::TiledAxis& axis : step.kernel->axes) {
    first.push_back(Index::Symbol(std::ssize(first), 0, axis.units / axis.block - 1) * axis.block);
    outer *= &axis == &last ? 1 : axis.units;
  }
  const auto add = [&](const std::vector<StageSchedule>& stages, int64 steps) {
    for (const StageSchedule& stage : stages) schedule.cycles += stage.cycles * static_cast<double>(outer * steps);
  };
  schedule.stages = ChooseForSteps(step, first, last.block, target, reference);
  PrefetchAcrossStages(step, target.hardware, schedule.stages);
  add(schedule.stages, last.units / last.block);
  if (const int64 rest = last.units % last.block; rest > 0) {
    first.back() = last.units - rest;
    schedule.last_stages = ChooseForSteps(step, first, rest, target, reference);
    add(schedule.last_stages, 1);
  }
  schedule.division.items = outer * CeilDiv(last.units, last.block);
  return schedule;
}

}  // namespace

Dims ThreadCounts(int64 most) {
  Dims counts;
  for (int64 count = 1; count < most; count *= 2) counts.push_back(count);
  return Joined(std::move(counts), {most});
}

KernelSchedule ChooseForGpu(const plan::Step& step, const target::Target& target, const target::Target& reference,
                            bool is_in_loop) {
  const plan::Stage& stage = step.kernel->stages[0];
  KernelSchedule schedule{&step};
  if (step.kernel->axes.empty()) {
    const StageSchedule only =
        ChooseForGroups({*step.graph, stage, Box::Whole(stage.domain), {}, target, reference, false, is_in_loop});
    schedule = {&step, {only}, {}, only.division, only.cycles};
  } else {
    schedule = ChooseForPipeline(step, target, reference);
  }
  schedule.division.threads = is_in_loop ? 1 : target.hardware.cores;
  return schedule;
}

KernelSchedule ChooseForKernel(const plan::Step& step, const std::array<target::Traffic, 2>& traffic,
                               const target::Target& target, const target::Target& reference, int64 threads) {
  if (target.has_groups()) return ChooseForGpu(step, target, reference, false);
  const bool is_pipeline = !step.kernel->axes.empty();
  KernelSchedule schedule = is_pipeline ? ChooseForPipeline(step, target, reference) : KernelSchedule{&step};
  const plan::Stage& stage = step.kernel->stages[0];
  const Divider divide =
      is_pipeline
          ? [items = schedule.division.items, cycles = schedule.cycles](
                int64 count) { return StageSchedule{.division = Divided(items, cycles, count), .cycles = cycles}; }
          : ChooseForStage({*step.graph, stage, Box::Whole(stage.domain), {}, target, reference, step.inlined});

  for (const int64 count : ThreadCounts(step.inlined ? 1 : threads)) {
    StageSchedule divided = divide(count);
    const Division division = divided.division;
    if (count > 1 && 2 * division.threads <= count) break;
    const double seconds = Seconds(target.hardware, {divided.cycles, traffic}, division.threads, division.tasks());
    if (!schedule.threads.Offer({"{}", {division.threads}, seconds * target.hardware.gigahertz * 1e9})) continue;
    schedule.division = division;
    schedule.cycles = divided.cycles;
    if (!is_pipeline) schedule.stages = {std::move(divided)};
  }
  return schedule;
}

Dims BytesTouched(const plan::Kernel& kernel, const plan::ArrayTable& arrays) {
  std::map<int, int64> touched;
  for (const plan::Stage& stage : kernel.stages) {
    for (const auto* accesses : {&stage.reads, &stage.writes}) {
      for (const plan::Access& access : *accesses) {
        int64 points = 1;
        for (int64 axis = 0; axis < std::ssize(stage.domain); ++axis)
          points *= stage.kind == StageKind::kUnrolled || stage.kind == StageKind::kStream || access.offset.Uses(axis)
                        ? stage.domain[axis]
                        : 1;
        if (stage.kind == StageKind::kFactorization) points = ElementCount(arrays.ShapeOf(access.array));
        int64& count = touched[access.array];
        count += std::min(points, ElementCount(arrays.ShapeOf(access.array)) - count);
      }
    }
  }
  Dims bytes;
  for (const int array : kernel.arrays)
    bytes.push_back(touched[array] * ByteWidth(arrays.ShapeOf(array).element_type()));
  return bytes;
}

}  // namespace ingot::schedule

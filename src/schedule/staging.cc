#include <bit>
#include <numeric>

#include "schedule/groups.h"

namespace ingot::schedule {

int64 Staging::PitchFor(int64 element_bytes) const {
  const int64 chunks = CeilDiv(block[inner] * element_bytes, kAccessBytes);
  return (std::has_single_bit(static_cast<uint64>(chunks)) ? chunks : chunks | 1) * kAccessBytes;
}

Staging ChooseStaging(const index::Element& element, std::array<AxisGroup, 2> sides,
                      const std::function<bool(ir::Value)>& is_in_memory, const target::Target& target) {
  const index::Element source =
      index::SourceOf(element, [&](ir::Value node) { return !is_in_memory(node) && !node->operands.empty(); });
  const Index offset = index::RowMajorOffset(source.index, source.node->dims());
  const auto is_contiguous = [&](const AxisGroup& side) {
    return !side.axes.empty() && offset.StrideOf(side.axes.back()) == 1;
  };
  Staging staging{std::move(sides)};
  staging.inner = is_contiguous(staging.sides[0]) && !is_contiguous(staging.sides[1]) ? 0 : 1;
  const AxisGroup& inner = staging.sides[staging.inner];
  if (!is_contiguous(inner)) return staging;
  const int64 bytes = ByteWidth(element.node->type());
  const int64 axis = inner.axes.back();
  int64 run = std::gcd(kAccessBytes / bytes, inner.extents.back());
  staging.run = static_cast<int>(run);

  const std::optional<index::Input> copied = index::CopiedFrom(element, is_in_memory, index::OpaqueIndex);
  if (!target.has_tensor_cores || !copied || ByteSize(copied->element.node->shape) < kAlignedBytes ||
      std::ranges::any_of(copied->tests, [&](const Index& test) { return test.Uses(axis); }))
    return staging;
  const Index start = offset - Index::Symbol(axis, 0, inner.extents.back() - 1);
  run = std::gcd(run, start.constant());
  for (const Index::Term& term : start.terms()) run = std::gcd(run, term.scale);
  staging.is_copied = run * bytes >= 4;
  if (staging.is_copied) staging.run = static_cast<int>(run);
  return staging;
}

void StagingCost::Add(const Staging& staging, int64 element_bytes, int64 threads) {
  const int64 runs = CeilDiv(staging.block[0] * staging.block[1] / staging.run, threads);
  instructions += static_cast<double>(runs * (staging.is_copied ? 4 : 6 + 2 * staging.run));
  registers += runs * (staging.is_copied ? 2 : 2 + CeilDiv(staging.run * element_bytes, 4));
}

double GroupLoad::Cycles(const target::Hardware& hardware) const {
  const int64 shared =
      std::min(hardware.l1_bytes * 7 / 8 / std::max<int64>(shared_bytes, 1), target::kThreadsPerCore / threads);
  const int64 each = CeilDiv(groups, hardware.cores);
  const int64 at_once = std::clamp<int64>(std::min(shared, target::kRegistersPerCore / (threads * registers)), 1, each);
  // A scheduler needs two warps to be busy, and a group that waits at a barrier leaves the units to the others.
  constexpr double kBusyThreads = 8 * target::kWarpSize;
  const auto count = static_cast<double>(at_once);
  const double filled = std::min(1.0, 0.25 + 0.75 * count * static_cast<double>(threads) / kBusyThreads);
  const double step = std::max(count * step_cycles / filled + target::kBarrierCycles / count, step_latency);
  return static_cast<double>(each) / count *
         (steps * step + 2 * target::kMemoryLatency + count * closing_cycles / filled);
}

}  // namespace ingot::schedule

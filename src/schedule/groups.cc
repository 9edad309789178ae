// How a GPU's groups of threads share a stage.
#include "schedule/groups.h"

#include <bit>
#include <numeric>

#include "ir/combiner.h"

namespace ingot::schedule {
namespace {

using plan::StageKind;

int64 PowerOfTwoAbove(int64 n) { return static_cast<int64>(std::bit_ceil(static_cast<uint64>(std::max<int64>(n, 1)))); }

GroupMap FindTransposition(const Setting& setting) {
  constexpr int64 kMinSide = target::kWarpSize / 2;
  const plan::Stage& stage = setting.stage;
  const int64 write_axis = plan::InnermostAxis(stage.domain);
  GroupMap map{.square = target::kWarpSize};
  if (setting.is_in_pipeline || stage.domain[write_axis] < kMinSide) return map;
  int64 room = setting.target.shared_bytes / 2;
  for (size_t number = 0; number < stage.reads.size(); ++number) {
    const plan::Access& read = stage.reads[number];
    if (std::abs(read.offset.StrideOf(write_axis).value_or(0)) < kMinSide || read.offset.DependsOnData()) continue;
    for (int64 axis = 0; axis < write_axis; ++axis) {
      const bool agrees = map.read_axis < 0 || map.read_axis == axis;
      if (!agrees || read.offset.StrideOf(axis) != 1 || stage.domain[axis] < kMinSide) continue;
      room -= map.square * (map.square + 1) * ByteWidth(read.element.node->type());
      if (room < 0) return map;
      map.read_axis = axis;
      map.transposed_reads.push_back(number);
    }
  }
  return map;
}

// Runs suit a stage that still has work for every thread.
GroupMap ChooseRuns(const Setting& setting) {
  constexpr int64 kMinThreads = 1 << 12;
  const int64 points = Product(setting.box.extents);
  const int64 most = points / (setting.is_in_pipeline ? setting.target.group_size / 2 : kMinThreads);
  int run = RunFor(setting.graph, setting.stage, points);
  while (run > 1 && run > most) run /= 2;
  return {run};
}

// The lanes fix the order of a sum, so they depend on shapes alone.
GroupLines ChooseLines(const Setting& setting) {
  constexpr int64 kReducedPerThread = 16;
  constexpr int64 kLinesToFillDevice = 1 << 16;
  constexpr int64 kMinLinesForRuns = 1 << 10;
  constexpr int64 kSectorBytes = 32;
  constexpr int64 kMostHeldValues = 32;
  constexpr int64 kLongestUnchainedRow = 8192;
  const plan::Stage& stage = setting.stage;
  const Dims& extents = setting.box.extents;
  const int64 fields = plan::FieldsOf(stage) > 1 ? extents.back() : 1;
  int64 votes = 0;  // an array has one for each of its bytes
  int64 narrowest = 8;
  for (const plan::Access& read : stage.reads) {
    const Index offset = setting.OffsetOf(read);
    const Shape& shape = setting.graph.arrays.ShapeOf(read.array);
    narrowest = std::min(narrowest, ByteWidth(shape.element_type()));
    const int64 record = fields > 1 && offset.Uses(std::ssize(extents) - 1) ? fields : 1;
    for (int64 axis = 0; axis < std::ssize(extents); ++axis) {
      if (extents[axis] > 1 && std::abs(offset.StrideOf(axis).value_or(0)) == record)
        votes += Contains(stage.reduced, axis) ? ByteSize(shape) : -ByteSize(shape);
    }
  }
  GroupLines lines{.are_rows = votes >= 0, .lines = static_cast<int>(fields)};
  const int64 group = setting.target.group_size;
  const int64 length = Product(Pick(extents, stage.reduced));
  const Dims kept = Pick(extents, Complement(std::ssize(extents), stage.reduced));
  const bool scans = stage.kind == StageKind::kScan;
  if (!scans && fields == 1 && !lines.are_rows && !kept.empty() && Product(kept) >= kMinLinesForRuns)
    lines.lines = RunFor(setting.graph, stage, kept.back());
  // Each line keeps its sums in registers, and whatever it reads that does not change along it.
  const auto is_fixed = [&](const plan::Access& read) {
    return std::ranges::none_of(stage.reduced, [&](int64 axis) { return read.offset.Uses(axis); });
  };
  const int64 held = std::ssize(stage.writes) + std::ranges::count_if(stage.reads, is_fixed);
  while (fields == 1 && lines.lines > 1 && lines.lines * held > kMostHeldValues) lines.lines /= 2;
  for (const ir::Value member : stage.members) {
    const bool combines = member->op == ir::Op::kReduce || member->op == ir::Op::kScan;
    if (combines && (member->operands.size() != 2 || !ir::ReorderableOp(*member->regions[0]))) return lines;
  }
  const bool is_last = scans && Product(std::span(extents).subspan(stage.reduced[0] + 1)) == 1;
  lines.is_chained = is_last && length > kLongestUnchainedRow && setting.target.shares_flags;
  lines.in_tiles = lines.is_chained || (scans && lines.are_rows && setting.target.has_warps && length > 1);
  if (lines.is_chained) return {true, group, kReducedPerThread, 1, true, true};
  if (lines.are_rows && fields == 1 && !stage.reduced.empty() && (lines.in_tiles || !scans))
    lines.run = RunFor(setting.graph, stage, extents[stage.reduced.back()]);

  const int64 count = Product(kept) / lines.lines;
  // Columns get the lanes that fill the device, for as long as neighbouring threads still read whole sectors.
  const int64 most_for_columns = group / CeilDiv(kSectorBytes, lines.lines * narrowest);
  const int64 wanted =
      std::min(CeilDiv(length, kReducedPerThread),
               lines.are_rows ? group : std::min(kLinesToFillDevice / std::max<int64>(count, 1), most_for_columns));
  // Neighbouring threads should read whole sectors of a row.
  const int64 for_sectors = lines.are_rows ? 8 : 1;
  const int64 otherwise_idle = group / PowerOfTwoAbove(count);
  const int64 for_short_chains = CeilDiv(length, ir::kLongestChain);
  lines.lanes = std::min({PowerOfTwoAbove(std::max({wanted, for_sectors, otherwise_idle, for_short_chains})),
                          PowerOfTwoAbove(length / std::max(lines.run, 2)), group});
  return lines;
}

// Each pass goes through all keys and positions. Gives the cycles too.
std::pair<Ordering, double> ChooseSorting(const target::Target& target, int64 rows, int64 length, int64 key_bytes,
                                          Decision& decision) {
  constexpr int64 kRadixTile = 4096;
  constexpr double kExchangeInstructions = 15;
  constexpr double kRankingInstructions = 70;
  const target::Hardware& h = target.hardware;
  const auto passes = [&](double count, double launches, int64 padded, double instructions) {
    const auto bytes = static_cast<double>(2 * rows * length * (key_bytes + 4));
    const target::Work work{GroupCycles(target, rows * padded, instructions), {{{count * bytes, bytes}}}};
    return (Seconds(h, work, h.cores, h.cores) + launches * h.launch_seconds) * h.gigahertz * 1e9 *
           static_cast<double>(h.cores);
  };
  const double levels = std::bit_width(static_cast<uint64>(std::max<int64>(length, 2) - 1));
  const double far = std::max(levels - std::bit_width(static_cast<uint64>(target.group_size)) - 1, 0.0);
  const double launches = 1 + far * (far + 3) / 2;
  decision.Offer(
      {"network", {}, passes(launches, launches, length, kExchangeInstructions * levels * (levels + 1) / 2)});
  const auto digits = static_cast<double>(key_bytes);
  const bool is_radix =
      target.has_warps && key_bytes > 0 && rows * length <= std::numeric_limits<int32>::max() &&
      decision.Offer(
          {"radix", {}, passes(1.5 * digits, 3 * digits, RoundUp(length, kRadixTile), kRankingInstructions * digits)});
  return {is_radix ? Ordering::kRadix : Ordering::kNetwork, decision.candidates[0].cycles};
}

StageSchedule ChooseScatter(const Setting& setting, StageSchedule schedule) {
  const plan::Stage& stage = setting.stage;
  const ir::Node& node = *stage.members[0];
  const auto& spec = node.Get<ir::IndexingSpec>();
  const int64 rank = node.operands[0]->rank();
  const Dims outer = Complement(std::ssize(stage.domain), spec.window_dims);
  // Points cannot collide if they differ along an axis that decides, alone, a dimension of where they land.
  const Indices landed = index::WindowElement(spec, rank, index::AxisSymbols(stage.domain), {});
  const Indices unindexed = Pick(landed, Complement(rank, spec.index_map));
  std::array<Dims, 2> axes;
  for (const int64 axis : Joined(outer, spec.window_dims))
    axes[std::ranges::any_of(unindexed, [&](const Index& index) { return index.Uses(axis); }) ? 0 : 1].push_back(axis);
  const GroupScatter in_turn{AxisGroup::Of(setting.box, axes[0]), AxisGroup::Of(setting.box, axes[1])};
  const target::Target& target = setting.reference;
  schedule.form = in_turn;
  schedule.division.items = CeilDiv(in_turn.apart.size(), target.group_size);
  // Windows that overlap without coinciding cannot be sorted apart.
  if (Product(Pick(index::ScatterWindow(spec, rank, stage.domain), spec.index_map)) > 1 || stage.points() == 0)
    return schedule;

  Decision method{"method"};
  GroupScatter sorted{AxisGroup::Of(setting.box, spec.window_dims), AxisGroup::Of(setting.box, outer)};
  const auto [sorting, cycles] = ChooseSorting(target, 1, sorted.colliding.size(), 4, method);
  sorted.sorting = sorting;
  const auto cores = static_cast<double>(target.hardware.cores);
  const double launching = 2 * target.hardware.launch_seconds * target.hardware.gigahertz * 1e9 * cores;
  // Each update waits for the one before it.
  const double waiting = static_cast<double>(in_turn.colliding.size()) * target::kMemoryLatency * cores;
  if (!method.Offer({"in turn", {}, waiting - launching}))
    schedule = {sorted, {CeilDiv(stage.points(), target.group_size)}, schedule.cycles + cycles};
  schedule.decisions = {method};
  return schedule;
}

}  // namespace

double GroupCycles(const target::Target& target, int64 threads, double instructions) {
  return static_cast<double>(threads) / target::kWarpSize * instructions / target.hardware.instructions_per_cycle;
}

int RunFor(const plan::GraphPlan& graph, const plan::Stage& stage, int64 contiguous) {
  constexpr int64 kMostInstructions = 1200;
  int64 narrowest = 8;
  for (const auto* accesses : {&stage.reads, &stage.writes}) {
    for (const plan::Access& access : *accesses) {
      const Shape& shape = graph.arrays.ShapeOf(access.array);
      if (ElementCount(shape) >= contiguous) narrowest = std::min(narrowest, ByteWidth(shape.element_type()));
    }
  }
  int64 run = std::gcd(kAccessBytes / narrowest, contiguous);
  while (run > 1 && run * stage.cost > kMostInstructions) run /= 2;
  return static_cast<int>(run);
}

StageSchedule ChooseForGroups(const Setting& setting) {
  const plan::Stage& stage = setting.stage;
  const target::Target& target = setting.reference;
  const int64 points = Product(setting.box.extents);
  StageSchedule schedule{.cycles = GroupCycles(target, points, static_cast<double>(stage.cost + 2))};
  int64 threads = points;
  switch (stage.kind) {
    case StageKind::kMap:
    case StageKind::kUpdate: {
      GroupMap map = stage.kind == StageKind::kMap ? FindTransposition(setting) : GroupMap();
      if (map.transposed_reads.empty()) map = ChooseRuns(setting);
      threads /= map.run;
      schedule.form = std::move(map);
      break;
    }
    case StageKind::kReduce:
    case StageKind::kScan: {
      const GroupLines lines = ChooseLines(setting);
      const int64 count = Product(Pick(setting.box.extents, Complement(std::ssize(stage.domain), stage.reduced)));
      threads = lines.is_chained ? points / lines.run : count / lines.lines * lines.lanes;
      schedule.form = lines;
      break;
    }
    case StageKind::kContraction: return ChooseGroupProduct(setting);
    case StageKind::kStream: return ChooseStream(setting);
    case StageKind::kFactorization: return ChooseFactoring(setting)(1);
    case StageKind::kScatter: return ChooseScatter(setting, schedule);
    case StageKind::kSort: {
      const ir::Node& node = *stage.members[0];
      const int64 length = stage.domain[stage.reduced[0]];
      const int64 key_bytes = ir::DescendsByFirstKey(*node.regions[0]) ? ByteWidth(node.operands[0]->type()) : 0;
      std::tie(schedule.form, schedule.cycles) =
          ChooseSorting(target, points / std::max<int64>(length, 1), length, key_bytes,
                        schedule.decisions.emplace_back(Decision{"method"}));
      break;
    }
    case StageKind::kTopK:
      // A pass for each byte of the keys, and one to gather.
      schedule.cycles *= 3 * static_cast<double>(ByteWidth(stage.members[0]->operands[0]->type()) + 1);
      threads = points / stage.domain.back() * target.group_size;
      schedule.form = Ordering::kSelection;
      break;
    default: break;
  }
  schedule.division.items = std::max<int64>(CeilDiv(threads, target.group_size), 1);
  return schedule;
}

}  // namespace ingot::schedule

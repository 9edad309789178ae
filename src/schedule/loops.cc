// The schedules of all stages but contractions, and what they cost.
#include <bit>
#include <cmath>

#include "ir/combiner.h"
#include "schedule/prefetch.h"
#include "schedule/setting.h"

namespace ingot::schedule {
namespace {

using plan::StageKind;

double PointsIn(const Dims& extents) { return static_cast<double>(Product(extents)); }

// Scales a choice of vectors from instructions for each point to cycles for the box, and gives those of the best.
double CyclesOf(NestChoice& choice, double points, const target::Hardware& hardware) {
  for (Candidate& candidate : choice.vector_axis.candidates)
    candidate.cycles *= points / hardware.instructions_per_cycle;
  // Each accumulator waits for its last sum.
  double in_flight = 1;
  bool has_chains = false;
  for (const LoopAxis& axis : choice.nest.axes) {
    has_chains = has_chains || axis.reduced;
    if (!axis.reduced || axis.width > 1) in_flight *= static_cast<double>(axis.width * axis.unroll);
  }
  // The processor overlaps short chains with those after them.
  constexpr double kOverlap = 2;
  return std::max(choice.vector_axis.candidates[0].cycles,
                  has_chains ? points / in_flight * target::kArithmeticLatency / kOverlap : 0);
}

bool IsReorderable(const plan::Stage& stage) {
  return std::ranges::all_of(stage.members, [](ir::Value node) {
    return (node->op != ir::Op::kReduce && node->op != ir::Op::kScan) ||
           (node->operands.size() == 2 && ir::ReorderableOp(*node->regions[0]));
  });
}

}  // namespace

NestSpec NestOf(const Setting& setting, const Box& box) {
  const plan::Stage& stage = setting.stage;
  NestSpec spec{box.extents, stage.reduced};
  const Indices symbols = index::AxisSymbols(box.extents);
  for (const plan::Access& read : stage.reads) spec.reads.push_back(setting.OffsetOf(read).Substitute(symbols));
  for (const plan::Access& write : stage.writes) spec.writes.push_back(setting.OffsetOf(write).Substitute(symbols));
  // A test's borders cannot be known along an axis whose origin moves.
  Indices positions = symbols;
  for (size_t d = 0; d < symbols.size(); ++d) {
    positions[d] = box.origin[d].is_constant() ? symbols[d] + box.origin[d]
                                               : Index::Opaque(-1, symbols[d], 0, stage.domain[d] - 1);
  }
  for (const Index& test : stage.tests) spec.tests.push_back(test.Substitute(positions));
  for (const Index& position : stage.positions) spec.reads.push_back(position.Substitute(symbols));
  spec.reorderable = IsReorderable(stage);
  spec.scans = stage.kind == StageKind::kScan;
  spec.is_straight = setting.is_inlined;
  spec.cost = std::max<int64>(stage.cost, 1);
  spec.width = VectorWidth(stage, setting.reference);
  spec.widening = Widening(stage, setting.reference);
  return spec;
}

Divider ChooseLoops(const Setting& setting) {
  const plan::Stage& stage = setting.stage;
  // A butterfly does all its rows at each point of the other axes.
  Box box = setting.box;
  const int64 rows = stage.kind == StageKind::kButterfly ? std::exchange(box.extents[stage.reduced[0]], 1) : 0;
  NestSpec spec = NestOf(setting, box);
  if (rows > 0) {
    spec.reduced.clear();
    spec.widening = 1;
    spec.cost *= rows;
    for (int64 row = 1; row < rows; ++row) spec.writes.push_back(spec.writes[0]);
  }
  NestChoice choice = ChooseNest(spec);
  const double cycles = CyclesOf(choice, PointsIn(box.extents), setting.target.hardware);
  std::vector<Prefetch> prefetches = rows > 0 ? std::vector<Prefetch>() : ChoosePrefetches(setting, choice.nest);
  return [choice = std::move(choice), cycles, prefetches = std::move(prefetches)](int64 threads) -> StageSchedule {
    Nest nest = choice.nest;
    int64 items = 1;
    for (LoopAxis& axis : nest.axes) {
      axis.parts = axis.reduced ? 1 : std::min(axis.steps(), CeilDiv(ItemsFor(threads), items));
      items *= axis.parts;
    }
    return {std::move(nest), Divided(items, cycles, threads), cycles, {choice.vector_axis}, prefetches};
  };
}

Divider ChooseScattering(const Setting& setting) {
  constexpr int64 kMinSharedWindow = 32;
  constexpr uint64 kLeastMaskedWindow = 8;
  constexpr int64 kChunk = 128;
  constexpr double kCyclesPerWindow = 4;
  const plan::Stage& stage = setting.stage;
  const ir::Node& node = *stage.members[0];
  const auto& spec = node.Get<ir::IndexingSpec>();
  const Dims outer = Complement(std::ssize(stage.domain), spec.window_dims);
  Box box = setting.box;
  for (const int64 axis : outer) {
    box.origin[axis] = Index::Symbol(axis, 0, stage.domain[axis] - 1);
    box.extents[axis] = 1;
  }
  NestSpec window_spec = NestOf(setting, box);
  // A load cannot take its value from a masked store that is still under way, and the next window is often the same.
  if (const auto size = static_cast<uint64>(Product(box.extents));
      size < kLeastMaskedWindow && !std::has_single_bit(size))
    window_spec.width = window_spec.widening = 1;
  NestChoice choice = ChooseNest(window_spec);
  const double cycles = CyclesOf(choice, PointsIn(stage.domain), setting.target.hardware);
  const double search_cycles = kCyclesPerWindow * PointsIn(Pick(stage.domain, outer));

  Scattering form{std::move(choice.nest)};
  int64 batches = 1;
  for (const int64 d : spec.indices_batching_dims) {
    const int64 axis = outer[d < spec.index_vector_dim ? d : d - 1];
    if (stage.domain[axis] > batches) std::tie(form.batch_axis, batches) = std::pair(axis, stage.domain[axis]);
  }
  const Dims window = index::ScatterWindow(spec, node.operands[0]->rank(), stage.domain);
  const bool has_rows = batches == 1 && !spec.index_map.empty() && window[spec.index_map[0]] == 1;
  const auto innermost = std::find_if(outer.rbegin(), outer.rend(), [&](int64 axis) { return stage.domain[axis] > 1; });
  if (Product(window) <= plan::kWidestScalarWindow && innermost != outer.rend() && *innermost != form.batch_axis &&
      stage.domain[*innermost] >= kChunk / 2 && node.operands[0]->size() <= std::numeric_limits<int32>::max()) {
    form.chunk = kChunk;
    form.long_axis = *innermost;
    form.width = setting.target.vector_bytes / 4;
  }
  form.divides_rows =
      has_rows && (form.chunk > 0 ? stage.domain[*innermost] >= 16 * kChunk : Product(window) >= kMinSharedWindow);
  const double total_alone = search_cycles + (form.chunk > 0 ? PointsIn(stage.domain) + cycles / form.width : cycles);
  return [=](int64 threads) -> StageSchedule {
    const int64 items = form.divides_rows ? threads : std::min(ItemsFor(threads), batches);
    // Chunks are passed over only if the indices are nearly in order, so half of the gain is expected.
    const double repeated = !form.divides_rows ? 0 : form.chunk > 0 ? total_alone / 2 : search_cycles;
    const double total = total_alone + repeated * static_cast<double>(threads - 1);
    return {form, Divided(items, total, threads), total};
  };
}

Divider ChooseOrdering(const Setting& setting) {
  const plan::Stage& stage = setting.stage;
  const ir::Node& node = *stage.members[0];
  const int64 length = stage.domain[stage.reduced[0]];
  const auto n = static_cast<double>(length);
  const double lanes = setting.reference.vector_bytes / 4.0;
  const double levels = std::bit_width(static_cast<uint64>(length));

  Decision method{"method"};
  Ordering chosen = Ordering::kMerge;
  const auto offer = [&](Ordering ordering, const char* text, double cycles_per_element) {
    if (method.Offer({text, {}, cycles_per_element * PointsIn(stage.domain)})) chosen = ordering;
  };
  // A comparison that decides a branch is mispredicted half of the time.
  constexpr double kCyclesPerComparison = 8;
  constexpr double kRadixCycles = 24;
  if (stage.kind == StageKind::kTopK) {
    const auto k = static_cast<double>(node.Get<int64>());
    const double replacements = k * (1 + std::log(n / std::max(k, 1.0)));
    offer(Ordering::kHeap, "heap", 4 / lanes + replacements * kCyclesPerComparison * std::log2(2 * k + 2) / n);
  } else if (ir::DescendsByFirstKey(*node.regions[0])) {
    offer(Ordering::kRank, "ranks", n / lanes);
    offer(Ordering::kRadix, "radix", kRadixCycles);
  } else {
    offer(Ordering::kMerge, "merge", kCyclesPerComparison * levels);
  }
  const double cycles = method.candidates[0].cycles;
  Dims rows = stage.domain;
  rows[stage.reduced[0]] = 1;
  return [=](int64 threads) -> StageSchedule {
    return {chosen, Divided(Product(rows), cycles, threads), cycles, {method}};
  };
}

}  // namespace ingot::schedule

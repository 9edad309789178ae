// A contraction on a GPU: by plain arithmetic, by matrix instructions, or by the device's library.
#include <bit>
#include <numeric>
#include <unordered_set>

#include "schedule/groups.h"

namespace ingot::schedule {
namespace {

using ir::Op;

// A contraction's axes, by what they are to its operands.
struct Problem {
  explicit Problem(const Setting& given) : setting(given), stage(given.stage), dot(*stage.anchor()) {
    for (int side = 0; side < 2; ++side) {
      operands[side] = index::DotOperand(dot, side, index::AxisSymbols(stage.domain));
      const index::Element source = index::SourceOf(
          operands[side], [&](ir::Value node) { return !is_in_memory(node) && !node->operands.empty(); });
      offsets[side] = index::RowMajorOffset(source.index, source.node->dims());
    }
    std::array<Dims, 3> axes;
    for (int64 axis = 0; axis < dot.rank(); ++axis) {
      const auto uses = [&](int side) {
        return std::ranges::any_of(operands[side].index, [&](const Index& index) { return index.Uses(axis); });
      };
      axes[!uses(1) ? 0 : uses(0) ? 2 : 1].push_back(axis);
    }
    sides = {AxisGroup::Of(setting.box, axes[0]), AxisGroup::Of(setting.box, axes[1])};
    batch = AxisGroup::Of(setting.box, axes[2]);
    Dims order = stage.reduced;
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64 axis) { return std::abs(offsets[0].StrideOf(axis).value_or(1)); });
    summed = AxisGroup::Of(setting.box, order);
    last = Contains(axes[0], dot.rank() - 1) ? 0 : 1;
  }

  PrimitiveType type() const { return dot.operands[0]->type(); }
  bool allows_tf32() const { return dot.Get<ir::DotSpec>().allows_tf32; }

  const Setting& setting;
  const plan::Stage& stage;
  const ir::Node& dot;
  const std::function<bool(ir::Value)> is_in_memory = [this](ir::Value node) {
    return setting.graph.IsLoaded(node, stage);
  };
  std::array<index::Element, 2> operands;
  std::array<Index, 2> offsets;  // in the arrays that they come from
  std::array<AxisGroup, 2> sides;
  AxisGroup batch;
  AxisGroup summed;
  int last;  // the side that has the result's last axis
};

GroupTiling PlainAxes(const Problem& p) {
  // A longer sum is cut into blocks, so that its error does not grow with it.
  constexpr int64 kLongestSum = 4096;
  constexpr int64 kBlockLength = 512;
  GroupTiling tiling{{}, p.batch, p.summed};
  for (int side = 0; side < 2; ++side)
    tiling.sides[side] = {p.sides[side], !p.summed.axes.empty() &&
                                             std::abs(p.offsets[side].StrideOf(p.summed.axes.back()).value_or(0)) == 1};
  tiling.block_length = p.summed.size() > kLongestSum ? kBlockLength : 0;
  return tiling;
}

// A larger tile shares more of its loads, but may be mostly empty, or leave multiprocessors idle.
StageSchedule ChoosePlainTiles(const Setting& setting, GroupTiling tiling) {
  // With fewer rows or columns than this, or so small a matrix, too little is shared to repay the staging.
  constexpr int64 kMinSide = 4;
  constexpr int64 kMinElements = 256;
  constexpr double kStagingInstructions = 8;  // for an element: its address, its load and its store
  auto& [rows, columns] = tiling.sides;
  const int64 length = tiling.summed.size();
  if (std::min({rows.axes.size(), columns.axes.size(), length}) < kMinSide ||
      rows.axes.size() * columns.axes.size() < kMinElements)
    return {tiling,
            {CeilDiv(setting.stage.anchor()->size(), setting.reference.group_size)},
            GroupCycles(setting.reference, setting.stage.points(), kStagingInstructions)};

  const int64 group = setting.reference.group_size;
  const int64 cores = setting.reference.hardware.cores;
  const int64 bytes = ByteWidth(setting.stage.anchor()->type());
  rows.threads = int64{1} << (std::countr_zero(static_cast<uint64>(group)) / 2);
  columns.threads = group / rows.threads;
  // What the registers hold. A sum in blocks takes two.
  const int64 most = bytes <= 4 && tiling.block_length == 0 ? 8 : 4;
  StageSchedule best;
  Decision decision{"tile"};
  for (rows.per_thread = most; rows.per_thread > 0; rows.per_thread /= 2) {
    for (columns.per_thread = most; columns.per_thread > 0; columns.per_thread /= 2) {
      const int64 sums = rows.per_thread * columns.per_thread;
      tiling.depth = sums > 16 || length <= 8 ? 8 : 16;
      auto instructions = static_cast<double>(sums);
      for (GroupTiling::Side& side : tiling.sides) {
        side.run = std::min({side.per_thread, int64{4}, kAccessBytes / bytes});
        instructions += static_cast<double>(CeilDiv(side.per_thread, side.run)) +
                        kStagingInstructions * static_cast<double>(side.tile()) / static_cast<double>(group);
      }
      const int64 groups = tiling.batch.size() * rows.tiles() * columns.tiles();
      const double each = GroupCycles(setting.reference, group, instructions * static_cast<double>(length));
      if (decision.Offer(
              {"{} by {}", {rows.tile(), columns.tile()}, each * static_cast<double>(CeilDiv(groups, cores))}))
        best = {tiling, {groups}, each * static_cast<double>(groups)};
    }
  }
  best.decisions = {decision};
  return best;
}

// Null if its registers or its shared memory would overflow.
std::optional<GroupLoad> LoadOf(const Problem& p, const MatrixTiling& t) {
  const target::Target& target = p.setting.reference;
  const int64 bytes = ByteWidth(p.type());
  const auto& [a, b] = t.sides;
  const int64 warps = a.warps * b.warps;
  const int64 threads = warps * target::kWarpSize;
  const int64 depth = a.staging.block[1];
  StagingCost staging;
  for (const MatrixTiling::Side& side : t.sides) staging.Add(side.staging, bytes, threads);
  // The accumulators, two steps' fragments, and the addresses.
  const int64 registers =
      a.per_warp * b.per_warp / target::kWarpSize + (a.per_warp + b.per_warp) / 2 + staging.registers + 24;
  const int64 shared = t.slots * (a.staging.BytesFor(bytes) + b.staging.BytesFor(bytes));
  if (registers > target::kRegistersPerThread || shared > target.most_shared_bytes) return std::nullopt;

  const auto staged = static_cast<double>((a.tile() + b.tile()) * depth * bytes);
  const auto flops = static_cast<double>(2 * a.tile() * b.tile() * depth);
  const auto fragments = static_cast<double>(warps * (a.per_warp + b.per_warp) * depth * bytes);
  // About half of what a group needs, its neighbours have just brought near.
  const double step =
      std::max({flops / target::FlopsPerCycle(target, p.type(), p.allows_tf32()),
                (staged + fragments) / target::kSharedBytesPerCycle, staged / target.hardware.l3_bytes_per_cycle / 2}) +
      GroupCycles(target, threads, staging.instructions) / 2;
  const bool is_ahead = a.staging.is_copied && b.staging.is_copied;
  return GroupLoad{p.batch.size() * a.tiles() * b.tiles(),
                   threads,
                   registers,
                   shared,
                   static_cast<double>(CeilDiv(p.summed.size(), depth)),
                   step,
                   target::kMemoryLatency / static_cast<double>(is_ahead ? t.slots - 1 : 1),
                   GroupCycles(target, a.tile() * b.tile(), static_cast<double>(p.stage.cost + 4))};
}

StageSchedule ChooseMatrixTiles(const Problem& p) {
  constexpr int64 kWidestBand = 8;
  const target::Target& target = p.setting.reference;
  MatrixTiling tiling{{}, p.batch};
  for (int side = 0; side < 2; ++side) {
    const int operand = side == 1 ? p.last : 1 - p.last;
    tiling.sides[side] = {operand,
                          ChooseStaging(p.operands[operand], {p.sides[operand], p.summed}, p.is_in_memory, target)};
  }
  auto& [a, b] = tiling.sides;
  tiling.run =
      Contains(p.sides[p.last].axes, p.dot.rank() - 1) ? RunFor(p.setting.graph, p.stage, p.dot.dims().back()) : 1;
  StageSchedule best;
  Decision decision{"tile"};
  const auto offer = [&](int64 depth_bytes) {
    const int64 depth = depth_bytes / ByteWidth(p.type());
    for (MatrixTiling::Side& side : tiling.sides) side.staging.block = {side.tile(), depth};
    const bool is_ahead = a.staging.is_copied || b.staging.is_copied;
    std::optional<GroupLoad> load;
    for (tiling.slots = std::min<int64>(is_ahead ? 4 : 2, CeilDiv(p.summed.size(), depth) + 1); tiling.slots >= 2;
         --tiling.slots) {
      load = LoadOf(p, tiling);
      if (load) break;
    }
    if (!load) return;
    const double cycles = load->Cycles(target.hardware);
    tiling.band = std::gcd(a.tiles(), kWidestBand);
    if (decision.Offer({"{} by {}", {a.tile(), b.tile()}, cycles}))
      best = {tiling, {load->groups}, cycles * static_cast<double>(std::min(load->groups, target.hardware.cores))};
  };
  for (const auto& [down, across] : {std::pair(2, 2), {2, 4}, {4, 2}, {1, 4}, {4, 1}, {1, 1}}) {
    std::tie(a.warps, b.warps) = std::pair(down, across);
    for (a.per_warp = 64; a.per_warp >= 16; a.per_warp /= 2) {
      for (b.per_warp = 64; b.per_warp >= 16; b.per_warp /= 2) {
        for (const int64 depth_bytes : {128, 64, 32}) offer(depth_bytes);
      }
    }
  }
  best.decisions = {decision};
  return best;
}

// The stride of axes that are walked as one, if they have one.
std::optional<int64> StrideOf(const AxisGroup& group, const Index& offset) {
  const std::optional<int64> stride = group.axes.empty() ? 0 : offset.StrideOf(group.axes.back());
  for (size_t i = 0; stride && i < group.axes.size(); ++i) {
    if (offset.StrideOf(group.axes[i]) != *stride * Product(std::span(group.extents).subspan(i + 1)))
      return std::nullopt;
  }
  return stride;
}

std::optional<LibraryProduct::Matrix> MatrixAt(const Problem& p, int array, const Index& offset, const AxisGroup& rows,
                                               const AxisGroup& columns) {
  const std::optional<int64> down = StrideOf(rows, offset);
  const std::optional<int64> across = StrideOf(columns, offset);
  const std::optional<int64> batch = StrideOf(p.batch, offset);
  if (!down || !across || !batch || *batch < 0 || offset.DependsOnData()) return std::nullopt;
  if (across == 1 && *down >= columns.size()) return {{array, offset.constant(), *down, *batch}};
  if (down == 1 && *across >= rows.size()) return {{array, offset.constant(), *across, *batch, true}};
  return std::nullopt;
}

// The array that an element is in, and its offset there, if it needs no computing.
std::optional<std::pair<int, Index>> PlaceOf(const Problem& p, const index::Element& element) {
  const std::optional<index::Input> copied = index::CopiedFrom(element, p.is_in_memory, index::OpaqueIndex);
  if (!copied || !copied->tests.empty() || ByteSize(copied->element.node->shape) < kAlignedBytes) return std::nullopt;
  const auto& [node, at] = copied->element;
  return {{p.setting.graph.arrays.Of(node), index::RowMajorOffset(at, node->dims())}};
}

ir::Value Unshaped(ir::Value x) { return x->op == Op::kReshape ? x->operands[0] : x; }

// Whether all that the maps take from the product is its conversion to the operands' type.
bool IsOnlyNarrowed(const Problem& p) {
  ir::Values pending;
  for (const plan::Access& write : p.stage.writes) pending.push_back(write.element.node);
  std::unordered_set<ir::Value> seen;
  while (!pending.empty()) {
    const ir::Value node = pending.back();
    pending.pop_back();
    if (node == &p.dot) return false;
    const bool narrows = node->op == Op::kConvert && node->type() == p.type() && Unshaped(node->operands[0]) == &p.dot;
    if (!narrows && !p.is_in_memory(node) && seen.insert(node).second)
      pending = Joined(std::move(pending), node->operands);
  }
  return true;
}

// Lets the library write the stage's own result, if it can do all the maps with their roundings.
void ChooseEpilogue(const Problem& p, const Index& here, LibraryProduct& product) {
  if (p.stage.writes.size() > 1) return;
  const plan::Access& write = p.stage.writes[0];
  const ir::Value node = Unshaped(write.element.node);
  const bool is_product = node == &p.dot || (node->op == Op::kConvert && node->type() == product.result_type &&
                                             Unshaped(node->operands[0]) == &p.dot);
  if (node->op == Op::kAdd && node->type() == p.dot.type() && product.result_type == p.dot.type()) {
    const int own = Unshaped(node->operands[0]) == &p.dot ? 0 : 1;
    const auto place = PlaceOf(p, p.stage.MapElement(node->operands[1 - own], index::AxisSymbols(p.stage.domain)));
    if (!place || Unshaped(node->operands[own]) != &p.dot) return;
    const auto& [array, offset] = *place;
    const Index varying = offset - offset.constant();
    const AxisGroup& columns = p.sides[p.last];
    const bool is_row =
        varying == index::RowMajorOffset(Pick(index::AxisSymbols(p.stage.domain), columns.axes), columns.extents);
    if ((!is_row && varying != here) || offset.constant() * ByteWidth(node->type()) % kAccessBytes != 0) return;
    product.is_bias = is_row;
    product.addend = {array, offset.constant(), product.result.stride, product.result.batch_stride};
  }
  if (is_product || product.addend) product.result.array = write.array;
}

std::optional<StageSchedule> ChooseLibrary(const Problem& p) {
  // XLA gives it no more in one batch.
  constexpr int64 kMostMatrices = 65535;
  constexpr int64 kMostElements = std::numeric_limits<int32>::max();
  const target::Target& target = p.setting.reference;
  const AxisGroup& rows = p.sides[1 - p.last];
  const AxisGroup& columns = p.sides[p.last];
  const auto first = PlaceOf(p, p.operands[1 - p.last]);
  const auto second = PlaceOf(p, p.operands[p.last]);
  if (!target.has_matrix_library || !IsFloat(p.type()) || !first || !second || p.batch.size() > kMostMatrices ||
      std::max({rows.size(), columns.size(), p.summed.size()}) > kMostElements)
    return std::nullopt;
  const Index here = index::RowMajorOffset(index::AxisSymbols(p.dot.dims()), p.dot.dims());
  const auto a = MatrixAt(p, first->first, first->second, rows, p.summed);
  const auto b = MatrixAt(p, second->first, second->second, p.summed, columns);
  const auto result = MatrixAt(p, -1, here, rows, columns);
  if (!a || !b || !result || result->is_transposed || p.dot.size() * ByteWidth(p.type()) < kAlignedBytes)
    return std::nullopt;
  LibraryProduct product{p.type(),
                         IsNarrowFloat(p.type()) && IsOnlyNarrowed(p) ? p.type() : p.dot.type(),
                         p.allows_tf32(),
                         p.batch.size(),
                         rows.size(),
                         columns.size(),
                         p.summed.size(),
                         *a,
                         *b,
                         *result};
  ChooseEpilogue(p, here, product);

  // Its fastest kernels need aligned rows, and have tiles of 64 or more.
  constexpr int64 kSide = 64;
  const auto cores = static_cast<double>(target.hardware.cores);
  const bool is_aligned =
      std::gcd(std::gcd(a->stride, a->offset), std::gcd(b->stride, b->offset)) * ByteWidth(p.type()) % kAccessBytes ==
      0;
  const int64 tiles = product.batch * CeilDiv(product.rows, kSide) * CeilDiv(product.columns, kSide);
  const double flops = 2.0 * kSide * kSide * static_cast<double>(RoundUp(tiles, target.hardware.cores)) *
                       static_cast<double>(product.depth + kSide);
  double cycles = flops / target::LibraryFlopsPerCycle(target, p.type(), p.allows_tf32()) * (is_aligned ? 1 : 3) +
                  cores * 4 * target::kMemoryLatency;
  if (product.result.array < 0) {
    product.run = RunFor(p.setting.graph, p.stage, p.dot.size());
    const auto bytes = static_cast<double>(p.dot.size() * ByteWidth(product.result_type));
    const target::Work maps{GroupCycles(target, p.dot.size(), static_cast<double>(p.stage.cost)),
                            {{{2 * bytes, bytes}}}};
    cycles +=
        cores * target.hardware.gigahertz * 1e9 *
        (Seconds(target.hardware, maps, target.hardware.cores, target.hardware.cores) + target.hardware.launch_seconds);
  }
  return StageSchedule{product, {target.hardware.cores}, cycles};
}

}  // namespace

StageSchedule ChooseGroupProduct(const Setting& setting) {
  const Problem problem(setting);
  if (setting.is_in_pipeline) return ChoosePlainTiles(setting, PlainAxes(problem));
  const bool has_instructions =
      UsesMatrixInstructions(problem.dot, setting.reference) && problem.summed.size() > 1 && setting.stage.points() > 0;
  StageSchedule generated =
      has_instructions ? ChooseMatrixTiles(problem) : ChoosePlainTiles(setting, PlainAxes(problem));
  const std::optional<StageSchedule> library = ChooseLibrary(problem);
  if (!library) return generated;
  const auto each = [&](const StageSchedule& schedule) {
    return schedule.cycles /
           static_cast<double>(std::clamp<int64>(schedule.division.items, 1, setting.reference.hardware.cores));
  };
  Decision kernel{"kernel"};
  kernel.Offer({"generated", {}, each(generated)});
  StageSchedule best = kernel.Offer({"the library's", {}, each(*library)}) ? *library : generated;
  best.decisions.push_back(std::move(kernel));
  return best;
}

}  // namespace ingot::schedule

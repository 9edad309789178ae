// Cuts a contraction into register tiles, cache blocks and tasks.
#include <bit>
#include <limits>

#include "schedule/operands.h"
#include "schedule/panels.h"
#include "schedule/setting.h"

namespace ingot::schedule {
namespace {

// Each row of a tile has an address of its own, and there are about this many registers for them.
constexpr int64 kMaxTileRows = 12;
constexpr int64 kMaxScatteredRows = 8;
constexpr int64 kMaxTileVectors = 8;
constexpr int64 kMaxUnrolledSum = 9;
constexpr int64 kMaxUnrolledProducts = 256;
constexpr int64 kMinSumToPrefetch = 32;
constexpr int64 kMaxSumToMapInRegisters = 64;
constexpr int64 kMaxSumBlock = 1536;
// Reading B in place from memory, this many of its rows are streamed side by side.
constexpr int64 kStreamedRows = 16;
constexpr int64 kMinTilesToPack = 4;
constexpr int64 kMaxTilesToPrefetch = 128;
constexpr int64 kMaxRowsToHoldPanel = 128;
constexpr int64 kMinStrideToPackRows = 512;
constexpr int64 kMinSumToPackRows = 32;
constexpr int64 kMaxPackedTiles = 16;
// A tile reads a line of the packed rows at each step, and these must stay in L1 for the next panel.
constexpr int64 kSumBlockWithPackedRows = 128;

class Tiler {
 public:
  Tiler(const Setting& setting, const ProductOperands& operands)
      : target_(setting.target),
        reference_(setting.reference.hardware),
        stage_(setting.stage),
        box_(setting.box),
        dot_(operands.dot),
        bytes_(ByteWidth(dot_.type())),
        x_(operands),
        offsets_(operands.offsets) {
    CountInWords();
    AssignResultAxes();
    ChooseTile(setting.assumed_rows > 0 ? setting.assumed_rows : tiling_.rows.size());
    GroupSums();
    ChoosePacking();
    ChooseSumBlocks();
    ChoosePartials();
    ChooseEpilogue();
    if (!tiling_.packs || tiling_.pack_run > 0 || tiling_.factors > 1) return;
    tiling_.pack_panel = PackingNest(1, tiling_.panel_columns, tiling_.panel_columns);
    if (const int64 rest = tiling_.columns.size() % tiling_.panel_columns; rest > 0)
      tiling_.pack_last_panel = PackingNest(1, rest, tiling_.panel_columns);
  }

  // More chunks of rows may even out the threads' shares, but each packs B again.
  StageSchedule operator()(int64 threads) {
    ChooseTasks(threads);
    const int64 others = tiling_.batch.size() * tiling_.column_blocks;
    const int64 least = tiling_.row_chunks;
    const int64 even = std::min(RoundUp(least, threads / std::gcd(threads, others)), tiling_.tiles());
    Decision tasks{"tasks"};
    StageSchedule best;
    for (const int64 chunks : even == least ? Dims{least} : Dims{least, even}) {
      tiling_.row_chunks = chunks;
      ChoosePackedTiles();
      const double cycles = Cycles(threads);
      const Division division = Divided(others * chunks, cycles, threads);
      const double seconds = Seconds(target_.hardware, {cycles}, division.threads, division.tasks());
      if (tasks.Offer({"{} by {}", {chunks, tiling_.column_blocks}, seconds * target_.hardware.gigahertz * 1e9}))
        best = {tiling_, division, cycles};
    }
    best.decisions = {tile_, std::move(tasks)};
    return best;
  }

 private:
  bool Uses(int side, int64 axis) const { return x_.Uses(side, axis); }
  int64 LastAxis() const { return std::ssize(stage_.domain) - 1; }
  bool HasMatrices() const { return tiling_.factors > x_.factors; }
  int64 WordBytes() const { return HasMatrices() ? 2 * bytes_ : bytes_; }

  void CountInWords() {
    const int64 last = LastAxis();
    int64 rows = 1;
    for (int64 axis = 0; axis < dot_.rank(); ++axis) rows *= Uses(1, axis) ? 1 : box_.extents[axis];
    const bool fills_matrices =
        rows > 1 && dot_.dims().back() >= 4 && box_.extents[last] % 8 == 0 && x_.stored_panels[1] != 4;
    const int64 factors = x_.factors == 4 && target_.has_byte_matrices && fills_matrices ? 8 : x_.factors;
    tiling_.factors = factors;
    tiling_.b_has_words = factors > 1 && x_.stored_panels[1] == factors;
    tiling_.unpacks_b = x_.unpacks_b;
    box_.extents[last] /= factors;
    Indices point = index::AxisSymbols(stage_.domain);
    point[last] = Index::Symbol(last, 0, box_.extents[last] - 1) * factors;
    for (Index& offset : offsets_) offset = factors > 1 ? offset.Substitute(point) : offset;
    // In words, so that neighbouring columns are neighbours.
    if (tiling_.b_has_words) offsets_[1] = offsets_[1] / factors;
    tiling_.offsets = offsets_;
  }

  bool Continues(int side, int64 outer, int64 inner) const {
    const std::optional<int64> stride = offsets_[side].StrideOf(inner);
    return stride && offsets_[side].StrideOf(outer) == *stride * box_.extents[inner];
  }

  void Prepend(AxisGroup& group, int64 axis) const {
    group.axes.insert(group.axes.begin(), axis);
    group.extents.insert(group.extents.begin(), box_.extents[axis]);
  }

  void AssignResultAxes() {
    const int64 last = dot_.rank() - 1;
    Prepend(tiling_.columns, last);
    for (int64 axis = last - 1; axis >= 0; --axis) {
      if (box_.extents[axis] == 1) continue;
      const bool joins = tiling_.columns.axes[0] == axis + 1 && !Uses(0, axis) && !Uses(0, last) && !x_.pads_b &&
                         Continues(1, axis, axis + 1) && box_.origin[axis].is_constant();
      Prepend(joins ? tiling_.columns : Uses(1, axis) ? tiling_.batch : tiling_.rows, axis);
    }
  }

  bool RowsAreEven() const {
    const Dims& axes = tiling_.rows.axes;
    return std::ranges::adjacent_find(axes, [&](int64 outer, int64 inner) { return !Continues(0, outer, inner); }) ==
           axes.end();
  }

  // The tile decides how a sum is blocked, so its cost is the reference's.
  // A bounded axis is taken to be half used. Its last tile is partly idle, and so is its first unless that starts with
  // it.
  double TilesOf(int64 m, int64 tile_rows) const {
    for (const plan::Margin& margin : stage_.idle_sums) {
      const int64 period = margin.size * margin.stride;
      if (tiling_.rows.axes.empty() || margin.axis != tiling_.rows.axes.back() || period > m) continue;
      const double idle = m == period || period % tile_rows == 0 ? 0.5 : 1;
      return static_cast<double>(m) * (1.0 / static_cast<double>(tile_rows) + 2 * idle / static_cast<double>(period));
    }
    return static_cast<double>(CeilDiv(m, tile_rows));
  }

  void ChooseTile(int64 m) {
    const target::Target& target = target_;
    const int64 n = tiling_.columns.size();
    tiling_.width =
        static_cast<int>(std::min<uint64>(target.vector_bytes / bytes_, std::bit_ceil(static_cast<uint64>(n))));
    const int64 vectors = CeilDiv(n, tiling_.width);
    const bool a_is_vector = Uses(0, dot_.rank() - 1);
    const bool rows_are_even = RowsAreEven();
    const bool keeps_panels = x_.stored_panels[0] > 0 && x_.stored_panels[0] % tiling_.width == 0 &&
                              x_.stored_panels[0] <= std::min(vectors, kMaxTileVectors) * tiling_.width && !a_is_vector;
    const bool b_is_small = !a_is_vector && 2 * BytesOfB() <= reference_.l1_bytes;

    const auto steps = static_cast<double>(SumLength()) * static_cast<double>(tiling_.batch.size());
    for (int64 nv = 1; nv <= std::min(vectors, kMaxTileVectors); ++nv) {
      if (keeps_panels && nv * tiling_.width != x_.stored_panels[0]) continue;
      // Without a fused instruction, the products need a register.
      const bool is_fused =
          dot_.operands[0]->type() == S16 && x_.factors > 1 ? target.has_mixed_byte_products : target.has_fma;
      const int64 spare = target.vector_registers - (is_fused ? 1 : 2) - (HasMatrices() ? nv : 0);
      // Written out, a stencil keeps the inputs that neighbouring rows share beside its sums.
      const int64 per_row = a_is_vector && SumLength() <= kMaxUnrolledSum ? 2 * nv : nv;
      for (int64 mr = 1; mr <= std::min(m, kMaxTileRows) && mr * per_row + (mr > 1 ? nv : 0) <= spare; ++mr) {
        const bool is_even = rows_are_even || tiling_.rows.extents.back() % mr == 0;
        if ((!is_even && mr > kMaxScatteredRows) || (HasMatrices() && mr % 2 != 0)) continue;
        const auto step = [&](int64 v) {
          const auto products = static_cast<double>(mr * v);
          const auto loads = static_cast<double>(v + mr * (a_is_vector && !is_even ? v : 1));
          // B arrives from L2, unless it is small. Each row of a tile is another place in the result to wait for.
          const double arriving = b_is_small ? 0 : 2.0 * static_cast<double>(v);
          const double finishing =
              b_is_small ? static_cast<double>(mr) * target::kArithmeticLatency / static_cast<double>(SumLength()) : 0;
          return finishing +
                 std::max(
                     {products / reference_.multiplies_per_cycle, loads / 2, arriving, target::kArithmeticLatency}) +
                 loads / 8 + static_cast<double>(v) / 4 + (is_even ? 0 : 0.2);
        };
        const int64 full_panels = vectors / nv;
        const double row = static_cast<double>(full_panels) * step(nv) + (vectors % nv > 0 ? step(vectors % nv) : 0);
        // A narrower last panel needs code of its own.
        // For a constant that is stored in panels, it also needs padding.
        const double ragged = x_.b_is_constant ? 1.25 : 1.03;
        const double cycles = TilesOf(m, mr) * row * (vectors % nv > 0 ? ragged : 1);
        if (!tile_.Offer({"{} by {}", {mr, nv * tiling_.width}, cycles * steps})) continue;
        tiling_.tile_rows = mr;
        tiling_.panel_columns = nv * tiling_.width;
      }
    }
  }

  int64 SumLength() const { return Product(Pick(box_.extents, stage_.reduced)); }
  int64 TileBytes() const { return tiling_.tile_rows * tiling_.panel_columns * bytes_; }
  int64 BytesOfB() const { return SumLength() * tiling_.columns.size() * WordBytes(); }

  bool IsPrepacked() const {
    return x_.stored_panels[0] == tiling_.panel_columns && x_.stored_panels[1] == tiling_.factors && !x_.computes_b;
  }

  void ChoosePacking() {
    const std::optional<int64> stride = offsets_[1].StrideOf(dot_.rank() - 1);
    int64 row_stride = std::numeric_limits<int64>::max();
    for (int64 axis : stage_.reduced)
      row_stride = std::min(row_stride, std::abs(offsets_[1].StrideOf(axis).value_or(row_stride)));
    const bool is_compact =
        row_stride <= tiling_.panel_columns || 2 * SumLength() <= reference_.l1_bytes / bytes_ / row_stride;
    const int64 tiles = CeilDiv(x_.AllRows(), tiling_.tile_rows);
    // Codes that share a byte are neighbours too.
    const bool is_along_columns = stride == 1 || (!stride && x_.unpacks_b && x_.b_run < 0);
    const bool is_made = x_.computes_b || tiling_.factors > 1;
    tiling_.packs =
        !is_along_columns || (is_made && tiles > 1) || x_.pads_b || (tiles >= kMinTilesToPack && !is_compact);
    if (IsPrepacked()) tiling_.packs = false;

    const AxisGroup& inner = tiling_.sums.back();
    if (!tiling_.packs || inner.axes != Dims{x_.b_run} || (!x_.unpacks_b && tiling_.factors == 1) || HasMatrices())
      return;
    const int64 lanes = tiling_.width * tiling_.factors;
    tiling_.pack_run = std::lcm(x_.PeriodAlong(x_.b_run), lanes) / lanes;
    if (const int64 unit = tiling_.pack_run * tiling_.width; inner.size() % unit == 0) tiling_.cut_unit = unit;
  }

  // Walks A in the order of its memory, as few loops as that allows.
  void GroupSums() {
    Dims axes = stage_.reduced;
    std::ranges::stable_sort(axes, {}, [&](int64 axis) {
      return tiling_.factors > 1 && axis == LastAxis() ? -1 : std::abs(offsets_[0].StrideOf(axis).value_or(1));
    });
    for (int64 axis : axes) {
      std::vector<AxisGroup>& sums = tiling_.sums;
      // A padded B is always packed, in whatever order A has.
      const bool joins =
          !sums.empty() && Continues(0, axis, sums[0].axes[0]) && (x_.pads_b || Continues(1, axis, sums[0].axes[0]));
      if (!joins) sums.insert(sums.begin(), AxisGroup());
      Prepend(sums[0], axis);
    }
  }

  bool Transposes() const { return offsets_[1].StrideOf(dot_.rank() - 1) != 1; }

  // The sum's groups in the order of B's memory, if each column is one run of it.
  Dims RunOfB() const {
    Dims order = Sequence(std::ssize(tiling_.sums));
    std::ranges::sort(order, std::greater(), [&](int64 g) { return StrideOfB(g); });
    int64 run = 1;
    for (auto g = order.rbegin(); g != order.rend(); run *= tiling_.sums[*g++].size()) {
      if (StrideOfB(*g) != run || x_.pads_b) return {};
    }
    return order;
  }
  int64 StrideOfB(int64 group) const { return offsets_[1].StrideOf(tiling_.sums[group].axes.back()).value_or(0); }

  // With few rows, waiting for B while packing would be much of the time, so the tiles fetch the next block meanwhile.
  bool CanPrefetchB() const {
    return tiling_.packs && tiling_.factors == 1 && tiling_.tiles() <= kMaxTilesToPrefetch &&
           4 * BytesOfB() > reference_.l2_bytes && stage_.tiled_axes.empty() && x_.sources[1] != nullptr &&
           (!Transposes() || !RunOfB().empty()) && !offsets_[1].DependsOnData();
  }

  // Their rows are read with masks, which the processor's own prefetching ignores.
  bool IsBatchOfSmallRuns() const {
    return x_.sources[1] != nullptr && tiling_.factors == 1 && stage_.tiled_axes.empty() &&
           !tiling_.batch.axes.empty() && ByteSize(x_.sources[1]->shape) > target_.hardware.l2_bytes &&
           BytesOfB() <= 2 * target::kPrefetchBytes &&
           offsets_[1].StrideOf(tiling_.batch.axes.back()) == BytesOfB() / bytes_ && !offsets_[1].DependsOnData();
  }

  // If each step of the sum reads another part of A's memory, a tile's few rows use little of each line, and the lines
  // compete for a few sets of the caches.
  bool ShouldPackA() const {
    const Dims& axes = tiling_.rows.axes;
    if (axes.empty() || tiling_.factors > 1 || Uses(0, dot_.rank() - 1) || offsets_[0].StrideOf(axes.back()) != 1 ||
        !RowsAreEven())
      return false;
    const int64 stride = std::abs(offsets_[0].StrideOf(tiling_.sums.back().axes.back()).value_or(0)) * bytes_;
    return !tiling_.holds_panel && stride >= kMinStrideToPackRows && tiling_.sums.back().size() >= kMinSumToPackRows &&
           tiling_.tiles() >= kMinTilesToPack;
  }

  void ChoosePackedTiles() {
    if (!packs_a_) return;
    const int64 even = CeilDiv(tiling_.chunk_tiles(), CeilDiv(tiling_.chunk_tiles(), kMaxPackedTiles));
    tiling_.packed_tiles = std::min(even, tiling_.rows.size() / tiling_.tile_rows);
    const int64 rows = tiling_.packed_tiles * tiling_.tile_rows;
    tiling_.pack_rows = PackingNest(0, rows, rows);
  }

  // Packing transposes squares, which needs long runs of B. A convolution's kernel in PyTorch's layout has them only
  // across its taps, which are the outer loops.
  bool FollowRunOfB(int64 limit) {
    Dims order = RunOfB();
    if (std::ranges::is_sorted(order) || StrideOfB(order[0]) > limit) return false;
    const int64 size = tiling_.sums[order[0]].size();
    tiling_.cut = order[0];
    tiling_.cut_length = CeilDiv(size, CeilDiv(size, limit / StrideOfB(order[0])));
    tiling_.run_order = std::move(order);
    return true;
  }

  void ChooseSumBlocks() {
    const int64 l2 = reference_.l2_bytes;
    const bool streams = !tiling_.packs && !IsPrepacked() && tiling_.panels() > 1 && 2 * BytesOfB() > l2;
    // Reading panels from the second-level cache would take the buffers that the prefetches need.
    tiling_.holds_panel = CanPrefetchB() && !Transposes() && tiling_.rows.size() <= kMaxRowsToHoldPanel;
    packs_a_ = ShouldPackA();
    const int64 panel_bytes = tiling_.holds_panel              ? reference_.l1_bytes / 3
                              : CanPrefetchB() && Transposes() ? l2 / 8
                                                               : l2 / 2;
    const int64 limit = streams ? kStreamedRows / std::min<int64>(tiling_.factors, 2)
                                : std::min(packs_a_ ? kSumBlockWithPackedRows : kMaxSumBlock,
                                           panel_bytes / (tiling_.panel_columns * WordBytes()));
    if (tiling_.factors == 1 && tiling_.pack_run == 0 && FollowRunOfB(limit)) return;
    int64 inner = 1;
    size_t cut = tiling_.sums.size() - 1;
    for (; cut > 0 && inner * tiling_.sums[cut].size() <= limit; --cut) inner *= tiling_.sums[cut].size();
    const int64 size = tiling_.sums[cut].size();
    tiling_.outer = tiling_.cut = cut;
    if (cut + 1 < tiling_.sums.size()) tiling_.cut_unit = 1;
    tiling_.cut_length = RoundUp(CeilDiv(size, CeilDiv(size, limit / inner)), tiling_.cut_unit);
  }

  void ChoosePartials() {
    const int64 in_flight = target::SumsInFlight(reference_);
    const int64 length = tiling_.SumBlockExtents().back();
    if (Product(tiling_.SumBlocks()) > 1 || length < 2 * in_flight) return;
    while (2 * tiling_.partials * tiling_.tile_rows * tiling_.panel_columns <= in_flight * tiling_.width)
      tiling_.partials *= 2;
  }

  void ChooseEpilogue() {
    const int64 length = Product(tiling_.SumBlockExtents());
    const int64 sums = tiling_.tile_rows * tiling_.panel_columns / tiling_.width;
    tiling_.unrolls_sum =
        Product(tiling_.SumBlocks()) == 1 && length <= kMaxUnrolledSum && length * sums <= kMaxUnrolledProducts;
    tiling_.prefetches_epilogue = stage_.tiled_axes.empty() && 8 * ByteSize(dot_.shape) >= target_.hardware.l2_bytes &&
                                  length >= kMinSumToPrefetch;
    // Storing a tile and reading it back is worth avoiding beside a short sum, if that adds little code. Tiles that
    // overlap must not map their shared rows twice, which could be in place.
    tiling_.maps_in_registers = Product(tiling_.SumBlocks()) == 1 &&
                                (stage_.members.size() == 1 ||
                                 (length <= kMaxSumToMapInRegisters && stage_.cost * sums <= kMaxUnrolledProducts &&
                                  tiling_.rows.size() % tiling_.tile_rows == 0));
    tiling_.epilogue_widening = Widening(stage_, target_);
  }

  // For `count` rows or columns of a block of the sum, in a buffer that has room for `room`.
  Nest PackingNest(int side, int64 count, int64 room) const {
    const Dims block = tiling_.SumBlockExtents();
    const bool walks_run = side == 1 && !tiling_.run_order.empty();
    NestSpec spec{Joined(walks_run ? Dims{Product(block)} : block, {count})};
    const Indices symbols = index::AxisSymbols(spec.extents);
    const Indices steps = tiling_.PackedSteps(side, symbols);
    const Index& across = symbols.back();
    Indices point(stage_.domain.size());
    tiling_.PlaceInSum(steps, 0, point);
    (side == 0 ? tiling_.rows : tiling_.columns).Place(across, point);
    spec.reads = {offsets_[side].Substitute(point)};
    spec.writes = {(walks_run ? symbols[0] : index::RowMajorOffset(steps, block)) * room + across};
    spec.width = static_cast<int>(target_.vector_bytes / bytes_);
    return ChooseNest(spec).nest;
  }

  double Cycles(int64 threads) const {
    const target::Hardware& hardware = target_.hardware;
    const auto count = [](int64 a, int64 b, int64 c) {
      return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
    };
    const Tiling& t = tiling_;
    const int64 sum_blocks = Product(t.SumBlocks());
    double cycles = tile_.candidates[0].cycles * reference_.multiplies_per_cycle / hardware.multiplies_per_cycle;
    const double vectors = count(t.batch.size(), t.rows.size(), CeilDiv(t.columns.size(), t.width));
    cycles += vectors * static_cast<double>(stage_.cost + 4 * sum_blocks) / hardware.instructions_per_cycle;

    const double copy = static_cast<double>(2 * bytes_) / hardware.l2_bytes_per_cycle;
    if (t.packed_tiles > 0) cycles += count(t.batch.size() * t.column_blocks, t.rows.size(), SumLength()) * copy;
    const double making = static_cast<double>(x_.b_cost) / t.width / hardware.instructions_per_cycle;
    if (!t.packs) return cycles + count(t.batch.size() * t.tiles(), t.columns.size(), SumLength()) * making;
    // A thread keeps a block that is the whole sum for its next task, and for a pipeline's next step.
    const int64 sharers = std::min(t.row_chunks, CeilDiv(threads, t.batch.size() * t.column_blocks));
    const double times = sum_blocks > 1 ? static_cast<double>(t.row_chunks)
                                        : count(sharers, t.rows.size(), 1) / static_cast<double>(x_.AllRows());
    return cycles + times * count(t.batch.size(), t.columns.size(), SumLength()) *
                        (copy + making + (Transposes() ? target::kTransposeCycles : 0));
  }

  // None of this changes the order of a sum, so it follows the real cache.
  void ChooseTasks(int64 threads) {
    const int64 l2 = target_.hardware.l2_bytes;
    const int64 panel_bytes = Product(tiling_.SumBlockExtents()) * tiling_.panel_columns * WordBytes();
    const int64 batches = tiling_.batch.size();
    const bool prefetches = CanPrefetchB();
    if (prefetches) tiling_.b_source = x_.sources[1];
    if (const int64 size = BytesOfB() / bytes_; IsBatchOfSmallRuns()) {
      tiling_.b_source = x_.sources[1];
      tiling_.b_ahead = RoundUp(target::kPrefetchBytes / bytes_, size);
    }
    const int64 block_bytes = prefetches ? l2 / 8 : l2 * 7 / 16;
    int64 block_panels = block_bytes / panel_bytes;
    if (tiling_.holds_panel) block_panels = std::min(block_panels, l2 / 4 / (tiling_.tiles() * TileBytes()));
    int64 blocks = CeilDiv(tiling_.panels(), std::max<int64>(1, block_panels));
    // Threads that share rows only read the same A, but threads that share columns each pack the same B.
    const bool b_is_larger = tiling_.columns.size() * (tiling_.packs && !packs_a_ ? 8 : 1) >= tiling_.rows.size();
    if (batches < threads && b_is_larger) blocks = std::min(tiling_.panels(), RoundUp(blocks, threads));
    tiling_.column_blocks = blocks;

    const bool is_one_block = Product(tiling_.SumBlocks()) == 1;
    // Chunks of rows share a packed block only if it is the whole sum.
    int64 wanted = is_one_block || !tiling_.packs ? ItemsFor(threads) : threads;
    if (packs_a_)
      wanted = std::min(wanted, std::max<int64>(threads, batches * blocks * tiling_.tiles() / kMaxPackedTiles));
    int64 chunks =
        tiling_.tiles() < kMinTilesToPack && batches * blocks >= threads ? 1 : CeilDiv(wanted, batches * blocks);
    if (!is_one_block) {
      if (chunks == 1 && batches * blocks % threads != 0 && batches * blocks < 4 * threads) chunks = threads;
      const int64 tile_bytes = tiling_.block_panels() * TileBytes();
      chunks = std::max(chunks, CeilDiv(tiling_.tiles(), std::max<int64>(1, l2 / 4 / tile_bytes)));
    }
    tiling_.row_chunks = std::min(chunks, tiling_.tiles());
  }

  const target::Target& target_;
  const target::Hardware& reference_;
  const plan::Stage& stage_;
  Box box_;
  const ir::Node& dot_;
  const int64 bytes_;
  const ProductOperands x_;
  std::array<Index, 2> offsets_;
  bool packs_a_ = false;
  Tiling tiling_;
  Decision tile_ = {"tile"};
};

}  // namespace

Dims Tiling::SumBlocks() const {
  Dims blocks;
  for (size_t g = 0; g < outer; ++g) blocks.push_back(sums[g].size());
  blocks.push_back(CeilDiv(sums[cut].size(), cut_length));
  return blocks;
}

Dims Tiling::SumBlockExtents() const {
  Dims extents;
  for (size_t g = outer; g < sums.size(); ++g) extents.push_back(g == cut ? cut_length : sums[g].size());
  return extents;
}

void Tiling::PlaceInSum(const Indices& steps, const Index& cut_start, Indices& point) const {
  for (size_t g = outer; g < sums.size(); ++g) sums[g].Place(steps[g - outer] + (g == cut ? cut_start : 0), point);
}

Indices Tiling::PackedSteps(int side, Indices point) const {
  point.pop_back();
  if (side == 0 || run_order.empty()) return point;
  return Pick(index::Unflatten(point[0], Pick(SumBlockExtents(), run_order)), InversePermutation(run_order));
}

Divider ChooseContraction(const Setting& setting) {
  const ProductOperands operands(setting);
  if (setting.assumed_rows > 0) return Tiler(setting, operands);
  // The two add in different orders, so they are compared on the reference.
  const Setting reference{setting.graph,     setting.stage,     setting.box, setting.tiles,
                          setting.reference, setting.reference, false};
  const Divider inner = ChooseInnerTiles(reference, operands);
  if (inner && inner(1).cycles < Tiler(reference, operands)(1).cycles) return ChooseInnerTiles(setting, operands);
  return Tiler(setting, operands);
}

}  // namespace ingot::schedule

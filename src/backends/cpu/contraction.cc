// Matrix products, and the convolutions that were lowered to them.
#include "backends/cpu/factors.h"
#include "backends/cpu/margins.h"
#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"
#include "kernel/elementwise.h"
#include "target/cost.h"

namespace ingot::cpu {
namespace {

using kernel::AsIndex;
using kernel::Variable;

constexpr int64 kMaxUnrolledEpilogueCost = 40;
constexpr int64 kStepsBetweenPrefetches = 24;

class ContractionEmitter {
 public:
  ContractionEmitter(Scope& scope, const Assignment& job)
      : scope_(scope),
        b_(scope.builder()),
        stage_(job.stage),
        box_(job.box),
        dot_(*stage_.anchor()),
        scalar_(kernel::ScalarOf(dot_.type())),
        t_(job.form<schedule::Tiling>()),
        factors_(b_, dot_, t_.factors, t_.unpacks_b ? t_.width : 0),
        sum_blocks_(Product(t_.SumBlocks())),
        block_extents_(t_.SumBlockExtents()) {}

  void Run(const schedule::Division& division) {
    if (t_.packs) {
      const int64 slots = t_.holds_panel ? 1 : t_.block_panels();
      packed_b_ = scope_.Scratch(factors_.scalar(), {slots, Product(block_extents_), t_.panel_columns}, &stage_);
    }
    if (t_.packed_tiles > 0)
      packed_a_ = scope_.Scratch(scalar_, {1, Product(block_extents_), t_.packed_tiles * t_.tile_rows}, &stage_.reads);
    if (!t_.maps_in_registers) {
      const int64 held = sum_blocks_ == 1 ? 1 : t_.chunk_tiles() * t_.block_panels();
      sums_ = scope_.Scratch(scalar_, {held, t_.tile_rows, t_.panel_columns}, &dot_);
    }
    const Dims tasks = {t_.batch.size(), t_.column_blocks, t_.row_chunks};
    scope_.ForEachItem(division, [&](const Index& item) {
      const Indices task = index::Unflatten(item, tasks);
      corner_ = box_.origin;
      t_.batch.Place(task[0], corner_);
      if (t_.b_ahead > 0) {
        Prefetch(scope_.BufferOf(t_.b_source), t_.offsets[1].Substitute(corner_) + t_.b_ahead,
                 *t_.offsets[1].StrideOf(t_.batch.axes.back()));
      }
      first_panel_ = task[1] * t_.panels() / t_.column_blocks;
      last_panel_ = (task[1] + 1) * t_.panels() / t_.column_blocks;
      first_tile_ = task[2] * t_.tiles() / t_.row_chunks;
      last_tile_ = (task[2] + 1) * t_.tiles() / t_.row_chunks;
      const plan::Margins idle = Trailing(AlongColumns(stage_.idle), stage_.domain, t_.rows.axes);
      const Indices first = idle.empty() ? Indices()
                                         : PointAt(StartOf(b_, first_tile_, t_.tile_rows, t_.rows.size()),
                                                   first_panel_ * t_.panel_columns);
      UnlessIdle(scope_, idle, {&first, 1}, [&] {
        ForIndex(b_, sum_blocks_, [&](const Index& block) {
          EnterSumBlock(block);
          t_.holds_panel ? PanelByPanel() : TileByTile();
        });
      });
    });
  }

 private:
  struct Panel {
    Index first_column;
    int64 columns;
    Index in_block;
  };

  Value Emit(const Index& index) const { return EmitIndex(b_, index); }

  // Those margins of the result that the first of some columns speaks for.
  plan::Margins AlongColumns(plan::Margins margins) const {
    std::erase_if(margins, [&](const plan::Margin& margin) { return margin.axis >= dot_.rank(); });
    return Trailing(margins, stage_.domain, t_.columns.axes);
  }

  void UnlessIdleIn(const plan::Margins& margins, const Index& tile, const Panel& panel,
                    const std::function<void()>& body) {
    if (margins.empty()) return body();
    std::vector<Indices> rows;
    for (int64 r = 0; r < t_.tile_rows; ++r)
      rows.push_back(PointAt(StartOf(b_, tile, t_.tile_rows, t_.rows.size()) + r, panel.first_column));
    UnlessIdle(scope_, AlongColumns(margins), rows, body);
  }

  // How many steps of the sum's innermost loop have terms that are not all zero.
  Value NeededSteps(const Indices& steps) const {
    Value needed = b_.Int(block_extents_.back());
    const Dims& axes = t_.sums.back().axes;
    for (const plan::Margin& margin : stage_.idle_sums) {
      if (axes != Dims{margin.axis} || t_.factors > 1 || margin.size != stage_.domain[margin.axis]) continue;
      Indices point = block_corner_;
      t_.PlaceInSum(Joined(steps, {Index(0)}), cut_start_, point);
      needed = Min(needed, StepsBefore(scope_, margin, point[margin.axis], 1));
    }
    return needed;
  }

  // Moves `point` to a block of the sum, and returns where in the cut group that starts.
  Index PlaceSumBlock(const Index& block, Indices& point) const {
    const Indices parts = index::Unflatten(block, t_.SumBlocks());
    for (size_t g = 0; g < t_.outer; ++g) t_.sums[g].Place(parts[g], point);
    return StartOf(b_, parts.back(), t_.cut_length, t_.sums[t_.cut].size(), t_.cut_unit);
  }

  void EnterSumBlock(const Index& block) {
    block_ = block;
    block_corner_ = corner_;
    cut_start_ = PlaceSumBlock(block, block_corner_);
    repeated_steps_ = Emit(index::Unflatten(block, t_.SumBlocks()).back() * t_.cut_length - cut_start_);
  }

  void ForEachPanel(const std::function<void(const Panel&)>& body) {
    const int64 full = t_.columns.size() / t_.panel_columns;
    const auto panel = [&](const Index& number, int64 columns) {
      body({number * t_.panel_columns, columns, AsIndex(Emit(number - first_panel_), 0, t_.block_panels() - 1)});
    };
    ForIndex(b_, Emit(first_panel_), Min(Emit(last_panel_), full), full,
             [&](const Index& number) { panel(number, t_.panel_columns); });
    if (full < t_.panels()) b_.If(Emit(last_panel_) > full, [&] { panel(full, t_.columns.size() % t_.panel_columns); });
  }

  // Gives each tile's number, and its number in the chunk.
  void ForEachTile(const std::function<void(const Index&, const Index&)>& body) {
    ForIndex(b_, Emit(first_tile_), Emit(last_tile_), t_.tiles(),
             [&](const Index& tile) { body(tile, AsIndex(Emit(tile - first_tile_), 0, t_.chunk_tiles() - 1)); });
  }

  void PanelByPanel() {
    ForEachPanel([&](const Panel& panel) {
      PackPanel(panel);
      ForEachTile([&](const Index& tile, const Index& in_chunk) { TileIfNeeded(tile, in_chunk, panel); });
    });
  }

  void TileByTile() {
    if (t_.packs) PackUnlessHeld();
    ForEachTile([&](const Index& tile, const Index& in_chunk) {
      if (t_.packed_tiles > 0) PackRowsIfDue(tile, in_chunk);
      ForEachPanel([&](const Panel& panel) { TileIfNeeded(tile, in_chunk, panel); });
    });
  }

  // A worker's next task often needs the block of B that it already has.
  void PackUnlessHeld() {
    const auto pack = [&] { ForEachPanel([&](const Panel& panel) { PackPanel(panel); }); };
    const Variable& held = scope_.TagOf(stage_);
    if (sum_blocks_ > 1) {
      held.Set(b_.Int(-1));
      return pack();
    }
    Indices point = corner_;
    t_.columns.Place(first_panel_ * t_.panel_columns, point);
    const index::Element first = index::DotOperand(dot_, 1, point);
    // The code for a pipeline's short last step shares the buffer, but may lay it out differently.
    const Value key = Emit(index::RowMajorOffset(first.index, first.node->dims()) * 2 + (box_.is_last ? 1 : 0));
    b_.If(Ne(held.Get(), key), pack);
    held.Set(key);
  }

  Index SlotOf(const Panel& panel) const { return t_.holds_panel ? Index(0) : panel.in_block; }

  // Copies this block of an operand's sum, for the rows or columns from `first`, into a slot of `packed`.
  void Pack(int side, const schedule::Nest& nest, const Index& first, const MemRef& packed, const Index& slot) {
    const NestBody body = {[&](const Points& points) {
      PointEvaluator evaluator(scope_, stage_);
      Indices offsets;
      std::vector<Value> values;
      for (const Point& point : points) {
        const Indices& local = evaluator.Enter(point);
        const Indices steps = t_.PackedSteps(side, local);
        offsets.push_back(PackedOffset(packed, slot, steps, local.back()));
        Indices source = block_corner_;
        t_.PlaceInSum(steps, cut_start_, source);
        (side == 0 ? t_.rows : t_.columns).Place(first + local.back(), source);
        values.push_back(evaluator.At(index::DotOperand(dot_, side, source)));
      }
      packed.Write(offsets, values);
    }};
    EmitNest(scope_, nest, Indices(nest.position.size()), body);
  }

  Index PackedOffset(const MemRef& packed, const Index& slot, const Indices& steps, const Index& at) const {
    return packed.OffsetOf({slot, index::RowMajorOffset(steps, block_extents_), at});
  }

  // B's words for a panel's vector `number`, at a step of the block.
  Value ReadB(kernel::Evaluator& evaluator, const Indices& steps, const Panel& panel, int64 number) const {
    const auto point_at = [&](const Index& lane) {
      Indices point = block_corner_;
      t_.PlaceInSum(steps, cut_start_, point);
      t_.columns.Place(panel.first_column + number * t_.width + lane, point);
      return point;
    };
    return factors_.AcrossColumns(evaluator, point_at, LanesOf(panel, number), t_.b_has_words);
  }

  void PackWords(const Panel& panel) {
    ForIndex(b_, Product(block_extents_), [&](const Index& step) {
      kernel::Evaluator evaluator = scope_.NewEvaluator(stage_);
      for (int64 v = 0; v < CeilDiv(panel.columns, t_.width); ++v) {
        const Index lane = Index::Lane({t_.width, t_.width}) + v * t_.width;
        packed_b_.Write(packed_b_.OffsetOf({SlotOf(panel), step, lane}),
                        ReadB(evaluator, index::Unflatten(step, block_extents_), panel, v));
      }
    });
  }

  // `count` words of the sum from `steps` on, for a vector of columns. Spare lanes repeat the last column.
  void PackSquares(const Panel& panel, const Index& first_column, Indices steps, int64 count) {
    kernel::Evaluator evaluator = scope_.NewEvaluator(stage_);
    const int64 axis = t_.sums.back().axes[0];
    for (int64 done = 0; done < count; done += t_.width) {
      std::vector<Value> columns;
      for (int64 c = 0; c < t_.width; ++c) {
        Index column = first_column + c;
        if (column.max() >= panel.columns) column = AsIndex(Min(Emit(column), panel.columns - 1), 0, panel.columns - 1);
        Indices point = block_corner_;
        t_.PlaceInSum(steps, cut_start_, point);
        t_.columns.Place(panel.first_column + column, point);
        point[axis] = point[axis] * t_.factors;
        columns.push_back(factors_.AlongSum(evaluator, 1, point, axis, t_.width, (count - done) * t_.factors));
      }
      const std::vector<Value> rows = kernel::Transposed(columns);
      for (int64 r = 0; r < std::min<int64>(t_.width, count - done); ++r) {
        packed_b_.Write(PackedOffset(packed_b_, SlotOf(panel), steps, first_column + Index::Lane({t_.width, t_.width})),
                        rows[r]);
        steps.back() = steps.back() + 1;
      }
    }
  }

  void PackAlongSum(const Panel& panel) {
    const Dims outer(block_extents_.begin(), block_extents_.end() - 1);
    const int64 length = block_extents_.back();
    const int64 run = t_.pack_run * t_.width;
    ForIndex(b_, CeilDiv(panel.columns, t_.width), [&](const Index& vector) {
      ForIndex(b_, Product(outer), [&](const Index& step) {
        const auto pack = [&](const Index& start, int64 count) {
          PackSquares(panel, vector * t_.width, Joined(index::Unflatten(step, outer), {start}), count);
        };
        ForIndex(b_, length / run, [&](const Index& number) { pack(number * run, run); });
        pack(length - length % run, length % run);
      });
    });
  }

  void PackPanel(const Panel& panel) {
    if (t_.pack_run > 0) return PackAlongSum(panel);
    if (t_.factors > 1) return PackWords(panel);
    Pack(1, panel.columns == t_.panel_columns ? t_.pack_panel : t_.pack_last_panel, panel.first_column, packed_b_,
         SlotOf(panel));
  }

  // The first of each group of tiles packs the rows of all.
  void PackRowsIfDue(const Index& tile, const Index& in_chunk) {
    const int64 count = t_.packed_tiles * t_.tile_rows;
    const int64 last = t_.rows.size() - count;
    const Value in_group = Emit(in_chunk % t_.packed_tiles);
    first_packed_row_ = AsIndex(Min((Emit(tile) - in_group) * t_.tile_rows, last), 0, last);
    b_.If(Eq(in_group, 0), [&] { Pack(0, t_.pack_rows, first_packed_row_, packed_a_, 0); });
  }

  index::Lanes LanesOf(const Panel& panel, int64 number) const {
    return {t_.width, static_cast<int>(std::min<int64>(t_.width, panel.columns - number * t_.width))};
  }

  // The columns of a panel's vector `number`.
  Index ColumnsOf(const Panel& panel, int64 number) const {
    return Index::Lane(LanesOf(panel, number)) + number * t_.width;
  }

  // `pause` is called now and then between steps.
  void ForEachStep(Indices steps, bool unrolled, const std::function<void(const Indices&)>& body,
                   const std::function<void()>& pause) {
    if (steps.size() == block_extents_.size()) return body(steps);
    const int64 extent = block_extents_[steps.size()];
    const Value first = steps.size() == t_.cut - t_.outer ? repeated_steps_ : b_.Int(0);
    const auto inner = [&](const Index& step) { ForEachStep(Joined(steps, {step}), unrolled, body, pause); };
    if (unrolled) {
      for (int64 step = 0; step < extent; ++step) inner(step);
    } else if (t_.partials > 1 && steps.size() + 1 == block_extents_.size()) {
      ForIndex(b_, extent / t_.partials, [&](const Index& round) {
        for (int64 partial = 0; partial < t_.partials; ++partial) inner(round * t_.partials + partial);
      });
      for (int64 step = extent - extent % t_.partials; step < extent; ++step) inner(step);
    } else if (pause && steps.size() + 1 == block_extents_.size()) {
      const Value last = NeededSteps(steps);
      b_.For(first, last, StepsBetweenPauses(), [&](Value start) {
        pause();
        ForIndex(b_, start, Min(start + StepsBetweenPauses(), last), extent, inner);
      });
    } else {
      ForIndex(b_, first, steps.size() + 1 == block_extents_.size() ? NeededSteps(steps) : b_.Int(extent), extent,
               inner);
    }
  }

  int64 TilesPerBlock() const { return sum_blocks_ == 1 ? t_.tiles() : t_.chunk_tiles(); }
  int64 StepsBetweenPauses() const { return std::min(block_extents_.back(), kStepsBetweenPrefetches); }

  // Gives a function that prefetches a few more rows of this panel's place in the next block of B.
  std::function<void()> Prefetcher(const Index& tile_in_block, const Panel& panel) {
    if (t_.b_source == nullptr || t_.b_ahead > 0) return {};
    // If B is transposed, a "row" is as many elements of one column.
    const int64 length = Product(block_extents_);
    const int64 pieces = t_.offsets[1].StrideOf(dot_.rank() - 1) == 1 ? 0 : CeilDiv(length, t_.panel_columns);
    const int64 rows = pieces == 0 ? length : pieces * panel.columns;
    const int64 pauses = length / block_extents_.back() * CeilDiv(block_extents_.back(), StepsBetweenPauses());
    const int64 rows_per_pause = CeilDiv(rows, pauses * TilesPerBlock());
    const Variable next_row = b_.NewVariable(Emit(tile_in_block) * (pauses * rows_per_pause));

    const Index block = (block_ + 1) % sum_blocks_;
    const Value skipped = Select(Eq(Emit(block), 0), Emit(last_panel_ - first_panel_) * t_.panel_columns, 0);
    const Index column =
        AsIndex(Min(Emit(panel.first_column) + skipped, t_.columns.size() - 1), 0, t_.columns.size() - 1);
    Indices corner = corner_;
    const Index cut_start = PlaceSumBlock(block, corner);
    t_.columns.Place(column, corner);
    return [=, this] {
      const Value first = next_row.Get();
      next_row.Set(first + rows_per_pause);
      ForIndex(b_, first, Min(first + rows_per_pause, rows), rows, [&](const Index& row) {
        Indices point = corner;
        t_.PlaceInSum(index::Unflatten(pieces == 0 ? row : 0, block_extents_), cut_start, point);
        if (pieces > 0) point[dot_.rank() - 1] = point[dot_.rank() - 1] + row / pieces;
        const Index along = pieces == 0 ? 0 : row % pieces * t_.panel_columns;
        Prefetch(scope_.BufferOf(t_.b_source), t_.offsets[1].Substitute(point) + along, t_.panel_columns);
      });
    };
  }

  void Prefetch(const MemRef& buffer, const Index& offset, int64 count) {
    for (int64 at = 0; at < count; at += target::kLineBytes / BytesOf(buffer.scalar))
      b_.Prefetch(buffer.AddressOf(offset + at), 2);
  }

  // The rows of a tile are too short for the processor to see them coming.
  void PrefetchEpilogue(const Index& first_row, const Panel& panel) {
    if (!t_.prefetches_epilogue) return;
    b_.If(Eq(Emit(block_), sum_blocks_ - 1), [&] {
      ForIndex(b_, t_.tile_rows, [&](const Index& r) {
        const Indices point = PointAt(first_row + r, panel.first_column);
        const Index here =
            index::RowMajorOffset(Pick(index::AxisSymbols(stage_.domain), Sequence(dot_.rank())), dot_.dims());
        for (const auto* accesses : {&stage_.reads, &stage_.writes}) {
          for (const plan::Access& access : *accesses) {
            if (access.offset == here) Prefetch(scope_.BufferOf(access.array), here.Substitute(point), panel.columns);
          }
        }
      });
    });
  }

  bool has_matrices() const { return t_.factors == 8; }

  // The sums that stand for the first of two rows hold the left half of each vector of columns, for both rows.
  void MultiplyPairs(Value rows, const std::vector<Value>& columns, std::span<const Variable> sums) {
    for (size_t i = 0; i < 2 * columns.size(); ++i) {
      const Value all = b_.Splat(columns[i % columns.size()], t_.width);
      sums[i].Set(factors_.MulAdd(rows, b_.Shuffle(all, all, Sequence(2, i < columns.size() ? 0 : 2)), sums[i].Get()));
    }
  }

  void SeparatePairs(std::span<const Variable> sums) {
    for (size_t v = 0; v < sums.size() / 2; ++v) {
      const Value left = sums[v].Get();
      const Value right = sums[sums.size() / 2 + v].Get();
      sums[v].Set(b_.Shuffle(left, right, factors_.is_swapped() ? Dims{0, 2, 4, 6} : Dims{0, 1, 4, 5}));
      sums[sums.size() / 2 + v].Set(
          b_.Shuffle(left, right, factors_.is_swapped() ? Dims{1, 3, 5, 7} : Dims{2, 3, 6, 7}));
    }
  }

  void TileIfNeeded(const Index& tile, const Index& in_chunk, const Panel& panel) {
    UnlessIdleIn(stage_.idle, tile, panel, [&] { b_.Confined([&] { Tile(tile, in_chunk, panel); }); });
  }

  void Tile(const Index& tile, const Index& in_chunk, const Panel& panel) {
    const int64 vectors = CeilDiv(panel.columns, t_.width);
    const Index first_row = StartOf(b_, tile, t_.tile_rows, t_.rows.size());
    const Index packed_row =
        t_.packed_tiles == 0 ? Index(0)
                             : AsIndex(Emit(first_row - first_packed_row_), 0, (t_.packed_tiles - 1) * t_.tile_rows);
    PrefetchEpilogue(first_row, panel);
    const std::function<void()> prefetch_b = Prefetcher(sum_blocks_ == 1 ? tile : in_chunk, panel);
    std::vector<Variable> sums;
    const int64 count = t_.tile_rows * vectors;
    for (int64 i = 0; i < count * t_.partials; ++i)
      sums.push_back(b_.NewVariable(b_.Splat(b_.Number(scalar_, 0), t_.width)));

    const bool a_is_vector =
        index::LanesOf(index::DotOperand(dot_, 0, PointAt(0, panel.first_column + ColumnsOf(panel, 0))).index).width >
        1;
    const auto multiply = [&](const Indices& steps) {
      const int64 partial = FloorMod(steps.back().constant(), t_.partials);
      kernel::Evaluator evaluator = scope_.NewEvaluator(stage_);
      Indices at_step = block_corner_;
      t_.PlaceInSum(steps, cut_start_, at_step);
      const auto read_a = [&](int64 r, int64 vector) {
        Indices point = at_step;
        t_.rows.Place(first_row + r, point);
        t_.columns.Place(panel.first_column + ColumnsOf(panel, vector), point);
        return factors_.At(evaluator, 0, point);
      };
      std::vector<Value> columns;
      for (int64 v = 0; v < vectors; ++v) {
        columns.push_back(t_.packs ? packed_b_.Read(PackedOffset(packed_b_, SlotOf(panel), steps, ColumnsOf(panel, v)))
                                   : ReadB(evaluator, steps, panel, v));
      }
      const std::span<const Variable> own = std::span(sums).subspan(partial * count, count);
      for (int64 r = 0; has_matrices() && r < t_.tile_rows; r += 2)
        MultiplyPairs(b_.Vector({read_a(r, 0), read_a(r + 1, 0)}), columns, own.subspan(r * vectors));
      if (has_matrices()) return;
      for (int64 r = 0; r < t_.tile_rows; ++r) {
        Value a;
        for (int64 v = 0; v < vectors; ++v) {
          if (v == 0 && t_.packed_tiles > 0) {
            a = packed_a_.Read(PackedOffset(packed_a_, 0, steps, packed_row + r));
          } else if (v == 0 || a_is_vector) {
            a = read_a(r, v);
          }
          const Variable& sum = own[r * vectors + v];
          sum.Set(factors_.MulAdd(a, t_.factors > 1 ? b_.Splat(columns[v], t_.width) : columns[v], sum.Get()));
        }
      }
    };
    plan::Margins unneeded = stage_.idle_sums;
    std::erase_if(unneeded, [&](const plan::Margin& margin) { return std::ranges::count(stage_.idle, margin) > 0; });
    UnlessIdleIn(unneeded, tile, panel, [&] { ForEachStep({}, t_.unrolls_sum, multiply, prefetch_b); });
    for (int64 half = count * t_.partials / 2; half >= count; half /= 2) {
      for (int64 i = 0; i < half; ++i) sums[i].Set(sums[i].Get() + sums[half + i].Get());
    }
    sums.resize(count);
    for (int64 r = 0; has_matrices() && r < t_.tile_rows; r += 2)
      SeparatePairs(std::span(sums).subspan(r * vectors, 2 * vectors));
    Finish(sums, tile, first_row, sum_blocks_ == 1 ? Index(0) : in_chunk * t_.block_panels() + panel.in_block, panel);
  }

  Indices PointAt(const Index& row, const Index& column) const {
    Indices point = corner_;
    t_.rows.Place(row, point);
    t_.columns.Place(column, point);
    return point;
  }

  void Finish(const std::vector<Variable>& sums, const Index& tile, const Index& first_row, const Index& slot,
              const Panel& panel) {
    const int64 vectors = CeilDiv(panel.columns, t_.width);
    const auto each_sum = [&](const std::function<void(const Variable&, int64, int64)>& body) {
      for (int64 i = 0; i < std::ssize(sums); ++i) body(sums[i], i / vectors, i % vectors);
    };
    if (t_.maps_in_registers) {
      return each_sum([&](const Variable& sum, int64 r, int64 v) {
        const Index columns = ColumnsOf(panel, v);
        Map(PointAt(first_row + r, panel.first_column + columns),
            columns.lanes().width > 1 ? sum.Get() : b_.Lane(sum.Get(), 0));
      });
    }
    const Index lane = Index::Lane({t_.width, t_.width});
    const auto held = [&](int64 r, int64 v) { return sums_.OffsetOf({slot, r, lane + v * t_.width}); };
    b_.If(Emit(block_) > 0, [&] {
      each_sum([&](const Variable& sum, int64 r, int64 v) { sum.Set(sum.Get() + sums_.Read(held(r, v))); });
    });
    each_sum([&](const Variable& sum, int64 r, int64 v) { sums_.Write(held(r, v), sum.Get()); });
    b_.If(Eq(Emit(block_), sum_blocks_ - 1), [&] {
      ForIndex(b_, Emit(tile * t_.tile_rows - first_row), b_.Int(t_.tile_rows), t_.tile_rows, [&](const Index& r) {
        Epilogue(first_row + r, sums_.OffsetOf({slot, r, 0}), panel);
      });
    });
  }

  void Map(const Indices& point, Value product) {
    PointEvaluator evaluator(scope_, stage_);
    evaluator.set_product(product);
    evaluator.Map(point);
    evaluator.Flush();
  }

  // Runs the stage's maps over one row of a tile, while it is still in L1.
  void Epilogue(const Index& row, const Index& held_at, const Panel& panel) {
    const auto visit = [&](const Index& column) {
      Map(PointAt(row, panel.first_column + column), sums_.Read(held_at + column));
    };
    const int64 full = panel.columns / t_.width;
    int widening = t_.epilogue_widening;
    while (full % widening != 0) widening /= 2;
    const int width = t_.width * widening;
    const int64 looped = full * stage_.cost > kMaxUnrolledEpilogueCost ? full : 0;
    ForIndex(b_, looped / widening, [&](const Index& v) { visit(v * width + Index::Lane({width, width})); });
    for (int64 v = looped; v < CeilDiv(panel.columns, t_.width); ++v) visit(ColumnsOf(panel, v));
  }

  Scope& scope_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const Box& box_;
  const ir::Node& dot_;
  const Scalar scalar_;
  const schedule::Tiling& t_;
  const Factors factors_;
  const int64 sum_blocks_;
  const Dims block_extents_;
  MemRef packed_b_;
  MemRef packed_a_;
  MemRef sums_;

  // Where the code being emitted is.
  Indices corner_;
  Index first_panel_;
  Index last_panel_;
  Index first_tile_;
  Index last_tile_;
  Index first_packed_row_;
  Index block_;
  Indices block_corner_;
  Index cut_start_;
  Value repeated_steps_;  // of the last block, which the one before it has done
};

}  // namespace

void EmitContraction(Scope& scope, const Assignment& job) { ContractionEmitter(scope, job).Run(job.schedule.division); }

}  // namespace ingot::cpu

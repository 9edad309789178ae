// Tiles for a contraction whose vectors run along the sum.
#include <bit>

#include "schedule/operands.h"

namespace ingot::schedule {
namespace {

constexpr int64 kMaxInnerRows = 32;
constexpr int64 kMaxInnerTileRows = 8;
constexpr int64 kMaxInnerTileColumns = 8;
constexpr int64 kMaxUnrolledCodes = 8;
// A lane's sum is no longer than a block of another tile's.
constexpr int64 kLongestLaneSum = 4096;
constexpr int kMaxNodesToSearch = 64;
constexpr int64 kMaxStagedElements = 4096;
constexpr int64 kMinStreamedBytes = 16 << 10;

class InnerTiler {
 public:
  InnerTiler(const Setting& setting, const ProductOperands& operands)
      : setting_(setting), operands_(operands), extents_(setting.box.extents), column_(operands.dot.rank() - 1) {
    Dims batch;
    Dims rows;
    for (int64 axis = 0; axis < column_; ++axis) (operands.Uses(1, axis) ? batch : rows).push_back(axis);
    t_.batch = AxisGroup::Of(setting.box, batch);
    t_.rows = AxisGroup::Of(setting.box, rows);
    t_.vector_axis = operands.b_run;
    t_.factors = operands.factors;
    t_.unpacks_b = operands.unpacks_b;
    t_.width = setting.target.vector_bytes / static_cast<int>(ByteWidth(operands.dot.type()));
    t_.panel_columns = std::min<int64>(std::max<int64>(t_.width, kMaxInnerTileColumns),
                                       static_cast<int64>(std::bit_floor(static_cast<uint64>(extents_[column_]))));
    Dims looped;
    Dims unrolled;
    for (const int64 axis : setting.stage.reduced) {
      const bool shares_loads =
          !operands.offsets[1].Uses(axis) && Product(Pick(extents_, unrolled)) * extents_[axis] <= kMaxUnrolledCodes;
      if (axis != t_.vector_axis) (shares_loads ? unrolled : looped).push_back(axis);
    }
    t_.looped = AxisGroup::Of(setting.box, looped);
    t_.unrolled = AxisGroup::Of(setting.box, unrolled);
    // Two vectors share a scale, and the loop's own instructions.
    const int64 lanes = t_.width * t_.factors;
    const int64 least = unrolled.empty() && extents_[t_.vector_axis] % (2 * lanes) == 0 ? 2 * lanes : lanes;
    t_.step_vectors = std::lcm(operands.PeriodAlong(t_.vector_axis), least) / lanes;
    ChooseTile();
    ChooseStreams();
    int budget = kMaxNodesToSearch;
    FindStaged(operands.elements[1], budget);
    // One that is read in two places may be read outside the tile's own.
    const std::vector<InnerTiling::Staged> found = t_.staged;
    std::erase_if(t_.staged, [&](const InnerTiling::Staged& x) {
      return budget < 0 || std::ranges::count(found, x.node, &InnerTiling::Staged::node) > 1;
    });
  }

  StageSchedule operator()(int64 threads) const {
    const target::Hardware& hardware = setting_.target.hardware;
    const int64 items = t_.batch.size() * CeilDiv(extents_[column_], t_.panel_columns);
    const double cycles =
        tile_.candidates[0].cycles * setting_.reference.hardware.multiplies_per_cycle / hardware.multiplies_per_cycle +
        static_cast<double>(items * t_.rows.size() * setting_.stage.cost) / hardware.instructions_per_cycle;
    return {t_, Divided(items, cycles, threads), cycles, {tile_}};
  }

 private:
  int64 Steps() const { return t_.looped.size() * CeilDiv(extents_[t_.vector_axis], t_.step()); }

  void ChooseTile() {
    const target::Hardware& hardware = setting_.reference.hardware;
    const int64 m = t_.rows.size();
    const int64 vectors = Steps() * t_.step_vectors * t_.unrolled.size();
    const bool a_is_near = 2 * m * vectors * setting_.target.vector_bytes <= hardware.l1_bytes;
    // Unpacking keeps a column's codes and its scale beside its weights.
    const int64 per_column = t_.unpacks_b ? 3 : 1;
    for (int64 columns = 1; columns <= std::min(t_.panel_columns, kMaxInnerTileColumns); columns *= 2) {
      for (int64 rows = 1; rows <= std::min(m, kMaxInnerTileRows); ++rows) {
        if ((rows + per_column) * columns + per_column > setting_.target.vector_registers) break;
        const auto products = static_cast<double>(rows * columns);
        const auto loads = static_cast<double>(rows + columns);
        const double work =
            (products + static_cast<double>(columns * operands_.b_cost)) / hardware.multiplies_per_cycle;
        const double arriving = a_is_near ? 0 : 2 * static_cast<double>(rows);
        // Each column is another stream of memory.
        const double step = std::max({work, loads / 2, arriving, columns > 2 ? 0 : target::kArithmeticLatency}) +
                            loads / 8 + (columns > 4 ? static_cast<double>(columns) / 8 : 0);
        const double tile = step * static_cast<double>(vectors) + 2 * products + 3 * target::kLaneSumCycles;
        const auto tiles =
            static_cast<double>(t_.batch.size() * CeilDiv(m, rows) * CeilDiv(extents_[column_], columns));
        if (!tile_.Offer({"{} by {}", {rows, columns}, tile * tiles})) continue;
        t_.tile_rows = rows;
        t_.tile_columns = columns;
      }
    }
  }

  Index AtStartOfSum(const Index& offset) const {
    Indices start = index::AxisSymbols(setting_.stage.domain);
    for (const int64 axis : setting_.stage.reduced) start[axis] = 0;
    return offset.Substitute(start);
  }

  void FindStaged(const index::Element& element, int& budget) {
    const ir::Value node = element.node;
    if (--budget < 0 || setting_.graph.IsLoaded(node, setting_.stage) || node->operands.empty()) return;
    if (ir::IsElementwise(node->op) && t_.width * node->size() <= operands_.dot.operands[1]->size()) {
      const Index offset = index::RowMajorOffset(element.index, node->dims());
      const Index first = AtStartOfSum(offset);
      const Index along = offset - first;
      const int64 per_column = offset.StrideOf(column_).value_or(0);
      if (per_column > 1 && along.min() == 0 && along.max() < per_column &&
          per_column * t_.tile_columns <= kMaxStagedElements && first.max() + per_column <= node->size() &&
          !offset.DependsOnData())
        t_.staged.push_back({node, first, per_column * t_.tile_columns});
      return;
    }
    for (const index::Input& input : index::InputsOf(element, index::OpaqueIndex)) FindStaged(input.element, budget);
  }

  // A tile's columns are short runs side by side, which the processor does not follow. Together they are one run.
  void ChooseStreams() {
    const plan::Stage& stage = setting_.stage;
    int64 column_bytes = 0;
    for (const plan::Access& read : stage.reads) {
      const Shape& shape = setting_.graph.arrays.ShapeOf(read.array);
      const int64 stride = read.offset.StrideOf(column_).value_or(0);
      const Index first = AtStartOfSum(read.offset);
      const bool is_dense = stride > 1 && 2 * (read.offset.max() - first.max() + 1) > stride;
      if (!is_dense || read.offset.DependsOnData() || setting_.tiles.contains(read.array) ||
          ByteSize(shape) < kMinStreamedBytes ||
          std::ranges::count(t_.streams, read.array, &InnerTiling::Stream::array) > 0)
        continue;
      t_.streams.push_back({read.array, first, CeilDiv(stride * t_.tile_columns, Steps())});
      column_bytes += stride * ByteWidth(shape.element_type());
    }
    if (column_bytes > 0)
      t_.columns_ahead = RoundUp(CeilDiv(2 * target::kPrefetchBytes, column_bytes), t_.tile_columns);
  }

  const Setting setting_;
  const ProductOperands operands_;
  const Dims extents_;
  const int64 column_;
  InnerTiling t_;
  Decision tile_ = {"tile"};
};

}  // namespace

Divider ChooseInnerTiles(const Setting& setting, const ProductOperands& operands) {
  const int64 axis = operands.b_run;
  const plan::Stage& stage = setting.stage;
  const int64 lanes = setting.target.vector_bytes / ByteWidth(operands.dot.operands[0]->type());
  if (axis < 0 || operands.offsets[0].StrideOf(axis) != 1 || operands.Uses(0, operands.dot.rank() - 1) ||
      operands.pads_b || operands.AllRows() > kMaxInnerRows ||
      Product(Pick(stage.domain, stage.reduced)) > kLongestLaneSum * lanes)
    return {};
  return InnerTiler(setting, operands);
}

}  // namespace ingot::schedule

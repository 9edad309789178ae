// A stream's matrices exist a block at a time, in the registers where its products leave them. Each thread computes on
// the elements that it holds, and they go on from there into the sinks.
#include <bit>

#include "backends/gpu/runs.h"
#include "backends/gpu/schedules.h"
#include "backends/gpu/warp_sums.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

using ir::Op;

plan::GraphPlan WithOnlyParametersStored(const ir::GraphPtr& callee) {
  plan::GraphPlan plan(callee);
  for (const ir::Value node : callee->nodes()) plan.stored.push_back(node->op == Op::kParameter);
  return plan;
}

class StreamEmitter {
 public:
  StreamEmitter(Group& outer, const plan::Stage& stage, const schedule::StreamTiling& tiling)
      : outer_(outer),
        b_(outer.builder()),
        stage_(stage),
        node_(*stage.members[0]),
        t_(tiling),
        plan_(WithOnlyParametersStored(node_.regions[0])),
        group_(b_, plan_, {}),
        batch_dims_(stage.domain.begin(), stage.domain.end() - 2),
        rows_(stage.domain[batch_dims_.size()]),
        columns_(stage.domain.back()) {
    group_.EnterBatch();
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const ir::Value parameter = plan_.graph->parameters()[i];
      group_.Bind(plan_.arrays.Of(parameter), outer.BufferOf(node_.operands[i]).pointer, parameter->dims());
    }
  }

  void Run() {
    const int64 tile = t_.warps * t_.per_warp;
    const int64 tiles = CeilDiv(rows_, tile);
    outer_.ForEachBatch(Product(batch_dims_) * tiles, [&](const Index& number) {
      // The last rows come first, since under a causal mask they have the most to do.
      const Index own = Index(tiles - 1) - number % tiles;
      batch_ = index::Unflatten(number / tiles, batch_dims_);
      first_row_ = own * tile;
      warp_row_ = group_.thread() / target::kWarpSize * t_.per_warp;
      Begin();
      const int64 blocks = CeilDiv(columns_, t_.block);
      ForEachBlock(
          group_, Bound(t_.first_blocks, own, 0), Bound(t_.last_blocks, own, blocks), blocks, 2,
          [&](const Index& block, const Index& slot) { return Fetch(false, block * t_.block, slot); },
          [&](const Index& block, const Index& slot) { Block(block * t_.block, slot); });
      for (const Sink& sink : sinks_) sink.sums ? FinishDot(sink) : FinishReduction(sink);
    });
  }

 private:
  struct Sink {
    ir::Value node;
    int array;
    std::optional<WarpSums> sums = {};       // of a dot
    std::optional<SharedTile> operand = {};  // its first, if matrix instructions do not take it
    std::vector<Variable> parts = {};        // of a reduction, for each of the thread's rows
  };

  void Begin() {
    for (const auto& operand : t_.operands)
      tiles_.emplace_back(group_, operand.staging, operand.node->type(), operand.has_rows ? 1 : 2);
    for (const std::function<void()>& finish : Fetch(true, first_row_, 0)) finish();
    for (const plan::Access& write : stage_.writes) {
      const ir::Value node = plan_.graph->results()[write.array - outer_.plan().arrays.Of(&node_)];
      Sink& sink = sinks_.emplace_back(Sink{node, write.array});
      if (node->op == Op::kReduce) {
        for (int64 i = 0; i < t_.per_warp / 8; ++i) sink.parts.push_back(b_.NewVariable(IdentityOf(sink)));
        continue;
      }
      sink.sums.emplace(group_, WorkingType(node->type()), t_.per_warp,
                        TileOf(node->operands[1], false).staging().block[1]);
      if (!schedule::UsesMatrixInstructions(*node, group_.target()))
        sink.operand.emplace(group_, schedule::Staging{.block = {t_.warps * t_.per_warp, t_.block}},
                             node->operands[0]->type(), 1);
    }
  }

  const SharedTile& TileOf(ir::Value node, bool has_rows) const {
    const auto found =
        std::ranges::find_if(t_.operands, [&](const auto& x) { return x.node == node && x.has_rows == has_rows; });
    return tiles_[found - t_.operands.begin()];
  }

  Fetches Fetch(bool rows, const Index& first, const Index& slot) const {
    Fetches fetches;
    for (size_t i = 0; i < tiles_.size(); ++i) {
      const ir::Value node = t_.operands[i].node;
      if (t_.operands[i].has_rows != rows) continue;
      Indices corner = batch_;
      corner.resize(node->rank());
      fetches.push_back(tiles_[i].Fetch(
          inner_,
          [&](const Indices& point) {
            return index::Element{node, point};
          },
          corner, {first, 0}, slot));
    }
    return fetches;
  }

  Value Bound(Dims table, const Index& tile, int64 otherwise) const {
    if (std::ranges::count(table, otherwise) == std::ssize(table)) return b_.Int(otherwise);
    table.resize(std::bit_ceil(table.size()));
    const Value skips = outer_.BufferOf(node_.operands.back()).Read(0);
    return Select(skips, b_.Lookup(Scalar::kI64, std::move(table), group_.Emit(tile)), otherwise);
  }

  Value IdentityOf(const Sink& sink) const {
    return kernel::ConstantElement(b_, *sink.node->operands[1]->Get<ir::ConstantValue>().literal);
  }
  static Value Combine(const Sink& sink, Value a, Value b) {
    return kernel::LowerBinary(ir::ReorderableOp(*sink.node->regions[0]).value(), sink.node->type(), a, b);
  }

  void Block(const Index& first_column, const Index& slot) {
    std::vector<std::pair<ir::Value, WarpSums>> products;
    for (const ir::Value dot : plan_.graph->nodes()) {
      if (dot->op != Op::kDot || std::ranges::count(plan_.graph->results(), dot) > 0) continue;
      products.emplace_back(dot, WarpSums(group_, WorkingType(dot->type()), t_.per_warp, t_.block));
      products.back().second.Add({TileOf(dot->operands[0], true), 0, 1, warp_row_},
                                 {TileOf(dot->operands[1], false), slot, 1, 0},
                                 schedule::UsesMatrixInstructions(*dot, group_.target()));
    }
    const WarpSums& layout = products[0].second;
    RunEvaluator evaluator(group_, inner_, 2);
    // Columns past the end give `nothing`.
    const auto element = [&](const Sink& sink, int64 i, int64 j, Value nothing) {
      for (const auto& [dot, sums] : products)
        evaluator.set_product(dot, kernel::ConvertElement(sums.At(i, j).Get(), WorkingType(dot->type()), dot->type()));
      const Index column = first_column + layout.ColumnOf(j);
      const Indices point = Joined(
          batch_, {group_.Clamped(first_row_ + warp_row_ + layout.RowOf(i), rows_), group_.Clamped(column, columns_)});
      const Value value = evaluator.At({sink.node->operands[0], point});
      return column.max() < columns_ ? value : Select(group_.Emit(column) < columns_, value, nothing);
    };
    for (const Sink& sink : sinks_) {
      const Value nothing = sink.sums ? b_.Int(kernel::ScalarOf(sink.node->operands[0]->type()), 0) : IdentityOf(sink);
      const auto own = [&](int64 i, int64 j) { return element(sink, i, j, nothing); };
      sink.sums ? AddToDot(sink, layout, own, slot) : AddToReduction(sink, layout, own);
    }
  }

  using Elements = std::function<Value(int64 i, int64 j)>;

  // Each block is summed by itself first, which keeps the chains short.
  static void AddToReduction(const Sink& sink, const WarpSums& layout, const Elements& elements) {
    for (int64 i = 0; i < layout.rows(); ++i) {
      Value part = elements(i, 0);
      for (int64 j = 1; j < layout.columns(); ++j) part = Combine(sink, part, elements(i, j));
      sink.parts[i].Set(Combine(sink, sink.parts[i].Get(), part));
    }
  }

  void AddToDot(const Sink& sink, const WarpSums& layout, const Elements& elements, const Index& slot) const {
    const WarpSums::Operand small{TileOf(sink.node->operands[1], false), slot, 0, 0};
    if (!sink.operand) return sink.sums->Add(elements, small);
    for (int64 i = 0; i < layout.rows(); ++i) {
      for (int64 j = 0; j < layout.columns(); ++j)
        sink.operand->Write(0, {warp_row_ + layout.RowOf(i), layout.ColumnOf(j)}, elements(i, j));
    }
    b_.Barrier();
    sink.sums->Add({*sink.operand, 0, 1, warp_row_}, small, false);
  }

  void FinishReduction(const Sink& sink) {
    const MemRef& result = outer_.BufferOf(sink.array);
    for (size_t i = 0; i < sink.parts.size(); ++i) {
      Value total = sink.parts[i].Get();
      for (const int64 distance : {1, 2}) total = Combine(sink, total, group_.Exchange(total, distance));
      const Index row = first_row_ + warp_row_ + group_.thread() % target::kWarpSize / 4 + static_cast<int64>(i) * 8;
      b_.If(Eq(group_.Emit(group_.thread() % 4), 0), [&] {
        group_.IfBelow(row, rows_,
                       [&](const Index& known) { result.Write(result.OffsetOf(Joined(batch_, {known})), total); });
      });
    }
  }

  void FinishDot(const Sink& sink) const {
    const ir::Node& dot = *sink.node;
    const WarpSums& sums = *sink.sums;
    const MemRef& result = outer_.BufferOf(sink.array);
    const Dims features(dot.operands[1]->dims().begin() + std::ssize(batch_) + 1, dot.operands[1]->dims().end());
    const Dims& permutation = dot.Get<ir::DotSpec>().permutation;
    const int64 pair = Product(features) % 2 == 0 ? 2 : 1;
    for (int64 i = 0; i < sums.rows(); ++i) {
      group_.IfBelow(first_row_ + warp_row_ + sums.RowOf(i), rows_, [&](const Index& row) {
        for (int64 j = 0; j < sums.columns(); j += pair) {
          if (sums.ColumnOf(j).min() >= Product(features)) continue;
          group_.IfBelow(sums.ColumnOf(j) / pair, Product(features) / pair, [&](const Index& number) {
            Indices offsets;
            std::vector<Value> values;
            for (int64 k = 0; k < pair; ++k) {
              const Indices index = Joined(Joined(batch_, {row}), index::Unflatten(number * pair + k, features));
              offsets.push_back(result.OffsetOf(permutation.empty() ? index : Pick(index, permutation)));
              values.push_back(kernel::ConvertElement(sums.At(i, j + k).Get(), WorkingType(dot.type()), dot.type()));
            }
            WriteInRuns(result, offsets, values);
          });
        }
      });
    }
  }

  Group& outer_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const ir::Node& node_;
  const schedule::StreamTiling& t_;
  // The callee, as one stage that computes all but its parameters.
  const plan::GraphPlan plan_;
  const plan::Stage inner_ = {};
  Group group_;
  const Dims batch_dims_;
  const int64 rows_;
  const int64 columns_;
  std::vector<SharedTile> tiles_;  // by operand
  std::vector<Sink> sinks_;
  Indices batch_;
  Index first_row_;
  Index warp_row_;  // within the tile
};

}  // namespace

void EmitStream(Launcher& launcher, const plan::Stage& stage, const schedule::StreamTiling& tiling) {
  launcher.Run([&](Group& group) { StreamEmitter(group, stage, tiling).Run(); }, tiling.warps * target::kWarpSize);
}

}  // namespace ingot::gpu

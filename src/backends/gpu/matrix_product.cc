// Matrix products and convolutions by matrix instructions.
#include "backends/gpu/runs.h"
#include "backends/gpu/schedules.h"
#include "backends/gpu/warp_sums.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

class ProductEmitter {
 public:
  ProductEmitter(Group& group, const plan::Stage& stage, const schedule::MatrixTiling& tiling)
      : group_(group),
        b_(group.builder()),
        stage_(stage),
        dot_(*stage.anchor()),
        t_(tiling),
        corner_(stage.domain.size()) {}

  void Run() {
    const Index warp = group_.thread() / target::kWarpSize;
    warps_ = {warp / t_.sides[1].warps, warp % t_.sides[1].warps};
    const Dims order = {t_.batch.size(), t_.sides[0].tiles() / t_.band, t_.sides[1].tiles(), t_.band};
    group_.ForEachBatch(Product(order), [&](const Index& number) {
      const Indices at = index::Unflatten(number, order);
      t_.batch.Place(at[0], corner_);
      first_ = {(at[1] * t_.band + at[3]) * t_.sides[0].tile(), at[2] * t_.sides[1].tile()};
      const WarpSums sums(group_, dot_.type(), t_.sides[0].per_warp, t_.sides[1].per_warp);
      Multiply(sums);
      Finish(sums);
    });
  }

 private:
  void Multiply(const WarpSums& sums) {
    const int64 top = group_.shared_top();
    const auto staged = [&](int side) {
      return SharedTile(group_, t_.sides[side].staging, dot_.operands[0]->type(), t_.slots);
    };
    const std::array tiles = {staged(0), staged(1)};
    const int64 depth = t_.sides[0].staging.block[1];
    const int64 blocks = CeilDiv(t_.sides[0].staging.sides[1].size(), depth);
    const auto fetch = [&](const Index& block, const Index& slot) {
      Fetches fetches;
      for (int side = 0; side < 2; ++side) {
        const auto source = [&](const Indices& point) {
          return index::DotOperand(dot_, t_.sides[side].operand, point);
        };
        fetches.push_back(tiles[side].Fetch(stage_, source, corner_, {first_[side], block * depth}, slot));
      }
      return fetches;
    };
    ForEachBlock(group_, b_.Int(0), b_.Int(blocks), blocks, t_.slots, fetch, [&](const Index&, const Index& slot) {
      const auto own = [&](int side) {
        return WarpSums::Operand{tiles[side], slot, 1, warps_[side] * t_.sides[side].per_warp};
      };
      sums.Add(own(0), own(1), true);
    });
    are_interleaved_ = {tiles[0].Interleaves(1), tiles[1].Interleaves(1)};
    group_.ReleaseShared(top);
  }

  // Each warp passes 16 rows at a time through shared memory. So the maps have one copy of their code, and whole rows.
  void Finish(const WarpSums& sums) {
    const auto& [down, across] = t_.sides;
    const int64 rows = down.warps * kFragmentSide;
    const MemRef slab = group_.Shared(kernel::ScalarOf(dot_.type()), {rows, across.tile() + 8});
    ForIndex(b_, down.per_warp / kFragmentSide, [&](const Index& round) {
      b_.Barrier();
      for (int64 i = 0; i < sums.rows(); ++i) {
        b_.If(Eq(group_.Emit(round), i / 2), [&] {
          const Index row = warps_[0] * kFragmentSide + sums.RowOf(i % 2, are_interleaved_[0]);
          Indices offsets;
          std::vector<Value> values;
          for (int64 j = 0; j < sums.columns(); ++j) {
            offsets.push_back(
                slab.OffsetOf({row, warps_[1] * across.per_warp + sums.ColumnOf(j, are_interleaved_[1])}));
            values.push_back(sums.At(i, j).Get());
          }
          WriteInRuns(slab, offsets, values);
        });
      }
      b_.Barrier();
      const int64 runs = across.tile() / t_.run;
      b_.Confined([&] {
        group_.ForEachItem(rows * runs, [&](const Index& item) {
          const Index own = item / runs;
          const Index row =
              first_[0] + own / kFragmentSide * down.per_warp + round * kFragmentSide + own % kFragmentSide;
          group_.IfBelow(row, down.staging.sides[0].size(), [&](const Index& known_row) {
            group_.IfBelow(
                first_[1] / t_.run + item % runs, across.staging.sides[0].size() / t_.run, [&](const Index& known_run) {
                  Map(known_row, known_run * t_.run, ReadRun(slab, slab.OffsetOf({own, item % runs * t_.run}), t_.run));
                });
          });
        });
      });
    });
  }

  void Map(const Index& row, const Index& column, const std::vector<Value>& products) {
    RunEvaluator evaluator(group_, stage_, t_.run);
    for (int i = 0; i < t_.run; ++i) {
      Indices point = corner_;
      t_.sides[0].staging.sides[0].Place(row, point);
      t_.sides[1].staging.sides[0].Place(column + i, point);
      evaluator.set_product(products[i]);
      evaluator.Map(point);
    }
    evaluator.Flush();
  }

  Group& group_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const ir::Node& dot_;
  const schedule::MatrixTiling& t_;
  Indices corner_;
  // By side.
  std::array<Index, 2> warps_;
  std::array<Index, 2> first_;
  std::array<bool, 2> are_interleaved_ = {};
};

}  // namespace

void EmitMatrixProduct(Launcher& launcher, const plan::Stage& stage, const schedule::MatrixTiling& tiling) {
  launcher.Run([&](Group& group) { ProductEmitter(group, stage, tiling).Run(); },
               tiling.sides[0].warps * tiling.sides[1].warps * target::kWarpSize);
}

}  // namespace ingot::gpu

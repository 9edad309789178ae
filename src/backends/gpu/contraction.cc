// Matrix products, and the convolutions that were lowered to them. A group takes a tile of the result, and stages both
// operands through shared memory a few steps of the sum at a time. Reading an operand's elements there is all that a
// window, a transpose, a pad or a conversion costs.
#include "backends/emit/points.h"
#include "backends/gpu/schedules.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

class Sum {
 public:
  Sum(kernel::Builder& builder, Scalar scalar, bool is_long)
      : zero_(builder.Number(scalar, 0)), block_(builder.NewVariable(zero_)) {
    if (is_long) earlier_ = builder.NewVariable(zero_);
  }

  void Add(Value a, Value b) const { block_.Set(MulAdd(a, b, block_.Get())); }
  Value Total() const { return earlier_.slot ? earlier_.Get() + block_.Get() : block_.Get(); }
  void EndBlock() const {
    earlier_.Set(Total());
    block_.Set(zero_);
  }

 private:
  Value zero_;
  Variable block_;
  Variable earlier_;
};

class ContractionEmitter {
 public:
  ContractionEmitter(Group& group, const plan::Stage& stage, const schedule::GroupTiling& tiling)
      : group_(group),
        b_(group.builder()),
        stage_(stage),
        dot_(*stage.anchor()),
        scalar_(kernel::ScalarOf(dot_.type())),
        sides_{Side{tiling.sides[0]}, Side{tiling.sides[1]}},
        batch_(tiling.batch),
        summed_(tiling.summed),
        depth_(tiling.depth),
        block_length_(tiling.block_length) {}

  void Run() {
    if (depth_ == 0) return OneByOne();
    sides_[0].thread = group_.thread() / sides_[1].threads;
    sides_[1].thread = group_.thread() % sides_[1].threads;
    // The spare elements put those of a column in different banks, and keep the rows aligned.
    for (Side& side : sides_) side.staged = group_.Shared(scalar_, {depth_, side.tile() + 4});
    const Dims tiles = {batch_.size(), sides_[0].tiles(), sides_[1].tiles()};
    group_.ForEachBatch(Product(tiles), [&](const Index& number) { Tile(index::Unflatten(number, tiles)); });
  }

 private:
  struct Side : schedule::GroupTiling::Side {
    Index thread = {};   // along this side
    Index first = {};    // of the tile
    MemRef staged = {};  // [step of the sum, position in the tile]

    Index PositionOf(const Index& own) const { return (own / run * threads + thread) * run + own % run; }
  };

  void Finish(const Indices& point, Value product) {
    emit::StageEvaluator evaluator(group_, stage_);
    evaluator.set_product(product);
    evaluator.Map(point);
    evaluator.Flush();
  }

  // A thread for each element of the result.
  void OneByOne() {
    const AxisGroup result = AxisGroup::Of(Box::Whole(stage_.domain), Sequence(dot_.rank()));
    group_.ForEachItem(result.size(), [&](const Index& item) {
      Indices corner(stage_.domain.size());
      result.Place(item, corner);
      const Sum sum(b_, scalar_, block_length_ > 0);
      ForIndex(b_, summed_.size(), [&](const Index& step) {
        Indices point = corner;
        summed_.Place(step, point);
        kernel::Evaluator evaluator = group_.NewEvaluator(stage_);
        sum.Add(ProductOperand(evaluator, dot_, 0, point), ProductOperand(evaluator, dot_, 1, point));
        if (block_length_ > 0) b_.If(Eq(group_.Emit(step % block_length_), 0), [&] { sum.EndBlock(); });
      });
      Finish(corner, sum.Total());
    });
  }

  // This thread's part of an operand's block, with the places in shared memory that it goes to. Positions past the edge
  // repeat the last one, whose results are dropped, and steps past the end are zeros.
  void Fetch(int number, const Indices& corner, const Index& block, std::vector<std::pair<Index, Value>>& fetched) {
    const Side& side = sides_[number];
    const int64 count = depth_ * side.tile();
    kernel::Evaluator evaluator = group_.NewEvaluator(stage_);
    for (int64 first = 0; first < count; first += group_.size()) {
      const Index item = (group_.thread() + first) % count;
      const Index step = side.is_along_sum ? item % depth_ : item / side.tile();
      const Index position = side.is_along_sum ? item / depth_ : item % side.tile();
      const Index in_sum = block * depth_ + step;
      Indices point = corner;
      side.axes.Place(group_.Clamped(side.first + position, side.axes.size()), point);
      summed_.Place(group_.Clamped(in_sum, summed_.size()), point);
      Value value = ProductOperand(evaluator, dot_, number, point);
      if (in_sum.max() >= summed_.size()) value = Select(group_.Emit(in_sum) < summed_.size(), value, 0);
      fetched.emplace_back(side.staged.OffsetOf({step, position}), value);
    }
  }

  void Multiply(const std::vector<Sum>& sums) {
    ForIndex(b_, depth_, [&](const Index& step) {
      std::array<std::vector<Value>, 2> values;
      for (int number = 0; number < 2; ++number) {
        const Side& side = sides_[number];
        for (int64 own = 0; own < side.per_thread; own += side.run) {
          const Value address = side.staged.AddressOf(side.staged.OffsetOf({step, side.PositionOf(own)}));
          const Value run = b_.Load({scalar_, static_cast<int>(side.run)}, address);
          for (int lane = 0; lane < side.run; ++lane) values[number].push_back(b_.Lane(run, lane));
        }
      }
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i].Add(values[0][i / values[1].size()], values[1][i % values[1].size()]);
    });
  }

  void Tile(const Indices& tile) {
    Indices corner(stage_.domain.size());
    batch_.Place(tile[0], corner);
    for (int side = 0; side < 2; ++side) sides_[side].first = tile[1 + side] * sides_[side].tile();
    const Dims own = {sides_[0].per_thread, sides_[1].per_thread};
    std::vector<Sum> sums;
    sums.reserve(Product(own));
    for (int64 i = 0; i < Product(own); ++i) sums.emplace_back(b_, scalar_, block_length_ > 0);

    // A block's loads are under way while the one before it is multiplied.
    const int64 blocks = CeilDiv(summed_.size(), depth_);
    ForIndex(b_, blocks + 1, [&](const Index& round) {
      std::array<std::vector<std::pair<Index, Value>>, 2> fetched;
      for (int side = 0; side < 2; ++side) Fetch(side, corner, group_.Clamped(round, blocks), fetched[side]);
      b_.If(group_.Emit(round) > 0, [&] { Multiply(sums); });
      if (block_length_ > 0) {
        b_.If(Eq(group_.Emit(round % (block_length_ / depth_)), 0),
              [&] { std::ranges::for_each(sums, &Sum::EndBlock); });
      }
      b_.Barrier();
      for (int side = 0; side < 2; ++side) {
        for (const auto& [offset, value] : fetched[side]) sides_[side].staged.Write(offset, value);
      }
      b_.Barrier();
    });

    // Through memory, so that the maps have one copy of their code.
    const MemRef totals{b_.Local(Product(own) * BytesOf(scalar_)), scalar_, own, {}, true};
    for (int64 i = 0; i < Product(own); ++i) totals.Write(i, sums[i].Total());
    ForIndex(b_, Product(own), [&](const Index& i) {
      const Indices mine = index::Unflatten(i, own);
      const auto if_inside = [&](int side, const IndexBody& body) {
        group_.IfBelow(sides_[side].first + sides_[side].PositionOf(mine[side]), sides_[side].axes.size(), body);
      };
      if_inside(0, [&](const Index& row) {
        if_inside(1, [&](const Index& column) {
          Indices point = corner;
          sides_[0].axes.Place(row, point);
          sides_[1].axes.Place(column, point);
          Finish(point, totals.Read(i));
        });
      });
    });
  }

  Group& group_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const ir::Node& dot_;
  const Scalar scalar_;
  std::array<Side, 2> sides_;
  const AxisGroup& batch_;
  const AxisGroup& summed_;
  const int64 depth_;
  const int64 block_length_;
};

}  // namespace

Value ProductOperand(kernel::Evaluator& evaluator, const ir::Node& dot, int side, const Indices& point) {
  return kernel::ConvertElement(evaluator.At(index::DotOperand(dot, side, point)), dot.operands[side]->type(),
                                dot.type());
}

void EmitContraction(Group& group, const plan::Stage& stage, const schedule::GroupTiling& tiling) {
  ContractionEmitter(group, stage, tiling).Run();
}

}  // namespace ingot::gpu

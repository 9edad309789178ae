#include "ops/neural/windows.h"

#include "base/error.h"
#include "ir/combiner.h"
#include "ops/compositions.h"
#include "ops/indexing.h"

namespace ingot::ops {
namespace {

ir::Window OverAllAxes(const ir::Window& window) { return Joined(ir::Window(2), window); }

}  // namespace

Expr ReduceWindows(Op op, Expr x, const ir::Window& window) {
  const Value start = StartOf(op, x);
  return x.With(x.builder->Emit(Op::kReduceWindow, {x, start}, window, {ir::BinaryRegion(op, x->type())}));
}

ir::Window RoundedUp(ir::Window window, Expr x) {
  for (int64 d = 0; d < std::ssize(window); ++d) {
    ir::WindowDimension& w = window[d];
    const int64 end = w.pad_low + SizeOf(x, d + 2);
    int64 last = RoundUp(end + w.pad_high - ReachOf(w), w.stride);
    if (last >= end) last -= w.stride;
    w.pad_high = last + ReachOf(w) - end;
  }
  return window;
}

Expr Convolve(Expr x, Expr kernel, const ir::Window& window, int64 groups) {
  const Dims order = Sequence(x->rank());
  return x.With(Convolution(*x.builder, x, kernel, {order, order, order, window, groups, 1, x->type()}));
}

Expr ConvolveTransposed(Expr x, Expr kernel, ir::Window window, int64 groups) {
  for (ir::WindowDimension& w : window)
    w = {w.size, 1, ReachOf(w) - 1 - w.pad_low, ReachOf(w) - 1 - w.pad_high, w.dilation, w.stride, true};
  return Convolve(x, Flatten(MoveDimension(Unflatten(kernel, 0, {groups, -1}), 2, 1), 0, 2), window, groups);
}

Expr Pool(Op op, Expr x, const ir::Window& window) { return ReduceWindows(op, x, OverAllAxes(window)); }

Expr AveragePool(Expr x, const ir::Window& window, const ir::Window& counted) {
  Dims sizes = {1, 1};
  ir::Window rest = window;
  for (size_t d = 0; d < window.size(); ++d) {
    sizes.push_back(SizeOf(x, static_cast<int64>(d) + 2) + counted[d].pad_low + counted[d].pad_high);
    rest[d].pad_low -= counted[d].pad_low;
    rest[d].pad_high -= counted[d].pad_high;
  }
  const Expr sums = Pool(Op::kAdd, x, window);
  if (std::ranges::any_of(rest, [](const ir::WindowDimension& w) { return w.pad_low > 0 || w.pad_high > 0; }))
    return sums / Pool(Op::kAdd, x.With(x.builder->Full(x->type(), sizes, 1)), rest);
  int64 count = 1;
  for (const ir::WindowDimension& w : window) count = Product({count, w.size});
  return sums / count;
}

Expr PoolPositions(Expr x, Expr numbers, const ir::Window& window) {
  const GraphPtr choose = RegionOf({x->type(), S64, x->type(), S64}, [](const Exprs& p) -> Exprs {
    const Expr is_better = AtMost(0, p[3]) & (Less(p[1], 0) | Less(p[0], p[2]) | (IsNan(p[2]) & ~IsNan(p[0])));
    return {Where(is_better, p[2], p[0]), Where(is_better, p[3], p[1])};
  });
  const Values operands = {x, numbers, x.builder->Full(x->type(), {}, 0), Index(*x.builder, -1)};
  return x.With(x.builder->Element(x.builder->Emit(Op::kReduceWindow, operands, OverAllAxes(window), {choose}), 1));
}

Expr FoldWindows(Expr columns, const Dims& sizes, const ir::Window& window) {
  Builder& b = *columns.builder;
  const int64 rank = std::ssize(window);
  Dims dims(2 * rank);
  for (int64 d = 0; d < rank; ++d) {
    dims[d] = window[d].size;
    dims[rank + d] = (sizes[d] + window[d].pad_low + window[d].pad_high - ReachOf(window[d])) / window[d].stride + 1;
  }
  Exprs places;
  for (int64 d = 0; d < rank; ++d)
    places.push_back(Iota(b, S64, dims, d) * window[d].dilation + Iota(b, S64, dims, rank + d) * window[d].stride -
                     window[d].pad_low);
  const Expr planes = Flatten(Unflatten(columns, 1, {-1, Product(std::span(dims).first(rank))}), 2, 4);
  const Expr updates = Unflatten(Transpose(planes, {2, 0, 1}), 0, dims);
  const Expr zeros(b, b.Full(columns->type(), Joined(sizes, DimsOf(planes, 0, 2)), 0));
  return Transpose(PutPoints(zeros, Stack(places, 2 * rank), updates, Op::kAdd),
                   Joined({rank, rank + 1}, Sequence(rank)));
}

Expr DepthToSpace(Expr x, int64 block, bool are_inner) {
  const Expr split = are_inner ? Transpose(Unflatten(x, 1, {-1, block, block}), {0, 1, 4, 2, 5, 3})
                               : Transpose(Unflatten(x, 1, {block, block, -1}), {0, 3, 4, 1, 5, 2});
  return Flatten(Flatten(split, 4, 6), 2, 4);
}

Expr SpaceToDepth(Expr x, int64 block, bool are_inner) {
  const Expr split = Unflatten(Unflatten(x, 3, {-1, block}), 2, {-1, block});
  return Flatten(Transpose(split, are_inner ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4}), 1, 4);
}

}  // namespace ingot::ops

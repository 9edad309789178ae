#include "ops/indexing.h"

#include "base/error.h"
#include "ir/combiner.h"

namespace ingot::ops {
namespace {

// For arrays that are no longer than `x` along the other axes.
ir::IndexingSpec AlongAxisSpec(Expr x, int64 axis) {
  const Dims others = Complement(x->rank(), {axis});
  return {{}, {axis}, others, others, {axis}, x->rank()};
}

Expr Corner(Expr x, Expr positions, int64 axis) {
  for (const int64 d : Complement(x->rank(), {axis})) x = Slice(x, d, 0, SizeOf(positions, d));
  return x;
}

}  // namespace

GraphPtr Combiner(PrimitiveType type, std::optional<Op> op) {
  return op ? ir::BinaryRegion(*op, type) : RegionOf({type, type}, [](const Exprs& p) -> Exprs { return {p[1]}; });
}

Expr FromEnd(Expr positions, Term size) {
  if (!IsSigned(positions->type())) return positions;
  positions = Convert(positions, ByteWidth(positions->type()) < 4 ? S32 : positions->type());
  return Where(Less(positions, 0), positions + size, positions);
}

Expr Take(Expr x, Expr positions, int64 axis, int64 batch) {
  axis = AxisOf(axis, x->rank());
  if (batch > 0 && axis != batch) return Take(MoveDimension(x, axis, batch), positions, batch, batch);
  const int64 added = positions->rank() - batch;
  ir::IndexingSpec spec{Complement(x->rank() - 1 + added, Joined(Sequence(batch), Sequence(added, axis))),
                        {axis},
                        Sequence(batch),
                        Sequence(batch),
                        {axis},
                        positions->rank(),
                        x->dims()};
  for (const int64 d : Joined(Sequence(batch), {axis})) spec.slice_sizes[d] = std::min<int64>(x->dims()[d], 1);
  return x.With(x.builder->Emit(Op::kGather, {x, positions}, spec));
}

Expr TakeAlongAxis(Expr x, Expr positions, int64 axis) {
  axis = AxisOf(axis, x->rank());
  ir::IndexingSpec spec = AlongAxisSpec(x, axis);
  x = Corner(x, positions, axis);
  for (const int64 size : x->dims()) spec.slice_sizes.push_back(std::min<int64>(size, 1));
  return x.With(x.builder->Emit(Op::kGather, {x, positions}, spec));
}

Expr TakePoints(Expr x, Expr points, int64 batch) {
  const int64 count = std::ssize(DimsOf(x, batch, batch + std::min(SizeOf(points, -1), x->rank() + 1)));
  ir::IndexingSpec spec{Sequence(x->rank() - batch - count, points->rank() - 1),
                        Sequence(count, batch),
                        Sequence(batch),
                        Sequence(batch),
                        Sequence(count, batch),
                        points->rank() - 1,
                        x->dims()};
  for (int64 d = 0; d < batch + count; ++d) spec.slice_sizes[d] = std::min<int64>(x->dims()[d], 1);
  return x.With(x.builder->Emit(Op::kGather, {x, points}, spec));
}

Expr PutAlongAxis(Expr x, Expr positions, Expr updates, int64 axis, std::optional<Op> op) {
  axis = AxisOf(axis, x->rank());
  const Expr corner = Corner(x, positions, axis);
  const Value put =
      x.builder->Emit(Op::kScatter, {corner, positions, updates}, AlongAxisSpec(x, axis), {Combiner(x->type(), op)});
  if (corner.value == x.value) return x.With(put);
  return x.With(
      x.builder->Emit(Op::kDynamicUpdateSlice, Joined({x.value, put}, Values(x->rank(), Index(*x.builder, 0)))));
}

Expr PutPoints(Expr x, Expr points, Expr updates, std::optional<Op> op) {
  const int64 count = std::ssize(DimsOf(x, 0, SizeOf(points, -1)));
  const ir::IndexingSpec spec{
      Sequence(x->rank() - count, points->rank() - 1), Sequence(count), {}, {}, Sequence(count), points->rank() - 1};
  return x.With(x.builder->Emit(Op::kScatter, {x, points, updates}, spec, {Combiner(x->type(), op)}));
}

Bounded TruePositions(Expr chosen) {
  const Expr ones = Convert(chosen, S64);
  const Expr places = Where(chosen, Cumulative(Op::kAdd, ones, 0, false, true), -1);
  return {PutAlongAxis(Full(ones, 0), places, Iota(*chosen.builder, S64, chosen->dims(), 0), 0), 0, Sum(ones, {0})};
}

Distinct Unique(Expr x, int64 axis, bool sorted) {
  axis = AxisOf(axis, x->rank());
  const Expr rows = Flatten(MoveDimension(x, axis, 0), 1, x->rank());
  const int64 count = rows->dims()[0];
  const Expr numbers = Iota(*x.builder, S64, {count}, 0);
  // Stable sorts from the last column to the first give the lexicographic order.
  const Expr order = Repeat(*x.builder, rows->dims()[1], {numbers}, {rows},
                            [](Expr i, const Exprs& state, const Exprs& fixed) -> Exprs {
                              const Expr column = PartAt(fixed[0], 1, fixed[0]->dims()[1] - 1 - i);
                              return {Take(state[0], Sorted(Take(column, state[0], 0), 0)[1], 0)};
                            })[0];
  const Expr ordered = Take(rows, order, 0);
  const Expr is_new = Equal(numbers, 0) | Reduce(Op::kOr, ~Equal(ordered, Take(ordered, Max(numbers - 1, 0), 0)), {1});
  const Bounded starts = TruePositions(is_new);
  Expr firsts = Where(Less(numbers, starts.count), Take(order, starts.array, 0), count);
  Expr inverse = PutAlongAxis(numbers, order, Cumulative(Op::kAdd, Convert(is_new, S64), 0) - 1, 0);
  if (!sorted) {
    const Exprs by_position = Sorted(firsts, 0);
    firsts = by_position[0];
    inverse = Take(PutAlongAxis(numbers, by_position[1], numbers, 0), inverse, 0);
  }
  const Expr counts = PutAlongAxis(Full(numbers, 0), inverse, Full(numbers, 1), 0, Op::kAdd);
  return {{Take(x, firsts, axis), axis, starts.count}, {firsts, 0, starts.count}, inverse, {counts, 0, starts.count}};
}

}  // namespace ingot::ops

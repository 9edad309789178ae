#include "ops/arrays.h"

#include <cmath>

#include "base/error.h"
#include "ir/combiner.h"

namespace ingot::ops {

int64 AxisOf(int64 axis, int64 rank) {
  if (axis < -rank || axis >= rank) Fail("there is no axis {} in an array of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Dims AxesOf(Dims axes, int64 rank) {
  for (int64& axis : axes) axis = AxisOf(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) Fail("an axis is given twice in {}", ListToString(axes));
  return axes;
}

int64 SizeOf(Expr x, int64 axis) { return x->dims()[AxisOf(axis, x->rank())]; }

Dims DimsOf(Expr x, int64 first, int64 last) {
  if (first < 0 || first > last || last > x->rank()) Fail("{} has too few dimensions", ToString(x->shape));
  return {x->dims().begin() + first, x->dims().begin() + last};
}

Expr Iota(Builder& builder, PrimitiveType type, const Dims& dims, int64 axis) {
  return {builder, builder.Iota(type, dims, AxisOf(axis, std::ssize(dims)))};
}

Expr Integers(Builder& builder, const Dims& values) { return {builder, builder.Constant(Literal::R1<int64>(values))}; }

Expr Floats(Builder& builder, const std::vector<double>& values, PrimitiveType type) {
  return Convert({builder, builder.Constant(Literal::R1<double>(values))}, type);
}

Dims BroadcastDims(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims both = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64& size = both[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1)
      Fail("the shapes {} and {} do not broadcast", ListToString(a), ListToString(b));
    size = size == 1 ? b[i] : size;
  }
  return both;
}

Expr BroadcastTo(Expr x, const Dims& dims) {
  if (BroadcastDims(x->dims(), dims) != dims)
    Fail("{} does not broadcast to {}", ToString(x->shape), ListToString(dims));
  return Broadcast(x, dims, Sequence(x->rank(), std::ssize(dims) - x->rank()));
}

Exprs Broadcasted(Exprs xs) {
  Dims dims;
  for (const Expr x : xs) dims = BroadcastDims(dims, x->dims());
  for (Expr& x : xs) x = BroadcastTo(x, dims);
  return xs;
}

Expr Elementwise(Op op, Expr a, Expr b) {
  const Exprs both = Broadcasted({a, b});
  return Apply(op, both[0], both[1]);
}

Expr AlongAxis(Expr values, int64 axis, Expr like) {
  if (values->size() == 1) return Broadcast(Reshape(values, {}), like->dims());
  return Broadcast(Reshape(values, {values->size()}), like->dims(), {AxisOf(axis, like->rank())});
}

Expr IsNan(Expr x) { return Compare(ir::Direction::kNe, x, x); }
Expr Clamp(Expr x, Term low, Term high) { return Min(Max(x, low), high); }

Expr FloorMod(Expr a, Expr b) {
  const Expr rest = a % b;
  if (IsUnsigned(a->type())) return rest;
  const Expr signed_zero = IsFloat(a->type()) ? Where(Less(b, 0), -0.0, Full(rest, 0)) : rest;
  return Where(Equal(rest, 0), signed_zero, Where(Less(rest, 0) ^ Less(b, 0), rest + b, rest));
}

Expr ExpandDims(Expr x, const Dims& axes) {
  Dims dims = x->dims();
  for (const int64 axis : AxesOf(axes, x->rank() + std::ssize(axes))) dims.insert(dims.begin() + axis, 1);
  return Reshape(x, dims);
}

Expr Unflatten(Expr x, int64 axis, Dims sizes) {
  axis = AxisOf(axis, x->rank());
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    *open = x->dims()[axis] / std::max<int64>(Product(sizes), 1);
  }
  return Reshape(x, Joined(Joined(DimsOf(x, 0, axis), sizes), DimsOf(x, axis + 1, x->rank())));
}

Expr Flatten(Expr x, int64 first, int64 last) {
  return Reshape(x, Joined(Joined(DimsOf(x, 0, first), {Product(DimsOf(x, first, last))}), DimsOf(x, last, x->rank())));
}

Expr Concatenate(const Exprs& parts, int64 axis) {
  if (parts.empty()) Fail("there is nothing to concatenate");
  return parts[0].With(parts[0].builder->Concatenate(ValuesOf(parts), AxisOf(axis, parts[0]->rank())));
}

Exprs Split(Expr x, int64 axis, const Dims& sizes) {
  axis = AxisOf(axis, x->rank());
  Exprs parts;
  int64 done = 0;
  for (const int64 size : sizes) {
    if (size < 0 || size > x->dims()[axis] - done) break;
    parts.push_back(Slice(x, axis, done, done + size));
    done += size;
  }
  if (parts.size() != sizes.size() || done != x->dims()[axis])
    Fail("axis {} of {} does not split into {}", axis, ToString(x->shape), ListToString(sizes));
  return parts;
}

Exprs SplitEvenly(Expr x, int64 axis, int64 count) { return Split(x, axis, Dims(count, SizeOf(x, axis) / count)); }

Expr StridedSlice(Expr x, int64 axis, int64 start, int64 stop, int64 step) {
  axis = AxisOf(axis, x->rank());
  const int64 size = x->dims()[axis];
  if (step == 0) Fail("a slice's step is 0");
  step = std::clamp(step, -size - 1, size + 1);
  const auto placed = [&](int64 at) {
    return step > 0 ? std::clamp<int64>(at < 0 ? at + size : at, 0, size)
                    : size - 1 - std::clamp<int64>(at < 0 ? at + size : at, -1, size - 1);
  };
  const int64 first = placed(start);
  if (step < 0) x = Reversed(x, {axis});
  return x.With(x.builder->SliceInDim(x, axis, first, std::max(first, placed(stop)), std::abs(step)));
}

Expr RepeatEach(Expr x, int64 axis, int64 count) {
  if (count == 1) return x;
  axis = AxisOf(axis, x->rank());
  Dims dims = x->dims();
  dims.insert(dims.begin() + axis + 1, count);
  return Flatten(Broadcast(x, dims, Complement(x->rank() + 1, {axis + 1})), axis, axis + 2);
}

Expr Tile(Expr x, int64 axis, int64 count) {
  axis = AxisOf(axis, x->rank());
  return count == 1 ? x : Flatten(RepeatEach(ExpandDims(x, {axis}), axis, count), axis, axis + 2);
}

Expr Pad(Expr x, Term value, const Dims& low, const Dims& high) {
  const Value filling = value.expr.value != nullptr ? value.expr.value : x.builder->Full(x->type(), {}, value.number);
  return x.With(x.builder->Emit(Op::kPad, {x, filling}, ir::PadSpec{low, high, Dims(x->rank())}));
}

Expr Extend(Expr x, int64 axis, int64 low, int64 high, Border border) {
  constexpr int64 kMostPeriods = 1024;
  axis = AxisOf(axis, x->rank());
  x = PadInDim(x, axis, std::min<int64>(low, 0), std::min<int64>(high, 0));
  if (low <= 0 && high <= 0) return x;
  const int64 size = x->dims()[axis];
  if (size == 0) Fail("axis {} of {} has no element to extend", axis, ToString(x->shape));
  if (border == Border::kEdge || size == 1) {
    return Concatenate({RepeatEach(Slice(x, axis, 0, 1), axis, std::max<int64>(low, 0)), x,
                        RepeatEach(Slice(x, axis, size - 1, size), axis, std::max<int64>(high, 0))},
                       axis);
  }
  // What follows the array before it repeats, and what precedes it.
  const Expr mirror = Reversed(x, {axis});
  const Expr after =
      border == Border::kWrap ? x : Concatenate({Slice(mirror, axis, 1, size), Slice(x, axis, 1, size)}, axis);
  const Expr before =
      border == Border::kWrap ? x : Concatenate({Slice(x, axis, 0, size - 1), Slice(mirror, axis, 0, size - 1)}, axis);
  const int64 period = after->dims()[axis];
  if (std::max(low, high) / kMostPeriods > period)
    TooLarge("the padding is over {} times as long as the array", kMostPeriods);
  const Expr left = Tile(before, axis, CeilDiv(std::max<int64>(low, 1), period));
  const Expr right = Tile(after, axis, CeilDiv(std::max<int64>(high, 1), period));
  return Concatenate({Slice(left, axis, SizeOf(left, axis) - std::max<int64>(low, 0), SizeOf(left, axis)), x,
                      Slice(right, axis, 0, std::max<int64>(high, 0))},
                     axis);
}

Expr StartOf(Op op, Expr x) {
  return x.With(op == Op::kAdd ? x.builder->Full(x->type(), {}, 0)
                               : x.builder->Constant(ir::IdentityOf(op, x->type())));
}

Expr Reduce(Op op, Expr x, const Dims& axes, bool keeps_dims) {
  const Dims sorted = AxesOf(axes, x->rank());
  const Value start = StartOf(op, x);
  const Expr reduced = x.With(x.builder->Reduce(op, x, start, sorted));
  return keeps_dims ? ExpandDims(reduced, sorted) : reduced;
}

Expr Mean(Expr x, const Dims& axes, bool keeps_dims) {
  const Expr sum = Sum(Convert(x, WorkingType(x->type())), axes, keeps_dims);
  return Convert(sum / Product(Pick(x->dims(), AxesOf(axes, x->rank()))), x->type());
}

Expr Cumulative(Op op, Expr x, int64 axis, bool reverse, bool exclusive) {
  axis = AxisOf(axis, x->rank());
  if (x->size() == 0) return x;
  const Expr start = StartOf(op, x);
  const Expr all =
      x.With(x.builder->Emit(Op::kScan, {x, start}, ir::ScanSpec{axis, reverse}, {ir::BinaryRegion(op, x->type())}));
  if (!exclusive) return all;
  Dims low(x->rank());
  Dims high(x->rank());
  high[axis] = -(low[axis] = reverse ? -1 : 1);
  return Pad(all, start, low, high);
}

Expr ArgExtreme(Op op, Expr x, int64 axis, bool last) {
  const int64 size = SizeOf(x, axis);
  if (size == 0) Fail("axis {} of {} is empty, and so has no extreme", axis, ToString(x->shape));
  const Expr is_extreme = Equal(x, Reduce(op, x, {axis}, true)) | IsNan(x);
  const Expr positions = Iota(*x.builder, size < int64{1} << 31 ? S32 : S64, x->dims(), axis);
  return Convert(Reduce(last ? Op::kMax : Op::kMin, Where(is_extreme, positions, last ? 0 : size - 1), {axis}), S64);
}

GraphPtr RegionOf(const std::vector<PrimitiveType>& types, const std::function<Exprs(const Exprs&)>& body) {
  Builder builder("function");
  Exprs parameters;
  for (const PrimitiveType type : types) parameters.emplace_back(builder, builder.Parameter(ArrayShape(type)));
  return builder.Finish(builder.Pack(ValuesOf(body(parameters))));
}

// With one zero and one NaN, the total order is the one wanted.
Expr SortsBefore(Expr a, Expr b, bool descending) {
  const bool is_float = IsFloat(a->type());
  const auto key = [&](Expr x) { return is_float ? Where(IsNan(x), NAN, Where(Equal(x, 0), 0, x)) : x; };
  return a.With(a.builder->Emit(Op::kCompare, {key(a), key(b)},
                                ir::Comparison{descending ? ir::Direction::kGt : ir::Direction::kLt, is_float}));
}

Exprs Sorted(Expr x, int64 axis, bool descending) {
  axis = AxisOf(axis, x->rank());
  const PrimitiveType type = x->type();
  const PrimitiveType position = x->dims()[axis] < int64{1} << 31 ? S32 : S64;
  const GraphPtr less = RegionOf({type, type, position, position},
                                 [&](const Exprs& p) -> Exprs { return {SortsBefore(p[0], p[1], descending)}; });
  const Exprs sorted = ExprsOf(
      *x.builder,
      x.builder->Unpack(x.builder->Emit(Op::kSort, {x, Iota(*x.builder, position, x->dims(), axis)}, axis, {less}), 2));
  return {sorted[0], Convert(sorted[1], S64)};
}

Exprs TopK(Expr x, int64 axis, int64 count, bool largest) {
  axis = AxisOf(axis, x->rank());
  if (count < 0 || count > x->dims()[axis])
    Fail("axis {} of {} does not have {} elements", axis, ToString(x->shape), count);
  Exprs found;
  if (largest) {
    const Expr keys = IsFloat(x->type()) ? Where(IsNan(x), NAN, x) : x;
    found = ExprsOf(*x.builder, x.builder->Unpack(
                                    x.builder->Emit(Op::kTopK, {MoveDimension(keys, axis, x->rank() - 1)}, count), 2));
    for (Expr& array : found) array = MoveDimension(array, x->rank() - 1, axis);
  } else {
    found = Sorted(x, axis);
    for (Expr& array : found) array = Slice(array, axis, 0, count);
  }
  return {found[0], Convert(found[1], S64)};
}

Expr MatMul(Expr a, Expr b) {
  if (a->rank() == 0 || b->rank() == 0)
    Fail("a matrix product takes no scalar, but has {} and {}", ToString(a->shape), ToString(b->shape));
  const auto dot = [&](const Dims& batch) {
    return a.With(a.builder->Emit(
        Op::kDot, {a, b}, ir::DotSpec{batch, batch, {a->rank() - 1}, {std::max<int64>(b->rank() - 2, 0)}, a->type()}));
  };
  if (b->rank() <= 2 || a->rank() == 1) return dot({});
  const Dims batch = BroadcastDims(DimsOf(a, 0, a->rank() - 2), DimsOf(b, 0, b->rank() - 2));
  for (Expr* x : {&a, &b}) *x = BroadcastTo(*x, Joined(batch, DimsOf(*x, (*x)->rank() - 2, (*x)->rank())));
  return dot(Sequence(std::ssize(batch)));
}

}  // namespace ingot::ops

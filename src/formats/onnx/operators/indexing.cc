// Operators whose positions are data.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

// Input 1, as positions along an axis of input 0.
Expr PositionsAlong(Site& s, int64 axis) {
  const int64 size = SizeOf(s[0], axis);
  // Exporters pick from shapes so often that checking each in the graph would take much of the reading's time.
  const Array known = IsInteger(s[1]->type()) ? s.bench().IfKnown(s[1]) : nullptr;
  bool fits = known != nullptr;
  for (int64 i = 0; fits && i < s[1]->size(); ++i)
    fits = ElementAsInteger(*known, i) >= 0 && ElementAsInteger(*known, i) < size;
  return fits ? s[1] : s.Within(FromEnd(s[1], size), size);
}

Expr PointsAfter(Site& s, int64 batch) {
  const Expr points = Convert(s[1], S64);
  const int64 count = std::min(SizeOf(points, -1), s[0]->rank() + 1);
  const Expr sizes = BroadcastTo(ops::Integers(s.bench(), DimsOf(s[0], batch, batch + count)), points->dims());
  return s.Within(FromEnd(points, sizes), sizes);
}

// `put` scatters updates into an array.
Expr Scattered(Site& s, const std::function<Expr(Expr, Expr, std::optional<Op>)>& put) {
  constexpr std::optional<Op> kOps[] = {std::nullopt, Op::kAdd, Op::kMul, Op::kMax, Op::kMin};
  const size_t reduction = s.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction < std::size(kOps)) return put(s[0], s[2], kOps[reduction]);
  const auto wide = [](Expr x) { return Convert(x, IsFloat(x->type()) ? F64 : IsSigned(x->type()) ? S64 : U64); };
  const Expr sums = put(wide(s[0]), wide(s[2]), Op::kAdd);
  const Expr counts = put(Full(sums, 1), Full(wide(s[2]), 1), Op::kAdd);
  return Convert((IsFloat(sums->type()) ? sums : sums - ops::FloorMod(sums, counts)) / counts, s[0]->type());
}

Results Gathered(Site& s) {
  const int64 axis = AxisOf(s.Integer("axis", 0), s[0]->rank());
  const Expr positions = PositionsAlong(s, axis);
  if (positions->size() == 0)
    return s.Full(s[0]->type(),
                  Joined(Joined(DimsOf(s[0], 0, axis), positions->dims()), DimsOf(s[0], axis + 1, s[0]->rank())), 0);
  if (const Array known = positions->rank() == 0 ? s.bench().IfKnown(positions) : nullptr)
    return Part(s[0], axis, ElementAsInteger(*known, 0));
  return Take(s[0], positions, axis);
}

Results ScatteredElements(Site& s) {
  const int64 axis = s.Integer("axis", 0);
  const Expr positions = PositionsAlong(s, axis);
  return Scattered(
      s, [&](Expr x, Expr updates, std::optional<Op> op) { return PutAlongAxis(x, positions, updates, axis, op); });
}

Results ScatteredPoints(Site& s) {
  const Expr points = PointsAfter(s, 0);
  return Scattered(s, [&](Expr x, Expr updates, std::optional<Op> op) { return PutPoints(x, points, updates, op); });
}

Results OneHot(Site& s) {
  const double depth = s.KnownNumber(1);
  if (!(depth >= 1 && depth < 0x1p62)) Fail("the depth is {}", depth);
  const int64 axis = AxisOf(s.Integer("axis", -1), s[0]->rank() + 1);
  const Expr chosen =
      RepeatEach(ExpandDims(FromEnd(Convert(s[0], S64), depth), {axis}), axis, static_cast<int64>(depth));
  const Expr values = Reshape(s[2], {2});
  return Where(Equal(chosen, Iota(s.bench(), S64, chosen->dims(), axis)), Part(values, 0, 1), Part(values, 0, 0));
}

Results NonZero(Site& s) {
  const Expr x = s[0];
  const Bounded found = TruePositions(Reshape(Convert(x, PRED), {x->size()}));
  const Dims dims = x->rank() == 0 ? Dims{1} : x->dims();
  const Dims strides = RowMajorStrides(dims);
  Exprs rows;
  for (size_t d = 0; d < dims.size(); ++d) rows.push_back(found.array / strides[d] % dims[d]);
  return Bounded{Stack(rows, 0), 1, found.count};
}

// Input 0 and its axis. Without that attribute, it is flattened.
std::pair<Expr, int64> AlongOptionalAxis(Site& s) {
  if (s.Find("axis") == nullptr) return {Reshape(s[0], {s[0]->size()}), 0};
  return {s[0], AxisOf(s.Integer("axis"), s[0]->rank())};
}

Results Compressed(Site& s) {
  const auto [x, axis] = AlongOptionalAxis(s);
  const Bounded found =
      TruePositions(Slice(Reshape(s[1], {s[1]->size()}), 0, 0, std::min(s[1]->size(), SizeOf(x, axis))));
  return Bounded{Take(x, found.array, axis), axis, found.count};
}

Results ReversedSequences(Site& s) {
  const Expr x = s[0];
  const int64 time = s.Integer("time_axis", 0);
  const Expr steps = Iota(s.bench(), S64, x->dims(), time);
  const Expr lengths = AlongAxis(s.Within(s[1], SizeOf(x, time) + 1), s.Integer("batch_axis", 1), x);
  return TakeAlongAxis(x, Where(Less(steps, lengths), lengths - 1 - steps, steps), time);
}

Results CacheUpdate(Site& s) {
  const int64 axis = AxisOf(s.Integer("axis", -2), s[0]->rank());
  const int64 size = SizeOf(s[0], axis);
  const Expr update = MoveDimension(s[1], axis, 1);
  const Dims dims = DimsOf(update, 0, 2);
  Expr steps = Iota(s.bench(), S64, dims, 1);
  if (s.Has(2)) steps = steps + s[2];
  steps = s.Choice("mode", {"linear", "circular"}) == 1 ? ops::FloorMod(steps, Full(steps, static_cast<double>(size)))
                                                        : s.Within(steps, size);
  return MoveDimension(
      PutPoints(MoveDimension(s[0], axis, 1), Stack({Iota(s.bench(), S64, dims, 0), steps}, 2), update), 1, axis);
}

}  // namespace

Operators IndexingOperators() {
  return {
      {"Gather", Gathered},
      {"GatherElements",
       [](Site& s) { return TakeAlongAxis(s[0], PositionsAlong(s, s.Integer("axis", 0)), s.Integer("axis", 0)); }},
      {"GatherND",
       [](Site& s) {
         const int64 batch = AxisOf(s.Integer("batch_dims", 0), s[1]->rank());
         return TakePoints(s[0], PointsAfter(s, batch), batch);
       }},
      {"Scatter", ScatteredElements},
      {"ScatterElements", ScatteredElements},
      {"ScatterND", ScatteredPoints},
      {"TensorScatter", CacheUpdate},
      {"OneHot", OneHot},
      {"ReverseSequence", ReversedSequences},
      {"NonZero", NonZero},
      {"Compress", Compressed},
      {"Unique",
       [](Site& s) -> Results {
         const auto [x, axis] = AlongOptionalAxis(s);
         const Distinct found = Unique(x, axis, s.Flag("sorted", true));
         return {found.slices, found.firsts, found.inverse, found.counts};
       }},
  };
}

}  // namespace ingot::formats::onnx

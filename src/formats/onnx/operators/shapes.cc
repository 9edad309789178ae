// Constants, shapes, and the movement of elements by fixed amounts.
#include <cmath>

#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

Results ConstantArray(Site& s) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const Attribute* found = s.Find(name); found != nullptr && found->array)
      return s.bench().Constant(found->array);
  }
  if (s.Find("value_int") != nullptr) return Index(s.bench(), s.Integer("value_int"));
  if (s.Find("value_ints") != nullptr) return ops::Integers(s.bench(), s.Integers("value_ints"));
  if (s.Find("value_float") != nullptr) return s.Full(F32, {}, s.Number("value_float"));
  if (const Attribute* found = s.Find("value_floats")) return Floats(s.bench(), found->floats, F32);
  Unsupported("only constants of numbers are supported");
}

Results Reshaped(Site& s) {
  const Expr x = s[0];
  Dims dims = s.KnownIntegers(1);
  const bool allows_zero = s.Flag("allowzero");
  for (int64 d = 0; d < std::ssize(dims) && !allows_zero; ++d) dims[d] = dims[d] == 0 ? SizeOf(x, d) : dims[d];
  // Of an empty array, the other sizes decide.
  if (const auto open = std::ranges::find(dims, -1); open != dims.end() && x->size() == 0) {
    const auto count = [](const Dims& sizes) {
      return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                             [](double a, int64 b) { return b > 0 ? a * static_cast<double>(b) : a; });
    };
    *open = Contains(dims, 0) ? static_cast<int64>(count(x->dims()) / count(dims)) : 0;
  }
  return Unflatten(Reshape(x, {x->size()}), 0, dims);
}

Results Squeezed(Site& s) {
  const Expr x = s[0];
  Dims axes = AxesOf(s.IntegersAt(1, "axes").value_or(Dims()), x->rank());
  const bool takes_all = axes.empty();
  for (int64 d = 0; d < x->rank(); ++d) {
    if (takes_all && x->dims()[d] == 1) axes.push_back(d);
    if (Contains(axes, d) && x->dims()[d] != 1) Fail("axis {} does not have the size 1", d);
  }
  return Reshape(x, Pick(x->dims(), Complement(x->rank(), axes)));
}

Results Sliced(Site& s) {
  Expr x = s[0];
  const Dims starts = s.IntegersAt(1, "starts").value_or(Dims());
  const Dims ends = s.IntegersAt(2, "ends").value_or(Dims());
  const Dims axes = s.IntegersAt(3, "axes").value_or(Sequence(std::ssize(starts)));
  const Dims steps = s.Has(4) ? s.KnownIntegers(4) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || AxesOf(axes, x->rank()).size() != starts.size() || steps.size() != starts.size())
    Fail("the starts, ends, axes and steps differ in number");
  for (size_t i = 0; i < starts.size(); ++i) x = StridedSlice(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Results SplitUp(Site& s) {
  const int64 axis = s.Integer("axis", 0);
  const int64 count = static_cast<int64>(s.output_count());
  if (s.Integer("num_outputs", count) != count) Fail("num_outputs is not the number of outputs");
  if (const std::optional<Dims> sizes = s.IntegersAt(1, "split"); sizes && !sizes->empty())
    return Split(s[0], axis, *sizes);
  const int64 size = SizeOf(s[0], axis);
  Dims sizes;
  for (int64 left = size; std::ssize(sizes) < count; left -= sizes.back())
    sizes.push_back(std::min(CeilDiv(size, count), left));
  return Split(s[0], axis, sizes);
}

Results Padded(Site& s) {
  Expr x = s[0];
  const Dims amounts = s.IntegersAt(1, "pads").value_or(Dims());
  const Dims axes = s.Has(3) ? s.KnownIntegers(3) : Sequence(x->rank());
  if (amounts.size() != 2 * AxesOf(axes, x->rank()).size())
    Fail("there are {} pads for {} axes", amounts.size(), axes.size());
  const size_t mode = s.Choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Expr value = s.Has(2) && s[2]->size() > 0 ? s.Scalar(2) : s.Full(x->type(), {}, s.Number("value", 0));
  Dims low(x->rank());
  Dims high(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64 axis = AxisOf(axes[i], x->rank());
    low[axis] = amounts[i];
    high[axis] = amounts[i + axes.size()];
    if (mode > 0) x = Extend(x, axis, low[axis], high[axis], static_cast<Border>(mode - 1));
  }
  return mode == 0 ? Pad(x, value, low, high) : x;
}

Results CentreCropped(Site& s) {
  Expr x = s[0];
  const Dims sizes = s.KnownIntegers(1);
  const Dims axes = s.Integers("axes", Sequence(x->rank()));
  if (sizes.size() != axes.size() || std::ranges::any_of(sizes, [](int64 size) { return size < 0; }))
    Fail("the shape {} does not fit", ListToString(sizes));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64 more = sizes[i] - SizeOf(x, axes[i]);
    x = PadInDim(x, AxisOf(axes[i], x->rank()), more / 2, more - more / 2);
  }
  return x;
}

Results Counted(Site& s) {
  s.Ignore({"stash_type"});
  const Expr start = s.Scalar(0);
  const Expr step = s.Scalar(2);
  // Only the length must be known, so that a position that is an input does not ask for a program of its own.
  const auto wide = [](Expr x) { return Convert(x, F64); };
  const Expr span =
      IsFloat(start->type()) ? wide(s.Scalar(1)) - wide(start) : wide(Convert(s.Scalar(1), S64) - Convert(start, S64));
  const double count =
      ElementAsDouble(*s.bench().Known(Apply(Op::kCeil, span / wide(step)), "the length of the range"), 0);
  if (!(count < 0x1p62)) Fail("the range has no end");
  return Iota(s.bench(), start->type(), {static_cast<int64>(std::max(count, 0.0))}, 0) * step + start;
}

Expr Offsets(Site& s, const Dims& dims) { return Iota(s.bench(), S64, dims, -1) - Iota(s.bench(), S64, dims, -2); }

}  // namespace

Expr AsMatrix(Expr x, int64 axis) {
  axis = axis == x->rank() ? axis : AxisOf(axis, x->rank());
  return Reshape(x, {Product(DimsOf(x, 0, axis)), Product(DimsOf(x, axis, x->rank()))});
}

Operators ShapeOperators() {
  return {
      {"Identity", kElementwise, [](Site& s) { return s.Input(0); }},
      {"Constant", ConstantArray},
      {"ConstantOfShape",
       [](Site& s) {
         const Attribute* value = s.Find("value");
         if (value != nullptr && !value->array) Unsupported("only constants of numbers are supported");
         return Broadcast(value != nullptr ? Reshape(s.bench().Constant(value->array), {}) : s.Full(F32, {}, 0),
                          s.KnownIntegers(0));
       }},
      {"Range", kInF32, Counted},
      {"EyeLike",
       [](Site& s) {
         return Convert(Equal(Offsets(s, s[0]->dims()), s.Integer("k", 0)), s.Type("dtype", s[0]->type()));
       }},
      {"Trilu",
       [](Site& s) {
         const Expr k = s.Has(1) ? s.Scalar(1) : Index(s.bench(), 0);
         const Expr offsets = Offsets(s, s[0]->dims());
         return Where(s.Flag("upper", true) ? AtMost(k, offsets) : AtMost(offsets, k), s[0], 0);
       }},
      {"Shape",
       [](Site& s) {
         const int64 rank = s[0]->rank();
         const auto placed = [&](int64 at) { return std::clamp<int64>(at < 0 ? at + rank : at, 0, rank); };
         const int64 start = placed(s.Integer("start", 0));
         return ops::Integers(s.bench(), DimsOf(s[0], start, std::max(start, placed(s.Integer("end", rank)))));
       }},
      {"Size", [](Site& s) { return Index(s.bench(), s[0]->size()); }},

      {"Reshape", Reshaped},
      {"Flatten", [](Site& s) { return AsMatrix(s[0], s.Integer("axis", 1)); }},
      {"Squeeze", Squeezed},
      {"Unsqueeze", [](Site& s) { return ExpandDims(s[0], s.IntegersAt(1, "axes").value_or(Dims())); }},
      {"Transpose",
       [](Site& s) {
         const Dims order = Sequence(s[0]->rank());
         return Transpose(s[0], s.Integers("perm", Dims(order.rbegin(), order.rend())));
       }},
      {"Expand", [](Site& s) { return BroadcastTo(s[0], BroadcastDims(s[0]->dims(), s.KnownIntegers(1))); }},
      {"Tile",
       [](Site& s) {
         Expr x = s[0];
         const Dims counts = s.KnownIntegers(1);
         if (std::ssize(counts) != x->rank()) Fail("there are {} repeats", counts.size());
         for (int64 d = 0; d < x->rank(); ++d) x = Tile(x, d, counts[d]);
         return x;
       }},
      {"Concat",
       [](Site& s) {
         // An empty array may have any shape.
         Exprs parts = s.Arrays();
         if (std::ranges::any_of(parts, [](Expr x) { return x->size() > 0; }))
           std::erase_if(parts, [](Expr x) { return x->size() == 0; });
         return Concatenate(parts, s.Integer("axis"));
       }},
      {"Slice", Sliced},
      {"Split", SplitUp},
      {"Pad", Padded},
      {"CenterCropPad", CentreCropped},
      {"DepthToSpace",
       [](Site& s) {
         return DepthToSpace(s[0], s.Count("blocksize"), s.Choice("mode", {"DCR", "CRD"}) == 1);
       }},
      {"SpaceToDepth",
       [](Site& s) {
         return SpaceToDepth(s[0], s.Count("blocksize"), s.Choice("mode", {"DCR", "CRD"}) == 1);
       }},
  };
}

}  // namespace ingot::formats::onnx

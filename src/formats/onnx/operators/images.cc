// Resizing, sampling, regions and boxes.
#include "ops/neural/images.h"

#include <cmath>

#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

enum Mapping : std::uint8_t { kHalfPixel, kSymmetric, kPyTorch, kCorners, kAsymmetric, kHalfForNearest, kCrop };
enum Nearest : std::uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };

struct ResizedAxis {
  int64 axis;
  double from;
  double to = 0;
  double scale = 0;
  double start = 0;  // of the region, as parts of the axis
  double end = 1;

  double Place(double at, Mapping mapping) const {
    switch (mapping) {
      case kSymmetric: return from / 2 * (1 - to / (scale * from)) + (at + 0.5) / scale - 0.5;
      case kCorners: return to == 1 ? 0 : at * (from - 1) / (to - 1);
      case kAsymmetric: return at / scale;
      case kHalfForNearest: return (at + 0.5) / scale;
      case kCrop: return (from - 1) * (start + (end - start) * (to == 1 ? 0.5 : at / (to - 1)));
      default: return mapping == kPyTorch && to == 1 ? 0 : (at + 0.5) / scale - 0.5;
    }
  }
};

// A place that should be whole, or a half, may miss by a rounding error.
double Snapped(double place, Nearest rule) {
  constexpr double kSlack = 1e-9;
  constexpr double kShifts[] = {0.5 - kSlack, 0.5 + kSlack, kSlack, 1 - kSlack};
  return std::floor(place + kShifts[rule]);
}

std::vector<ResizedAxis> ResizedAxes(Site& s, bool is_old, bool crops) {
  const Expr x = s[0];
  const auto given = [&](size_t i) { return s.Has(i) && s[i]->size() > 0; };
  const bool has_sizes = !is_old && given(3);
  const Attribute* listed = s.Find("scales");
  const std::vector<double> amounts = listed != nullptr ? listed->floats
                                                        : s.KnownNumbers(is_old      ? 1
                                                                         : has_sizes ? 3
                                                                                     : 2);
  const Dims axes = s.Integers("axes", Sequence(x->rank()));
  const std::vector<double> region = crops && given(1) ? s.KnownNumbers(1) : std::vector<double>();
  s.Input(1);
  s.Input(2);
  if (amounts.size() != AxesOf(axes, x->rank()).size() || (!region.empty() && region.size() != 2 * axes.size()))
    Fail("the scales, sizes or roi do not fit the axes");
  const size_t policy = s.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<ResizedAxis> all;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& a = all.emplace_back(ResizedAxis{AxisOf(axes[i], x->rank()), static_cast<double>(SizeOf(x, axes[i]))});
    a.scale = has_sizes ? amounts[i] / a.from : amounts[i];
    a.to = has_sizes ? amounts[i] : std::floor(static_cast<float>(a.from) * static_cast<float>(a.scale));
    if (!region.empty()) std::tie(a.start, a.end) = std::pair(region[i], region[i + axes.size()]);
    if (!(a.to >= 0 && a.to < 1 << 28)) Fail("axis {} would get the size {}", a.axis, a.to);
  }
  if (policy == 0 || !has_sizes || all.empty()) return all;
  const auto [least, most] = std::ranges::minmax(all, {}, &ResizedAxis::scale);
  for (ResizedAxis& a : all) {
    a.scale = policy == 1 ? least.scale : most.scale;
    a.to = std::floor(a.scale * a.from + 0.5);
    if (!(a.to < 1 << 28)) Fail("axis {} would get the size {}", a.axis, a.to);
  }
  return all;
}

template <bool kIsUpsample>
Results Resize(Site& s) {
  const bool is_old = kIsUpsample || s.opset() < 11;
  const auto chosen = static_cast<Mapping>(s.Choice(
      "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  const Mapping mapping = is_old ? kAsymmetric : chosen;
  const auto rule =
      static_cast<Nearest>(s.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  Filter filter{static_cast<Filter::Kind>(s.Choice("mode", {"nearest", "linear", "cubic"})),
                s.Number("cubic_coeff_a", -0.75), 1, s.Flag("exclude_outside")};
  const bool is_nearest = filter.kind == Filter::Kind::kNearest;
  const bool antialiases = s.Flag("antialias");
  const double outside = s.Number("extrapolation_value", 0);
  Expr x = is_nearest || IsFloat(s[0]->type()) ? s[0] : Convert(s[0], F32);
  Exprs insides;
  for (const ResizedAxis& a : ResizedAxes(s, is_old, mapping == kCrop)) {
    if (a.to == a.from && (a.scale == 1 || a.from == 0) && a.start == 0 && a.end == 1) continue;
    std::vector<double> places;
    std::vector<double> is_inside;
    for (int64 at = 0; at < static_cast<int64>(a.to); ++at) {
      const double place = a.Place(static_cast<double>(at), mapping);
      is_inside.push_back(place >= 0 && place <= a.from - 1 ? 1 : 0);
      places.push_back(is_nearest ? Snapped(place, !is_old ? rule : a.scale < 1 ? kCeil : kFloor) : place);
    }
    filter.stretch = antialiases ? std::max(1 / a.scale, 1.0) : 1;
    x = Resample(x, a.axis, places, filter);
    insides.push_back(ExpandDims(Floats(s.bench(), is_inside, PRED), Complement(x->rank(), {a.axis})));
  }
  for (const Expr is_inside : mapping == kCrop ? insides : Exprs()) x = Where(is_inside, x, outside);
  return Convert(x->type() == s[0]->type() ? x : Apply(Op::kRoundEven, x), s[0]->type());
}

Results GridSample(Site& s) {
  constexpr Filter::Kind kKinds[] = {Filter::Kind::kLinear, Filter::Kind::kLinear, Filter::Kind::kNearest,
                                     Filter::Kind::kCubic, Filter::Kind::kCubic};
  const bool aligns = s.Flag("align_corners");
  const Expr grid = s[1];
  Exprs places;
  for (int64 d = 2; d < s[0]->rank(); ++d) {
    const Expr unit = Part(grid, grid->rank() - 1, s[0]->rank() - 1 - d) + 1;
    places.push_back(aligns ? unit / 2 * (SizeOf(s[0], d) - 1) : (unit * SizeOf(s[0], d) - 1) / 2);
  }
  const Expr x = IsFloat(s[0]->type()) ? s[0] : Convert(s[0], grid->type());
  return Convert(Sample(x, places, kKinds[s.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
                        static_cast<Outside>(s.Choice("padding_mode", {"zeros", "border", "reflection"})), aligns),
                 s[0]->type());
}

Results AffineGrid(Site& s) {
  const Dims given = s.KnownIntegers(1);
  if (given.size() != 4 && given.size() != 5) Fail("the size is {}, expected 4 or 5 numbers", ListToString(given));
  const Dims sizes(given.begin() + 2, given.end());
  const int64 rank = std::ssize(sizes);
  Exprs coordinates;
  for (int64 d = rank - 1; d >= 0; --d) {
    const Expr at = Iota(s.bench(), s[0]->type(), sizes, d);
    coordinates.push_back(s.Flag("align_corners") ? at * 2 / std::max<int64>(sizes[d] - 1, 1) - 1
                                                  : (at * 2 + 1) / sizes[d] - 1);
  }
  coordinates.push_back(Full(coordinates[0], 1));
  return Einsum("...k,nck->n...c", {Stack(coordinates, rank), s[0]});
}

Results RoiAlign(Site& s) {
  const bool is_shifted =
      s.Choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0 && s.opset() >= 16;
  const Expr corners =
      Reversed(Unflatten(s[1] * s.Number("spatial_scale", 1) - (is_shifted ? 0.5 : 0), 1, {2, 2}), {2});
  const Expr starts = Part(corners, 1, 0);
  const Expr lengths = is_shifted ? Part(corners, 1, 1) - starts : Max(Part(corners, 1, 1) - starts, 1);
  RegionSpec spec{{s.Count("output_height", 1), s.Count("output_width", 1)},
                  {},
                  s.Integer("sampling_ratio", 0) <= 0,
                  s.Choice("mode", {"avg", "max"}) == 1};
  for (int64 d = 0; d < 2; ++d) {
    // The bound holds for regions of up to twice the image's size.
    spec.most_samples.push_back(spec.adapts ? CeilDiv(2 * SizeOf(s[0], 2 + d), spec.sizes[d])
                                            : s.Count("sampling_ratio"));
    if (spec.adapts) s.Within(Max(Apply(Op::kCeil, Part(lengths, 1, d) / spec.sizes[d]), 0), spec.most_samples[d] + 1);
  }
  return AlignRegions(s[0], s.Within(s[2], SizeOf(s[0], 0)), starts, lengths, spec);
}

Results Suppression(Site& s) {
  Expr boxes = s[0];
  if (s.Flag("center_point_box")) {
    const Exprs parts = SplitEvenly(boxes, 2, 2);
    boxes = Concatenate({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, 2);
  }
  const Expr is_candidate = s.Has(4) ? Less(s.Scalar(4), s[1]) : ~IsNan(s[1]);
  return SuppressOverlaps(boxes, s[1], is_candidate, s.Has(2) ? s.KnownInteger(2) : 0,
                          s.Has(3) ? s.Scalar(3) : s.Full(boxes->type(), {}, 0));
}

}  // namespace

Operators ImageOperators() {
  return {
      {"Resize", kInF32, Resize<false>},  {"Upsample", kInF32, Resize<true>},
      {"GridSample", kInF32, GridSample}, {"com.microsoft.GridSample", kInF32, GridSample},
      {"AffineGrid", kInF32, AffineGrid}, {"RoiAlign", kInF32, RoiAlign},
      {"NonMaxSuppression", Suppression},
  };
}

}  // namespace ingot::formats::onnx

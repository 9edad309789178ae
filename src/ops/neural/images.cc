#include "ops/neural/images.h"

#include <cmath>

#include "base/error.h"
#include "ops/neural/windows.h"

namespace ingot::ops {
namespace {

using Kind = Filter::Kind;

// For distances up to 1, and from there to 2.
template <class Number>
Number NearCubic(Number x, double a) {
  return (x * (a + 2) - (a + 3)) * x * x + 1;
}
template <class Number>
Number FarCubic(Number x, double a) {
  return (((x - 5) * x + 8) * x - 4) * a;
}

double WeightAt(double distance, const Filter& filter) {
  const double x = std::abs(distance) / filter.stretch;
  if (filter.kind == Kind::kLinear) return std::max(1 - x, 0.0);
  return x <= 1 ? NearCubic(x, filter.cubic) : x < 2 ? FarCubic(x, filter.cubic) : 0;
}

Expr Reflected(Expr place, int64 size, bool about_centres) {
  const double low = about_centres ? 0 : -0.5;
  const double span = static_cast<double>(size - 1) - 2 * low;
  if (span == 0) return Full(place, 0);
  const Expr within = Apply(Op::kAbs, place - low) % (2 * span);
  return Min(within, 2 * span - within) + low;
}

struct Tap {
  Expr position;
  Expr weight;
};

std::vector<Tap> TapsAt(Expr place, Kind kind) {
  if (kind == Kind::kNearest) return {{Apply(Op::kRoundEven, place), Full(place, 1)}};
  const Expr low = Apply(Op::kFloor, place);
  const Expr t = place - low;
  if (kind == Kind::kLinear) return {{low, 1 - t}, {low + 1, t}};
  const double a = Filter().cubic;
  return {{low - 1, FarCubic(t + 1, a)},
          {low, NearCubic(t, a)},
          {low + 1, NearCubic(1 - t, a)},
          {low + 2, FarCubic(2 - t, a)}};
}

// Each neighbour's part of the samples, as [batch, feature, point...].
Exprs WeightedNeighbours(Expr x, const Exprs& places, Kind kind, Outside outside, bool about_centres) {
  const Expr first = places[0];
  std::vector<std::pair<Tap, Expr>> corners = {{{Full(Convert(first, S64), 0), Full(first, 1)}, Full(IsNan(first), 1)}};
  for (int64 d = 0; d < std::ssize(places); ++d) {
    const int64 size = SizeOf(x, d + 2);
    const auto inside = [&](Expr place) {
      return Clamp(outside == Outside::kReflect ? Reflected(place, size, about_centres) : place, 0, size - 1);
    };
    std::vector<std::pair<Tap, Expr>> more;
    for (const Tap& tap :
         TapsAt(outside == Outside::kZero || kind == Kind::kCubic ? places[d] : inside(places[d]), kind)) {
      const Expr position = inside(tap.position);
      for (const auto& [corner, counts] : corners)
        more.push_back({{corner.position * size + Convert(position, S64), corner.weight * tap.weight},
                        outside == Outside::kZero ? counts & Equal(position, tap.position) : counts});
    }
    corners = std::move(more);
  }
  const Expr pixels = MoveDimension(Flatten(x, 2, x->rank()), 1, 2);
  Exprs parts;
  for (const auto& [corner, counts] : corners) {
    const Expr part = Where(counts, Take(pixels, corner.position, 1, 1) * Convert(corner.weight, x->type()), 0);
    parts.push_back(MoveDimension(part, part->rank() - 1, 1));
  }
  return parts;
}

Expr Combined(Op op, const Exprs& parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0], [&](Expr a, Expr b) { return Apply(op, a, b); });
}

}  // namespace

Expr Resample(Expr x, int64 axis, const std::vector<double>& places, const Filter& filter) {
  constexpr double kWidestStretch = 4096;
  const int64 size = SizeOf(x, axis);
  if (size == 0 || !(filter.stretch <= kWidestStretch))
    Fail("axis {} of {} cannot be resized so", axis, ToString(x->shape));
  const auto clamped = [&](double place) {
    return static_cast<int64>(std::fmin(std::fmax(place, 0), static_cast<double>(size - 1)));
  };
  if (filter.kind == Kind::kNearest) {
    const int64 factor = std::max<int64>(std::ssize(places) / size, 1);
    Dims positions;
    bool repeats = std::ssize(places) == factor * size;
    for (const double place : places) {
      repeats = repeats && clamped(place) == std::ssize(positions) / factor;
      positions.push_back(clamped(place));
    }
    return repeats ? RepeatEach(x, axis, factor) : Take(x, Convert(Integers(*x.builder, positions), S32), axis);
  }
  const auto reach = static_cast<int64>(std::ceil((filter.kind == Kind::kLinear ? 1 : 2) * filter.stretch));
  std::vector<Dims> positions(2 * reach);
  std::vector<std::vector<double>> weights(2 * reach);
  for (const double place : places) {
    double total = 0;
    for (int64 tap = 0; tap < 2 * reach; ++tap) {
      const double at = std::floor(place) + static_cast<double>(tap + 1 - reach);
      positions[tap].push_back(clamped(at));
      total += weights[tap].emplace_back(
          filter.skips_outside && at != static_cast<double>(clamped(at)) ? 0 : WeightAt(at - place, filter));
    }
    for (std::vector<double>& tap : weights) tap.back() /= total;
  }
  Exprs parts;
  for (int64 tap = 0; tap < 2 * reach; ++tap) {
    const Expr taken = Take(x, Convert(Integers(*x.builder, positions[tap]), S32), axis);
    parts.push_back(taken * AlongAxis(Floats(*x.builder, weights[tap], x->type()), axis, taken));
  }
  return Combined(Op::kAdd, parts);
}

Expr Sample(Expr x, const Exprs& places, Kind kind, Outside outside, bool about_centres) {
  constexpr size_t kMostAxes = 4;
  if (places.empty() || places.size() > kMostAxes || std::ssize(places) != x->rank() - 2)
    Fail("{} cannot be sampled at points of {} coordinates", ToString(x->shape), places.size());
  return Combined(Op::kAdd, WeightedNeighbours(x, places, kind, outside, about_centres));
}

Expr DeformedConvolution(Expr x, Expr kernel, Expr offsets, Expr mask, const ir::Window& window, int64 groups,
                         int64 offset_groups) {
  const int64 rank = std::ssize(window);
  const Dims taps = DimsOf(kernel, 2, kernel->rank());
  // Each group of offsets is an image of its own.
  const auto by_group = [&](Expr array, const Dims& inner) {
    return Flatten(Unflatten(array, 1, Joined({offset_groups}, inner)), 0, 2);
  };
  const Expr shifts = by_group(offsets, Joined(taps, {rank}));
  Exprs places;
  for (int64 d = 0; d < rank; ++d) {
    const Expr shift = Part(shifts, rank + 1, d);
    const auto along = [&](int64 axis) { return Iota(*x.builder, x->type(), shift->dims(), axis); };
    places.push_back(shift +
                     (along(1 + d) * window[d].dilation + along(1 + rank + d) * window[d].stride - window[d].pad_low));
  }
  Expr samples = Sample(by_group(x, {-1}), places, Kind::kLinear, Outside::kZero);
  if (mask.value != nullptr) samples = samples * ExpandDims(by_group(mask, taps), {1});
  const Dims sizes = DimsOf(offsets, 2, offsets->rank());
  const Expr rows = Unflatten(Flatten(kernel, 1, kernel->rank()), 0, {groups, -1});
  const Expr product =
      Einsum("gok,bgkp->bgop", {rows, Reshape(samples, {SizeOf(x, 0), groups, SizeOf(rows, 2), Product(sizes)})});
  return Unflatten(Flatten(product, 1, 3), 2, sizes);
}

Expr AlignRegions(Expr x, Expr images, Expr starts, Expr lengths, const RegionSpec& spec) {
  const Dims dims = {SizeOf(starts, 0), spec.sizes[0], spec.sizes[1], spec.most_samples[0], spec.most_samples[1]};
  const auto along = [&](int64 axis) { return Iota(*x.builder, x->type(), dims, axis); };
  Expr counts = Full(Part(starts, 1, 0), 1);
  Expr is_used = Full(IsNan(along(0)), 1);
  Expr is_inside = is_used;
  Exprs places;
  for (int64 d = 0; d < 2; ++d) {
    const Expr cell = Part(lengths, 1, d) / spec.sizes[d];
    const Expr samples = spec.adapts ? Apply(Op::kCeil, cell) : Full(cell, static_cast<double>(spec.most_samples[d]));
    const Expr place = along(1 + d) * cell + Part(starts, 1, d) + (along(3 + d) + 0.5) * cell / samples;
    counts = counts * samples;
    is_used = is_used & Less(along(3 + d), samples);
    is_inside = is_inside & AtMost(-1, place) & AtMost(place, SizeOf(x, 2 + d));
    places.push_back(place);
  }
  const Op op = spec.takes_greatest ? Op::kMax : Op::kAdd;
  const Expr samples =
      Combined(op, WeightedNeighbours(Take(x, images, 0), places, Kind::kLinear, Outside::kEdge, true));
  const Expr used = Where(ExpandDims(is_used, {1}), Where(ExpandDims(is_inside, {1}), samples, 0),
                          spec.takes_greatest ? -INFINITY : 0);
  const Expr cells = Reduce(op, used, {4, 5});
  return spec.takes_greatest ? Where(Less(0, counts), cells, 0) : cells / Max(counts, 1);
}

Bounded SuppressOverlaps(Expr boxes, Expr scores, Expr is_candidate, int64 most, Expr overlap) {
  Builder& b = *boxes.builder;
  most = std::clamp<int64>(most, 0, SizeOf(scores, 2));
  const Dims dims = {SizeOf(scores, 0), SizeOf(scores, 1), most};
  const Expr corners = Unflatten(boxes, 2, {2, 2});
  const Exprs fixed = {scores, Reduce(Op::kMin, corners, {2}), Reduce(Op::kMax, corners, {2}), overlap};
  const Exprs start = {is_candidate, {b, b.Full(S64, dims, -1)}};
  const Expr chosen = RepeatWhile(
      b, most, start, fixed,
      [](Expr, const Exprs& state, const Exprs&) {
        return Reduce(Op::kOr, state[0], {0, 1, 2});
      },
      [](Expr i, const Exprs& state, const Exprs& all) -> Exprs {
        const Expr is_left = state[0];
        const Expr score = Where(is_left, all[0], -INFINITY);
        const Expr best =
            ArgExtreme(Op::kMax, Convert(is_left & Equal(score, Reduce(Op::kMax, score, {2}, true)), S32), 2);
        const auto others = [&](Expr corner) {
          return BroadcastTo(ExpandDims(corner, {1}), Joined(score->dims(), {2}));
        };
        const auto own = [&](Expr corner) { return ExpandDims(Take(corner, best, 1, 1), {2}); };
        const auto area = [](Expr sides) { return Reduce(Op::kMul, Max(sides, 0), {3}); };
        const Expr shared = area(Min(others(all[2]), own(all[2])) - Max(others(all[1]), own(all[1])));
        const Expr either = area(others(all[2]) - others(all[1])) + area(own(all[2]) - own(all[1])) - shared;
        const Expr stays = ~Less(all[3], shared / either) & ~Equal(Iota(*i.builder, S64, score->dims(), 2), best);
        return {is_left & stays,
                DynamicUpdateInDim(state[1], 2, i, ExpandDims(Where(Reduce(Op::kOr, is_left, {2}), best, -1), {2}))};
      })[1];
  const Expr rows = Flatten(Stack({Iota(b, S64, dims, 0), Iota(b, S64, dims, 1), chosen}, 3), 0, 3);
  const Bounded found = TruePositions(AtMost(0, Flatten(chosen, 0, 3)));
  return {rows->size() == 0 ? rows : Take(rows, found.array, 0), 0, found.count};
}

}  // namespace ingot::ops

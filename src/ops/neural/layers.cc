#include "ops/neural/layers.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/indexing.h"
#include "ops/neural/windows.h"

namespace ingot::ops {
namespace {

// The greatest, unless subtracting that would make NaN of numbers.
Expr FinitePeak(Expr x, const Dims& axes) {
  const Expr peak = Reduce(Op::kMax, x, axes, true);
  return Where(Apply(Op::kIsFinite, peak), peak, 0);
}

}  // namespace

Expr Softplus(Expr x) { return Max(x, 0) + Apply(Op::kLog1p, Apply(Op::kExp, -Apply(Op::kAbs, x))); }

Expr Gelu(Expr x, bool by_tanh) {
  if (!by_tanh) return x * 0.5 * (Apply(Op::kErf, x * (std::numbers::sqrt2 / 2)) + 1);
  return x * 0.5 * (Apply(Op::kTanh, (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)) + 1);
}

Expr LogAddExp(Expr a, Expr b) {
  return Max(a, b) + Apply(Op::kLog1p, Apply(Op::kExp, -Apply(Op::kAbs, Where(Equal(a, b), 0, a - b))));
}

Expr Softmax(Expr x, int64 axis) {
  const Expr powers = Apply(Op::kExp, x - Reduce(Op::kMax, x, {axis}, true));
  return powers * (1 / Sum(powers, {axis}, true));
}

Expr LogSoftmax(Expr x, int64 axis) {
  const Expr shifted = x - Reduce(Op::kMax, x, {axis}, true);
  return shifted - Apply(Op::kLog, Sum(Apply(Op::kExp, shifted), {axis}, true));
}

Expr LogSumExp(Expr x, const Dims& axes, bool keeps_dims) {
  const Expr peak = FinitePeak(x, axes);
  const Expr sum = Sum(Apply(Op::kExp, x - peak), axes, keeps_dims);
  return Apply(Op::kLog, sum) + Reshape(peak, sum->dims());
}

Expr LogCumSumExp(Expr x, int64 axis) {
  const ir::ScanSpec spec{AxisOf(axis, x->rank())};
  const GraphPtr add =
      RegionOf({x->type(), x->type()}, [](const Exprs& p) -> Exprs { return {LogAddExp(p[0], p[1])}; });
  return x->size() == 0
             ? x
             : x.With(x.builder->Emit(Op::kScan, {x, x.builder->Full(x->type(), {}, -INFINITY)}, spec, {add}));
}

Standardized Standardize(Expr x, const Dims& axes, double epsilon, bool centres) {
  const Expr mean = Mean(x, axes, true);
  const Expr centred = centres ? x - mean : x;
  const Expr inverse = Apply(Op::kRsqrt, Mean(centred * centred, axes, true) + epsilon);
  return {centred * inverse, mean, inverse};
}

Expr StandardizeGroups(Expr x, int64 groups, double epsilon) {
  const Expr grouped = Unflatten(x, 1, {groups, -1});
  return Reshape(Standardize(grouped, Sequence(x->rank() - 1, 2), epsilon).values, x->dims());
}

Expr LocalResponseNorm(Expr x, int64 size, double alpha, double beta, double bias) {
  ir::Window window(x->rank());
  window[AxisOf(1, x->rank())] = {.size = size, .pad_low = (size - 1) / 2, .pad_high = size / 2};
  return x / Apply(Op::kPow, ReduceWindows(Op::kAdd, x * x, window) * (alpha / static_cast<double>(size)) + bias, beta);
}

Exprs NegativeLogLikelihood(Expr logarithms, Expr targets, Expr weights, std::optional<int64> ignored) {
  const Expr picked = Part(TakeAlongAxis(logarithms, ExpandDims(targets, {1}), 1), 1, 0);
  const Expr weight = weights.value != nullptr ? Take(weights, targets, 0) : Full(picked, 1);
  if (!ignored) return {-picked * weight, weight};
  const Expr is_ignored = Equal(targets, *ignored);
  return {Where(is_ignored, 0, -picked * weight), Where(is_ignored, 0, weight)};
}

Expr SplitHeads(Expr x, int64 heads) { return Transpose(Unflatten(x, 2, {heads, -1}), {0, 2, 1, 3}); }
Expr JoinHeads(Expr x) { return Flatten(Transpose(x, {0, 2, 1, 3}), 2, 4); }

Exprs Attention(Expr queries, Expr keys, Expr values, const AttentionSpec& spec) {
  const int64 sharing = SizeOf(queries, 1) / std::max<int64>(SizeOf(keys, 1), 1);
  const double scale = spec.scale != 0 ? spec.scale : 1 / std::sqrt(SizeOf(queries, 3));
  const Expr scaled = Einsum("bhqd,bhkd->bhqk", {queries, RepeatEach(keys, 1, sharing)}) * scale;
  const Dims& dims = scaled->dims();
  const Expr capped = spec.cap > 0 ? Apply(Op::kTanh, scaled / spec.cap) * spec.cap : scaled;
  Expr masked = spec.bias.value != nullptr ? capped + BroadcastTo(Convert(spec.bias, capped->type()), dims) : capped;
  if (spec.allowed.value != nullptr) masked = Where(BroadcastTo(spec.allowed, dims), masked, -INFINITY);
  Expr ahead = Iota(*queries.builder, S32, dims, 3) - Iota(*queries.builder, S32, dims, 2);
  if (spec.first_query.value != nullptr) ahead = ahead - BroadcastTo(spec.first_query, dims);
  constexpr int64 kFar = std::numeric_limits<int32>::max();
  if (spec.after >= 0) masked = Where(AtMost(ahead, std::min(spec.after, kFar)), masked, -INFINITY);
  if (spec.before >= 0) masked = Where(AtMost(-std::min(spec.before, kFar), ahead), masked, -INFINITY);

  const Expr peak = Reduce(Op::kMax, masked, {3}, true);
  const Expr powers = Apply(Op::kExp, masked - Where(Equal(peak, -INFINITY), 0, peak));
  const Expr total = Sum(powers, {3}, true);
  const Expr weights = powers * Where(Equal(total, 0), 0, 1 / total);
  return {MatMul(weights, RepeatEach(values, 1, sharing)), scaled, capped, masked, weights};
}

Expr Rotate(Expr x, Expr cosines, Expr sines, bool are_neighbours) {
  const int64 pairs = SizeOf(cosines, -1);
  const Exprs parts = Split(x, 3, {2 * pairs, SizeOf(x, 3) - 2 * pairs});
  const int64 axis = are_neighbours ? 4 : 3;
  const Expr paired = Unflatten(parts[0], 3, are_neighbours ? Dims{pairs, 2} : Dims{2, pairs});
  const Expr real = Part(paired, axis, 0);
  const Expr imaginary = Part(paired, axis, 1);
  for (Expr* angles : {&cosines, &sines}) *angles = BroadcastTo(ExpandDims(*angles, {1}), real->dims());
  const Expr turned = Stack({real * cosines - imaginary * sines, real * sines + imaginary * cosines}, axis);
  return Concatenate({Flatten(turned, 3, 5), parts[1]}, 3);
}

Exprs LinearAttention(Expr queries, Expr keys, Expr values, Expr state, Expr decay, Expr rate, bool keeps_states) {
  const int64 length = SizeOf(queries, 2);
  const Expr results = Broadcast(state.With(state.builder->Full(state->type(), {}, 0)),
                                 Joined(DimsOf(queries, 0, 3), {SizeOf(values, 3)}));
  const Expr states = RepeatEach(ExpandDims(Full(state, 0), {1}), 1, keeps_states ? length : 0);
  const Exprs inputs = {queries, keys, values, decay.value != nullptr ? decay : keys,
                        rate.value != nullptr ? rate : values};
  return Repeat(
      *state.builder, length, {results, state, states}, inputs,
      [&](Expr t, const Exprs& now, const Exprs& all) -> Exprs {
        const auto at = [&](size_t i) { return PartAt(all[i], 2, t); };
        const Expr kept = decay.value != nullptr ? now[1] * Apply(Op::kExp, at(3)) : now[1];
        const Expr news = rate.value != nullptr ? (at(2) - Einsum("bhkv,bhk->bhv", {kept, at(1)})) * at(4) : at(2);
        const Expr next = kept + Einsum("bhk,bhv->bhkv", {at(1), news});
        const Expr read = Einsum(
            "bhk,bhkv->bhv", {at(0), RepeatEach(next, 1, SizeOf(queries, 1) / std::max<int64>(SizeOf(next, 1), 1))});
        return {DynamicUpdateInDim(now[0], 2, t, ExpandDims(read, {2})), next,
                keeps_states ? DynamicUpdateInDim(now[2], 1, t, ExpandDims(next, {1})) : now[2]};
      });
}

}  // namespace ingot::ops

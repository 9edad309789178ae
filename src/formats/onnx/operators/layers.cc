// Softmax, normalizations and losses.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

// Before opset 13, all the axes from `axis` on count as one.
template <Expr (*kFunction)(Expr, int64)>
Results OverAxis(Site& s) {
  if (s.opset() >= 13) return kFunction(s[0], s.Integer("axis", -1));
  const int64 axis = AxisOf(s.Integer("axis", 1), s[0]->rank());
  return Reshape(kFunction(Flatten(s[0], axis, s[0]->rank()), axis), s[0]->dims());
}

Expr Hardmax(Expr x, int64 axis) {
  if (x->size() == 0) return x;
  return Convert(Equal(Iota(*x.builder, S64, x->dims(), axis), ExpandDims(ArgExtreme(Op::kMax, x, axis), {axis})),
                 x->type());
}

Expr Like(Expr x, Expr y) { return IsGiven(y) ? Convert(y, x->type()) : y; }
Expr ByFeature(Expr x, Expr scale, Expr offset) {
  return x * AlongAxis(Like(x, scale), 1, x) + AlongAxis(Like(x, offset), 1, x);
}

Results BatchNorm(Site& s) {
  const Expr x = s[0];
  const double epsilon = s.Number("epsilon", 1e-5);
  const double momentum = s.Number("momentum", 0.9);
  if (!s.Flag("spatial", true)) Unsupported("spatial=0 is not supported");
  const int64 feature = x->rank() == 1 ? 0 : 1;
  Expr mean = Like(x, s[3]);
  Expr variance = Like(x, s[4]);
  const bool trains = s.Flag("training_mode");
  if (trains) {
    const Dims axes = Complement(x->rank(), {feature});
    mean = Mean(x, axes);
    const Expr centred = x - AlongAxis(mean, feature, x);
    variance = Mean(centred * centred, axes);
  }
  // The vectors are folded, which leaves a multiplication and an addition for the convolution's epilogue.
  const Expr scale = Like(x, s[1]) / Apply(Op::kSqrt, variance + epsilon);
  const Expr y =
      (x - AlongAxis(mean, feature, x)) * AlongAxis(scale, feature, x) + AlongAxis(Like(x, s[2]), feature, x);
  if (!trains) return y;
  const auto running = [&](size_t i, Expr now) {
    Tensor next = Convert(Like(x, s[i]) * momentum + now * (1 - momentum), s.Input(i).array->type());
    next.keeps_type = true;
    return next;
  };
  return {y, running(3, mean), running(4, variance)};
}

template <bool kCentres>
Results LayerNorm(Site& s) {
  const Expr x = s[0];
  const int64 axis = AxisOf(s.Integer("axis", -1), x->rank());
  const Standardized z = Standardize(x, Sequence(x->rank() - axis, axis), s.Number("epsilon", 1e-5), kCentres);
  Results results = {Plus(Times(z.values, Like(x, s[1])), Like(x, s.IfGiven(2)))};
  for (const Expr statistic : kCentres ? Exprs{z.mean, z.inverse_deviation} : Exprs{z.inverse_deviation})
    results.emplace_back(Convert(statistic, s.Type("stash_type", F32))).keeps_type = true;
  return results;
}

Results GroupNorm(Site& s) {
  s.Ignore({"stash_type"});
  const int64 groups = s.Count("num_groups");
  // Opset 18 has a scale for each group.
  const int64 copies = s[1]->size() == groups ? SizeOf(s[0], 1) / groups : 1;
  return ByFeature(StandardizeGroups(s[0], groups, s.Number("epsilon", 1e-5)), RepeatEach(s[1], 0, copies),
                   RepeatEach(s[2], 0, copies));
}

Results UnitLength(Site& s) {
  const Expr x = s[0];
  const Dims axes = {s.Integer("axis", -1)};
  const int64 p = s.Integer("p", 2);
  if (p != 1 && p != 2) Fail("p is {}, expected 1 or 2", p);
  const Expr norm = p == 1 ? Sum(Apply(Op::kAbs, x), axes, true) : Apply(Op::kSqrt, Sum(x * x, axes, true));
  return Where(Equal(norm, 0), 0, x / norm);
}

Results MeanVarianceNorm(Site& s) {
  const Dims given = s.Integers("axes", Dims{0, 2, 3});
  const Dims axes = given.empty() ? Sequence(s[0]->rank()) : given;
  const Expr centred = s[0] - Mean(s[0], axes, true);
  const Expr variance = Mean(centred * centred, axes, true);
  return centred / (Apply(Op::kSqrt, variance) + s.Number("epsilon", 1e-9));
}

Expr Loss(Site& s, Expr logarithms) {
  const std::optional<int64> ignored =
      s.Find("ignore_index") != nullptr ? std::optional(s.Integer("ignore_index")) : std::nullopt;
  s.Within(ignored ? Where(Equal(s[1], *ignored), 0, s[1]) : s[1], SizeOf(logarithms, 1));
  const Exprs losses = NegativeLogLikelihood(logarithms, s[1], s.IfGiven(2), ignored);
  const size_t reduction = s.Choice("reduction", {"mean", "sum", "none"});
  const Dims all = Sequence(losses[0]->rank());
  return reduction == 2 ? losses[0] : reduction == 1 ? Sum(losses[0], all) : Sum(losses[0], all) / Sum(losses[1], all);
}

}  // namespace

Operators LayerOperators() {
  return {
      {"Softmax", kInF32, OverAxis<Softmax>},
      {"LogSoftmax", kInF32, OverAxis<LogSoftmax>},
      {"Hardmax", OverAxis<Hardmax>},
      {"BatchNormalization", kInF32, BatchNorm},
      {"LayerNormalization", kInF32, LayerNorm<true>},
      {"RMSNormalization", kInF32, LayerNorm<false>},
      {"SimplifiedLayerNormalization", kInF32, LayerNorm<false>},  // ONNX Runtime's name for it
      {"GroupNormalization", kInF32, GroupNorm},
      {"InstanceNormalization", kInF32,
       [](Site& s) {
         return ByFeature(Standardize(s[0], Complement(s[0]->rank(), {0, 1}), s.Number("epsilon", 1e-5)).values, s[1],
                          s[2]);
       }},
      {"LpNormalization", kInF32, UnitLength},
      {"MeanVarianceNormalization", kInF32, MeanVarianceNorm},
      {"LRN", kInF32,
       [](Site& s) {
         return LocalResponseNorm(s[0], s.Count("size"), s.Number("alpha", 1e-4), s.Number("beta", 0.75),
                                  s.Number("bias", 1));
       }},
      {"NegativeLogLikelihoodLoss", kInF32, [](Site& s) { return Loss(s, s[0]); }},
      {"SoftmaxCrossEntropyLoss", kInF32,
       [](Site& s) {
         const Expr logarithms = LogSoftmax(s[0], 1);
         return Exprs{Loss(s, logarithms), logarithms};
       }},
  };
}

}  // namespace ingot::formats::onnx

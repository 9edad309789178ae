// Reductions, running ones, and order.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

Dims ReducedAxes(Site& s) {
  const bool may_be_none = s.Flag("noop_with_empty_axes");
  const Dims axes = s.IntegersAt(1, "axes").value_or(Dims());
  return axes.empty() && !may_be_none ? Sequence(s[0]->rank()) : axes;
}

Expr Reduced(Site& s, Op op, Expr x) { return Reduce(op, x, ReducedAxes(s), s.Flag("keepdims", true)); }
Expr Inexact(Expr x) { return IsFloat(x->type()) ? x : Convert(x, F64); }

template <Op kOp>
Results Reduction(Site& s) {
  return Reduced(s, kOp, s[0]);
}

template <Op kOp>
Results PositionOfExtreme(Site& s) {
  const int64 axis = AxisOf(s.Integer("axis", 0), s[0]->rank());
  const Expr positions = ArgExtreme(kOp, s[0], axis, s.Flag("select_last_index"));
  return s.Flag("keepdims", true) ? ExpandDims(positions, {axis}) : positions;
}

template <Op kOp>
Results Running(Site& s) {
  return Cumulative(kOp, s[0], s.KnownInteger(1), s.Flag("reverse"), s.Flag("exclusive"));
}

}  // namespace

Operators ReductionOperators() {
  return {
      {"ReduceSum", kInF32, Reduction<Op::kAdd>},
      {"ReduceProd", kInF32, Reduction<Op::kMul>},
      {"ReduceMax", Reduction<Op::kMax>},
      {"ReduceMin", Reduction<Op::kMin>},
      {"ReduceMean", [](Site& s) { return Mean(s[0], ReducedAxes(s), s.Flag("keepdims", true)); }},
      {"ReduceL1", kInF32, [](Site& s) { return Reduced(s, Op::kAdd, Apply(Op::kAbs, s[0])); }},
      {"ReduceSumSquare", kInF32, [](Site& s) { return Reduced(s, Op::kAdd, s[0] * s[0]); }},
      {"ReduceL2", kInF32,
       [](Site& s) {
         return Convert(Apply(Op::kSqrt, Reduced(s, Op::kAdd, Inexact(s[0]) * Inexact(s[0]))), s[0]->type());
       }},
      {"ReduceLogSum", kInF32,
       [](Site& s) { return Convert(Apply(Op::kLog, Reduced(s, Op::kAdd, Inexact(s[0]))), s[0]->type()); }},
      {"ReduceLogSumExp", kInF32,
       [](Site& s) {
         return Convert(LogSumExp(Inexact(s[0]), ReducedAxes(s), s.Flag("keepdims", true)), s[0]->type());
       }},
      {"ArgMax", PositionOfExtreme<Op::kMax>},
      {"ArgMin", PositionOfExtreme<Op::kMin>},
      {"CumSum", kInF32, Running<Op::kAdd>},
      {"CumProd", kInF32, Running<Op::kMul>},
      {"LogCumSumExp", kInF32, [](Site& s) { return LogCumSumExp(s[0], s.Integer("axis", 0)); }},
      {"TopK",
       [](Site& s) {
         s.Ignore({"sorted"});
         return TopK(s[0], s.Integer("axis", -1), s.Has(1) ? s.KnownInteger(1) : s.Integer("k"),
                     s.Flag("largest", true));
       }},
  };
}

}  // namespace ingot::formats::onnx

// Functions over whole axes.
#include "ops/factorizations.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ir::Op;
using ops::Expr;
using ops::Exprs;
using tensor::NumberKind;
using tensor::Operation;
using tensor::Site;

// `reduce` drops the axes.
Tensor Reduction(const Site& site, NumberKind kind, const Tensor& x, const Axes& axes, bool keeps_dimensions,
                 const std::function<Expr(Expr, const Dims&)>& reduce) {
  return Operation{site, {x}, kind}.Result([&](const Exprs& a) {
    const Dims dims = ops::AxesOf(axes.list.value_or(Sequence(a[0]->rank())), a[0]->rank());
    const Expr reduced = reduce(a[0], dims);
    return keeps_dimensions ? ops::ExpandDims(reduced, dims) : reduced;
  });
}

// Sums of small integers would overflow, so they are taken in 32 bits.
Expr Widened(Expr x) {
  return IsInteger(x->type()) && InfoOf(x->type()).bits < 32 ? ops::Convert(x, IsSigned(x->type()) ? S32 : U32) : x;
}

Expr Spread(Expr reduced, Expr like, const Dims& axes) {
  return ops::Broadcast(reduced, like->dims(), Complement(like->rank(), axes));
}

Expr SquaredSize(Expr x) { return IsComplex(x->type()) ? ops::Apply(Op::kReal, x * ops::Conjugate(x)) : x * x; }

Expr Extreme(Op op, Expr x, const Dims& axes) {
  if (Product(Pick(x->dims(), axes)) == 0) Fail("an empty axis has no extreme");
  return ops::Reduce(op, x, axes);
}

// What is taken off before an exponential, so that it cannot overflow. It changes no result.
Expr Shift(Expr x, const Dims& axes) { return transforms::Stopped(ops::Reduce(Op::kMax, x, axes)); }

Tensor Along(const Site& site, NumberKind kind, const Tensor& x, int64 axis,
             const std::function<Expr(Expr, int64)>& body) {
  return Operation{site, {x}, kind}.Result([&](const Exprs& a) { return body(a[0], ops::AxisOf(axis, a[0]->rank())); });
}

}  // namespace

Tensor Sum(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Sum", site}, NumberKind::kInteger, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Sum(Widened(a), d); });
}

Tensor Prod(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Prod", site}, NumberKind::kInteger, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Reduce(Op::kMul, Widened(a), d); });
}

Tensor Mean(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Mean", site}, NumberKind::kFloat, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Mean(a, d); });
}

Tensor Variance(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Variance", site}, NumberKind::kFloat, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Mean(SquaredSize(a - Spread(ops::Mean(a, d), a, d)), d); });
}

Tensor Norm(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Norm", site}, NumberKind::kFloat, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Apply(Op::kSqrt, ops::Sum(SquaredSize(a), d)); });
}

Tensor Max(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Max", site}, NumberKind::kBool, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return Extreme(Op::kMax, a, d); });
}

Tensor Min(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Min", site}, NumberKind::kBool, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return Extreme(Op::kMin, a, d); });
}

Tensor Any(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"Any", site}, NumberKind::kBool, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Reduce(Op::kOr, ops::Convert(a, PRED), d); });
}

Tensor All(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"All", site}, NumberKind::kBool, x, axes, keeps_dimensions,
                   [](Expr a, const Dims& d) { return ops::Reduce(Op::kAnd, ops::Convert(a, PRED), d); });
}

Tensor LogSumExp(const Tensor& x, const Axes& axes, bool keeps_dimensions, CallSite site) {
  return Reduction({"LogSumExp", site}, NumberKind::kFloat, x, axes, keeps_dimensions, [](Expr a, const Dims& d) {
    const Expr largest = Shift(a, d);
    const Expr shift = ops::Where(ops::Apply(Op::kIsFinite, largest), largest, 0);
    return ops::Apply(Op::kLog, ops::Sum(ops::Apply(Op::kExp, a - Spread(shift, a, d)), d)) + shift;
  });
}

Tensor Softmax(const Tensor& x, int64 axis, CallSite site) {
  return Along({"Softmax", site}, NumberKind::kFloat, x, axis, [](Expr a, int64 d) {
    const Expr weights = ops::Apply(Op::kExp, a - Spread(Shift(a, {d}), a, {d}));
    return weights / Spread(ops::Sum(weights, {d}), a, {d});
  });
}

Tensor LogSoftmax(const Tensor& x, int64 axis, CallSite site) {
  return Along({"LogSoftmax", site}, NumberKind::kFloat, x, axis, [](Expr a, int64 d) {
    const Expr shifted = a - Spread(Shift(a, {d}), a, {d});
    return shifted - Spread(ops::Apply(Op::kLog, ops::Sum(ops::Apply(Op::kExp, shifted), {d})), a, {d});
  });
}

Tensor ArgMax(const Tensor& x, int64 axis, CallSite site) {
  return Along({"ArgMax", site}, NumberKind::kBool, x, axis,
               [](Expr a, int64 d) { return ops::ArgExtreme(Op::kMax, a, d); });
}

Tensor ArgMin(const Tensor& x, int64 axis, CallSite site) {
  return Along({"ArgMin", site}, NumberKind::kBool, x, axis,
               [](Expr a, int64 d) { return ops::ArgExtreme(Op::kMin, a, d); });
}

Tensor CumSum(const Tensor& x, int64 axis, CallSite site) {
  return Along({"CumSum", site}, NumberKind::kInteger, x, axis,
               [](Expr a, int64 d) { return ops::Cumulative(Op::kAdd, Widened(a), d); });
}

Tensor CumProd(const Tensor& x, int64 axis, CallSite site) {
  return Along({"CumProd", site}, NumberKind::kInteger, x, axis,
               [](Expr a, int64 d) { return ops::Cumulative(Op::kMul, Widened(a), d); });
}

Tensor Sort(const Tensor& x, int64 axis, CallSite site) {
  return Along({"Sort", site}, NumberKind::kBool, x, axis, [](Expr a, int64 d) { return ops::Sorted(a, d)[0]; });
}

Tensor ArgSort(const Tensor& x, int64 axis, CallSite site) {
  return Along({"ArgSort", site}, NumberKind::kBool, x, axis, [](Expr a, int64 d) { return ops::Sorted(a, d)[1]; });
}

std::array<Tensor, 2> TopK(const Tensor& x, int64 count, int64 axis, CallSite site) {
  return Operation{{"TopK", site}, {x}}.Several<2>([&](const Exprs& a) { return ops::TopK(a[0], axis, count); });
}

}  // namespace ingot

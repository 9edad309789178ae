// Fourier transforms, convolutions and pools.
#include "ops/compositions.h"
#include "ops/neural/windows.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ir::Op;
using ops::Expr;
using ops::Exprs;
using tensor::NumberKind;
using tensor::Operation;
using tensor::Site;

Tensor Transform(const Site& site, ir::FftKind kind, const Tensor& x, int64 axes, std::optional<int64> length = {}) {
  return Operation{site, {x}, kind == ir::FftKind::kRealForward ? NumberKind::kFloat : NumberKind::kComplex}.Result(
      [&](const Exprs& a) {
        if (axes < 1 || axes > a[0]->rank()) Fail("the number of axes is {}, expected 1 to {}", axes, a[0]->rank());
        Dims lengths = ops::DimsOf(a[0], a[0]->rank() - axes, a[0]->rank());
        lengths.back() = length.value_or(lengths.back());
        return a[0].With(a[0].builder->Emit(Op::kFft, {a[0]}, ir::FftSpec{kind, lengths}));
      });
}

// One for each axis of space.
ir::Window WindowOver(Expr images, int64 size, const Sliding& sliding) {
  if (images->rank() < 3) Fail("expected [batch, space..., features]");
  return ir::Window(images->rank() - 2, {size, sliding.stride, sliding.padding, sliding.padding, sliding.dilation});
}

Expr Pooled(Op op, Expr x, int64 size, const Sliding& sliding) {
  const ir::Window window = Joined(Joined(ir::Window(1), WindowOver(x, size, sliding)), ir::Window(1));
  return ops::ReduceWindows(op, x, window);
}

}  // namespace

Tensor Fft(const Tensor& x, int64 axes, CallSite site) {
  return Transform({"Fft", site}, ir::FftKind::kForward, x, axes);
}
Tensor InverseFft(const Tensor& x, int64 axes, CallSite site) {
  return Transform({"InverseFft", site}, ir::FftKind::kInverse, x, axes);
}
Tensor RealFft(const Tensor& x, int64 axes, CallSite site) {
  return Transform({"RealFft", site}, ir::FftKind::kRealForward, x, axes);
}

Tensor InverseRealFft(const Tensor& x, int64 length, int64 axes, CallSite site) {
  return Transform({"InverseRealFft", site}, ir::FftKind::kRealInverse, x, axes, length);
}

Tensor Convolve(const Tensor& x, const Tensor& kernel, const Sliding& sliding, int64 groups, CallSite site) {
  return Operation{{"Convolve", site}, {x, kernel}, NumberKind::kInteger}.Result([&](const Exprs& a) {
    const ir::Window window = WindowOver(a[0], 1, sliding);
    const int64 count = std::ssize(window);
    const Dims images = Joined({0, count + 1}, Sequence(count, 1));
    return a[0].With(ops::Convolution(
        *a[0].builder, a[0], a[1],
        {images, Joined({count + 1, count}, Sequence(count)), images, window, groups, 1, a[0]->type()}));
  });
}

Tensor MaxPool(const Tensor& x, int64 size, const Sliding& sliding, CallSite site) {
  return Operation{{"MaxPool", site}, {x}}.Result(
      [&](const Exprs& a) { return Pooled(Op::kMax, a[0], size, sliding); });
}

Tensor MeanPool(const Tensor& x, int64 size, const Sliding& sliding, CallSite site) {
  return Operation{{"MeanPool", site}, {x}, NumberKind::kFloat}.Result([&](const Exprs& a) {
    const Expr sums = Pooled(Op::kAdd, ops::Convert(a[0], WorkingType(a[0]->type())), size, sliding);
    return ops::Convert(sums / Product(Dims(a[0]->rank() - 2, size)), a[0]->type());
  });
}

}  // namespace ingot

// New arrays, and functions that move elements.
#include "base/limits.h"
#include "client/builder_state.h"
#include "ops/factorizations.h"
#include "ops/indexing.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ops::Expr;
using ops::Exprs;
using tensor::Operation;
using tensor::Site;

// `natural` is its type until it meets another.
Tensor Created(const Site& site, std::optional<PrimitiveType> type, PrimitiveType natural,
               const std::function<ir::Value(ir::Builder&, PrimitiveType)>& make) {
  return tensor::Attempt(site, {}, [&] {
    return tensor::Emit(site, {}, {!type}, [&](ir::Builder& builder, const Exprs&) -> Exprs {
      return {{builder, make(builder, type.value_or(natural))}};
    });
  })[0];
}

Tensor Moved(const Site& site, const Tensor& x, const std::function<Expr(Expr)>& move) {
  return Operation{site, {x}}.Result([&](const Exprs& a) { return move(a[0]); });
}

Tensor Taken(const Site& site, const Tensor& x, const Tensor& positions, int64 axis,
             const std::function<Expr(Expr, Expr)>& take) {
  return Operation{.site = site, .operands = {x, positions}, .promoted = 1}.Result(
      [&](const Exprs& a) { return take(a[0], ops::FromEnd(a[1], ops::SizeOf(a[0], axis))); });
}

}  // namespace

Tensor Zeros(ArraySlice<int64> dimensions, std::optional<PrimitiveType> type, CallSite site) {
  return Created({"Zeros", site}, type, F64,
                 [&](ir::Builder& b, PrimitiveType own) { return b.Full(own, internal::ToDims(dimensions), 0); });
}

Tensor Ones(ArraySlice<int64> dimensions, std::optional<PrimitiveType> type, CallSite site) {
  return Created({"Ones", site}, type, F64,
                 [&](ir::Builder& b, PrimitiveType own) { return b.Full(own, internal::ToDims(dimensions), 1); });
}

Tensor ZerosLike(const Tensor& x, CallSite site) {
  return Moved({"ZerosLike", site}, x, [](Expr a) { return ops::Full(a, 0); });
}

Tensor Eye(int64 size, std::optional<PrimitiveType> type, CallSite site) {
  return Created({"Eye", site}, type, F64, [&](ir::Builder& b, PrimitiveType own) {
    return ops::IdentityLike({b, b.Full(own, {size, size}, 0)}).value;
  });
}

Tensor Arange(int64 count, std::optional<PrimitiveType> type, CallSite site) {
  return Created({"Arange", site}, type, count <= std::numeric_limits<int32>::max() ? S32 : S64,
                 [&](ir::Builder& b, PrimitiveType own) { return b.Iota(own, {count}, 0); });
}

Tensor Linspace(double first, double last, int64 count, std::optional<PrimitiveType> type, CallSite site) {
  return Created({"Linspace", site}, type, F64, [&](ir::Builder& b, PrimitiveType own) -> ir::Value {
    const Expr share = Expr(b, b.Iota(F64, {count}, 0)) / std::max<int64>(count - 1, 1);
    return ops::Convert((1 - share) * first + share * last, own);
  });
}

Tensor Tensor::T(CallSite site) const { return Moved({"T", site}, *this, ops::TransposeMatrices); }

Tensor Reshape(const Tensor& x, ArraySlice<int64> dimensions, CallSite site) {
  return Moved({"Reshape", site}, x,
               [&](Expr a) { return ops::Unflatten(ops::Reshape(a, {a->size()}), 0, internal::ToDims(dimensions)); });
}

Tensor Transpose(const Tensor& x, ArraySlice<int64> axes, CallSite site) {
  return Moved({"Transpose", site}, x, [&](Expr a) {
    Dims order;
    for (const int64 axis : axes) order.push_back(ops::AxisOf(axis, a->rank()));
    return ops::Transpose(a, order);
  });
}

Tensor ExpandDims(const Tensor& x, int64 axis, CallSite site) {
  return Moved({"ExpandDims", site}, x, [&](Expr a) { return ops::ExpandDims(a, {axis}); });
}

Tensor Squeeze(const Tensor& x, int64 axis, CallSite site) {
  return Moved({"Squeeze", site}, x, [&](Expr a) {
    if (ops::SizeOf(a, axis) != 1) Fail("axis {} has the size {}, expected 1", axis, ops::SizeOf(a, axis));
    return ops::Part(a, ops::AxisOf(axis, a->rank()), 0);
  });
}

Tensor BroadcastTo(const Tensor& x, ArraySlice<int64> dimensions, CallSite site) {
  return Moved({"BroadcastTo", site}, x, [&](Expr a) { return ops::BroadcastTo(a, internal::ToDims(dimensions)); });
}

Tensor Stack(const Tensors& parts, int64 axis, CallSite site) {
  return Operation{{"Stack", site}, parts}.Result([&](const Exprs& x) {
    if (std::ranges::any_of(x, [&](Expr part) { return part->dims() != x[0]->dims(); }))
      Fail("the parts must have the same dimensions");
    return ops::Stack(x, ops::AxisOf(axis, x[0]->rank() + 1));
  });
}

Tensor Concatenate(const Tensors& parts, int64 axis, CallSite site) {
  return Operation{{"Concatenate", site}, parts}.Result([&](const Exprs& x) { return ops::Concatenate(x, axis); });
}

Tensors Split(const Tensor& x, int64 count, int64 axis, CallSite site) {
  Tensors parts = Operation{{"Split", site}, {x}}.Results([&](const Exprs& a) {
    if (count < 1 || count > kMaxInstructions)
      Fail("the number of parts is {}, expected 1 to {}", count, kMaxInstructions);
    return ops::SplitEvenly(a[0], axis, count);
  });
  parts.resize(std::clamp<int64>(count, 1, kMaxInstructions), Tensor(parts[0]));  // an error stands for each
  return parts;
}

Tensor Pad(const Tensor& x, ArraySlice<int64> before, ArraySlice<int64> after, const Tensor& value, CallSite site) {
  return Operation{{"Pad", site}, {x, value}}.Result(
      [&](const Exprs& a) { return ops::Pad(a[0], a[1], internal::ToDims(before), internal::ToDims(after)); });
}

Tensor Flip(const Tensor& x, const Axes& axes, CallSite site) {
  return Moved({"Flip", site}, x, [&](Expr a) {
    return ops::Reversed(a, ops::AxesOf(axes.list.value_or(Sequence(a->rank())), a->rank()));
  });
}

Tensor Roll(const Tensor& x, int64 shift, int64 axis, CallSite site) {
  return Moved({"Roll", site}, x, [&](Expr a) {
    const int64 size = ops::SizeOf(a, axis);
    const int64 wrapped = FloorMod(shift, std::max<int64>(size, 1));
    const Exprs parts = ops::Split(a, axis, {size - wrapped, wrapped});
    return ops::Concatenate({parts[1], parts[0]}, axis);
  });
}

Tensor Tile(const Tensor& x, int64 count, int64 axis, CallSite site) {
  return Moved({"Tile", site}, x, [&](Expr a) { return ops::Tile(a, axis, count); });
}

Tensor Take(const Tensor& x, const Tensor& positions, int64 axis, CallSite site) {
  return Taken({"Take", site}, x, positions, axis, [&](Expr a, Expr at) { return ops::Take(a, at, axis); });
}

Tensor TakeAlongAxis(const Tensor& x, const Tensor& positions, int64 axis, CallSite site) {
  return Taken({"TakeAlongAxis", site}, x, positions, axis, [&](Expr a, Expr at) {
    if (at->rank() != a->rank()) Fail("the positions must have the array's rank");
    const int64 d = ops::AxisOf(axis, a->rank());
    Dims dims = a->dims();
    dims[d] = at->dims()[d];
    dims = ops::BroadcastDims(dims, at->dims());
    at = ops::BroadcastTo(at, dims);
    dims[d] = a->dims()[d];
    return ops::TakeAlongAxis(ops::BroadcastTo(a, dims), at, d);
  });
}

}  // namespace ingot

// Array operations with NumPy's meanings. Axes are checked, and may count from the end.
#pragma once

#include <string_view>

#include "ops/expr.h"

namespace ingot::ops {

int64 AxisOf(int64 axis, int64 rank);
// In ascending order. None may be given twice.
Dims AxesOf(Dims axes, int64 rank);
int64 SizeOf(Expr x, int64 axis);
// The dimensions from `first` up to `last`.
Dims DimsOf(Expr x, int64 first, int64 last);

Expr Iota(Builder& builder, PrimitiveType type, const Dims& dims, int64 axis);
Expr Integers(Builder& builder, const Dims& values);
Expr Floats(Builder& builder, const std::vector<double>& values, PrimitiveType type);

// Dimensions are matched from the last, and a size of 1 stretches.
Dims BroadcastDims(Dims a, Dims b);
Expr BroadcastTo(Expr x, const Dims& dims);
Exprs Broadcasted(Exprs xs);
Expr Elementwise(Op op, Expr a, Expr b);
// A vector, or one number, repeated along all axes of `like` but one.
Expr AlongAxis(Expr values, int64 axis, Expr like);

Expr IsNan(Expr x);
Expr Clamp(Expr x, Term low, Term high);
// With the divisor's sign.
Expr FloorMod(Expr a, Expr b);

Expr ExpandDims(Expr x, const Dims& axes);
// One dimension becomes several, of which one may be -1; and the reverse, for those from `first` up to `last`.
Expr Unflatten(Expr x, int64 axis, Dims sizes);
Expr Flatten(Expr x, int64 first, int64 last);
Expr Concatenate(const Exprs& parts, int64 axis);
Exprs Split(Expr x, int64 axis, const Dims& sizes);
Exprs SplitEvenly(Expr x, int64 axis, int64 count);
// As Python's x[start:stop:step].
Expr StridedSlice(Expr x, int64 axis, int64 start, int64 stop, int64 step);
// Each element `count` times in a row, or all of them that many times over.
Expr RepeatEach(Expr x, int64 axis, int64 count);
Expr Tile(Expr x, int64 axis, int64 count);
Expr Pad(Expr x, Term value, const Dims& low, const Dims& high);

enum class Border : std::uint8_t { kEdge, kReflect, kWrap };
// With the array's own elements. A negative amount crops.
Expr Extend(Expr x, int64 axis, int64 low, int64 high, Border border);

// `op` is kAdd, kMul, kMax, kMin, kAnd or kOr.
Expr Reduce(Op op, Expr x, const Dims& axes, bool keeps_dims = false);
// What such a reduction of x starts from. For a sum that is +0, as in NumPy, although the identity is -0.
Expr StartOf(Op op, Expr x);
inline Expr Sum(Expr x, const Dims& axes, bool keeps_dims = false) { return Reduce(Op::kAdd, x, axes, keeps_dims); }
Expr Mean(Expr x, const Dims& axes, bool keeps_dims = false);
Expr Cumulative(Op op, Expr x, int64 axis, bool reverse = false, bool exclusive = false);
// As s64, of the first or the last extreme. NaN counts as one.
Expr ArgExtreme(Op op, Expr x, int64 axis, bool last = false);
// Zeros tie, and NaN is the greatest.
Expr SortsBefore(Expr a, Expr b, bool descending = false);
// Stable, with NaN as the greatest. Gives the values and their positions, as s64.
Exprs Sorted(Expr x, int64 axis, bool descending = false);
Exprs TopK(Expr x, int64 axis, int64 count, bool largest = true);

// A function of scalars, as a region.
GraphPtr RegionOf(const std::vector<PrimitiveType>& types, const std::function<Exprs(const Exprs&)>& body);

// Vectors and batches as in NumPy's matmul.
Expr MatMul(Expr a, Expr b);
Expr Einsum(std::string_view equation, const Exprs& operands);

}  // namespace ingot::ops

// Convolutions and pooling of arrays [batch, feature, position...]. A window has a dimension for each axis of
// positions.
#pragma once

#include "ir/infer/infer.h"
#include "ops/arrays.h"

namespace ingot::ops {

// This one's window covers all axes.
Expr ReduceWindows(Op op, Expr x, const ir::Window& window);

inline int64 ReachOf(const ir::WindowDimension& w) { return ir::DilatedSize(w.size, w.dilation); }
// More padding at the end, so that a last window that starts inside is kept.
ir::Window RoundedUp(ir::Window window, Expr x);

// The kernel is [output feature, input feature, tap...].
Expr Convolve(Expr x, Expr kernel, const ir::Window& window, int64 groups);
// The gradient of that, with a kernel [input feature, output feature, tap...]. The padding is what is cut off the
// result.
Expr ConvolveTransposed(Expr x, Expr kernel, ir::Window window, int64 groups);

Expr Pool(Op op, Expr x, const ir::Window& window);
// `counted` has the padding that counts as elements.
Expr AveragePool(Expr x, const ir::Window& window, const ir::Window& counted);
// The number, among `numbers`, of each window's first greatest element.
Expr PoolPositions(Expr x, Expr numbers, const ir::Window& window);
// Adds windows [batch, feature * tap..., window...] into an image with these sizes.
Expr FoldWindows(Expr columns, const Dims& sizes, const ir::Window& window);

// Between blocks of pixels and features. A block's pixels are the outer part of the features, unless `are_inner`.
Expr DepthToSpace(Expr x, int64 block, bool are_inner);
Expr SpaceToDepth(Expr x, int64 block, bool are_inner);

}  // namespace ingot::ops

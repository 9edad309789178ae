// The decompositions, by family. Each gives the value of `node` on the new operands and regions.
#pragma once

#include "ops/expr.h"

namespace ingot::ops {

using Regions = std::vector<GraphPtr>;

Value Fft(const ir::Node& node, Expr x);
Value Cholesky(const ir::MatrixSpec& spec, Expr a);
Value TriangularSolve(const ir::MatrixSpec& spec, Expr a, Expr b);
// The block function on two u32 words of key and two of counter.
Exprs ThreeFry(Exprs keys, const Exprs& counter);
Value RngBits(const ir::RngBitsSpec& spec, Expr state);
Value UnequalBitcast(Expr x, PrimitiveType type);

// Applies the padding and the base dilation of a window to its operand, and takes them out of the window.
Expr PaddedFor(Expr x, Expr padding, ir::Window& window);
// Whole-array ops if the function allows, and otherwise a loop.
Value Map(Builder& builder, const ir::Node& node, const Exprs& operands, const ir::Graph& function);
// Reduce, ReduceWindow, Scan, Scatter or Sort, as loops that run the region on one element at a time.
Value ElementLoops(Builder& builder, const ir::Node& node, const Exprs& operands, const ir::Graph& region);
// As a ReduceWindow that finds positions and a Scatter to them, each in loops if its region needs that.
Value SelectAndScatter(Builder& builder, const ir::Node& node, const Exprs& operands, const Regions& regions);

}  // namespace ingot::ops

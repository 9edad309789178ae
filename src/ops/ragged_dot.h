// A product whose left operand is cut, along one dimension, into groups of sizes that are known only at run time.
#pragma once

#include "ops/expr.h"

namespace ingot::ops {

// If the `ragged` dimension is free, each group meets its own slice of `rhs` along the `group` dimension. If it is
// contracted, each group has a slice of the result, along a new first dimension. Elements past the last group count
// as zero. `sizes` has the groups last, perhaps after the dimensions that lead the ragged one.
Expr RaggedDot(Expr lhs, Expr rhs, Expr sizes, const ir::DotSpec& spec, const Dims& ragged, const Dims& group);

}  // namespace ingot::ops

// One op for a whole batch of members. An array that differs between them has the batch as its first dimension.
#pragma once

#include "transforms/graphs.h"

namespace ingot::transforms {

struct Batch {
  Exprs arrays;
  Mask is_batched;
  int64 size;

  // Repeats an array that all members share.
  Expr Whole(size_t i) const;
  // The same arrays, with at least the chosen ones batched.
  Batch With(const Mask& batched) const;
};

// For an op without control flow. All the results are batched.
Exprs BatchedOp(Builder& builder, const ir::Node& node, const Batch& operands);
// For any op: a loop over the members.
Exprs MemberByMember(Builder& builder, const ir::Node& node, const Batch& operands);

}  // namespace ingot::transforms

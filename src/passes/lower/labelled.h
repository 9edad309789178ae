// Arrays whose dimensions are known by label, as in an einsum, so that dots can be rearranged without renumbering.
#pragma once

#include "ir/builder.h"

namespace ingot::passes {

struct Labelled {
  ir::Value value;
  Dims labels;
  bool is_fixed = false;  // if so, rearranging it is done once, at compile time or before the loop

  bool Has(int64 label) const { return Contains(labels, label); }
  int64 PositionOf(int64 label) const { return std::ranges::find(labels, label) - labels.begin(); }
  int64 SizeOf(int64 label) const { return value->dims()[PositionOf(label)]; }
  Dims PositionsOf(const Dims& wanted) const;

  // Cuts a dimension in two. The first part gets `outer_label`, and the second, of size `inner`, keeps the label.
  Labelled Split(ir::Builder& builder, int64 label, int64 outer_label, int64 inner) const;
  Labelled WithoutUnits(ir::Builder& builder) const;
  ir::Value InOrder(ir::Builder& builder, const Dims& order) const {
    return builder.Transpose(value, PositionsOf(order));
  }
};

// A product, summed over the labels that are not in `result`.
struct Contraction {
  Labelled lhs;
  Labelled rhs;
  Dims result;
  bool allows_tf32 = false;

  static Contraction Of(ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec);
  Dims Summed() const;
  Dims SizesOf(const Dims& labels) const;
  // Makes that many parts of the outermost sum a batch dimension, which comes first in the result.
  Contraction WithSumSplit(ir::Builder& builder, int64 parts, int64 part_label) const;
  ir::Value EmitDot(ir::Builder& builder, PrimitiveType result_type) const;
};

}  // namespace ingot::passes

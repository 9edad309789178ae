// Where a contraction's operands come from.
#pragma once

#include "schedule/setting.h"

namespace ingot::schedule {

struct ProductOperands {
  explicit ProductOperands(const Setting& setting);

  bool Uses(int side, int64 axis) const;
  // The rows of the whole product, of which a pipeline's step has a few.
  int64 AllRows() const;
  // How many steps along an axis B's codes and scales take to repeat their pattern, if that is worth unrolling. Or 1.
  int64 PeriodAlong(int64 axis) const;

  const plan::Stage& stage;
  const ir::Node& dot;
  int64 factors;  // in a word of 32 bits, or 1 for operands of the result's type
  std::array<index::Element, 2> elements;
  std::array<Index, 2> offsets;      // in the arrays that they come from
  std::array<ir::Value, 2> sources;  // those arrays, if they are in memory
  bool computes_b = false;
  bool unpacks_b = false;  // whether that is more than converting and padding
  bool pads_b = false;
  bool b_is_constant = false;
  int64 b_cost = 0;             // in instructions for a vector
  Dims stored_panels = {0, 0};  // if B is a constant in panels: their columns, and the factors in their words
  // The summed axis along which B runs, codes that share a byte aside. Or -1.
  int64 b_run = -1;
};

// Gives nothing unless both operands run along the sum.
Divider ChooseInnerTiles(const Setting& setting, const ProductOperands& operands);

}  // namespace ingot::schedule

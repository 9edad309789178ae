// Reads a contraction's operands as what one instruction multiplies: elements, or words of narrow ones.
#pragma once

#include "backends/cpu/scope.h"

namespace ingot::cpu {

class Factors {
 public:
  // A word has `count` factors. If B is made from codes, that is done for `unpacked_lanes` at a time.
  Factors(kernel::Builder& builder, const ir::Node& dot, int64 count, int unpacked_lanes);

  Scalar scalar() const { return scalar_; }

  // In these, the last axis of a point counts words.
  Value At(kernel::Evaluator& evaluator, int side, Indices point) const;
  // B's words for a vector of columns, which `point_at` places. `are_runs` if they lie together in memory.
  Value AcrossColumns(kernel::Evaluator& evaluator, const std::function<Indices(const Index&)>& point_at,
                      index::Lanes lanes, bool are_runs) const;

  // Here it counts elements. The lanes past the first `elements` along the axis are zero.
  Value AlongSum(kernel::Evaluator& evaluator, int side, Indices point, int64 axis, int width, int64 elements) const;

  Value MulAdd(Value a, Value b, Value sum) const;
  // Whether that gives B's words to the instruction first, which transposes the sums of two rows and two columns.
  bool is_swapped() const { return dot_.operands[0]->type() == S8 && dot_.operands[1]->type() == U8; }

 private:
  Value Element(kernel::Evaluator& evaluator, int side, const Indices& point) const;

  kernel::Builder& b_;
  const ir::Node& dot_;
  int count_;
  int unpacked_lanes_;
  Scalar scalar_;
};

// The lanes of all the vectors in turn. There are a power of two of them.
Value Concatenated(std::vector<Value> vectors);

}  // namespace ingot::cpu

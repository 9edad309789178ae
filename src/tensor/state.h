// What a Tensor hides.
#pragma once

#include "base/error.h"
#include "ingot/tensor.h"
#include "ir/graph.h"

namespace ingot::internal {

struct TensorState {
  Status error = {};
  Shape shape = {};
  // Whether it takes the type of what it is combined with, as a plain number does.
  bool is_weak = false;
  // The values; or the node, and the number of the scope that has it. With neither, it only describes a parameter.
  std::shared_ptr<const Literal> literal = {};
  ir::Value node = nullptr;
  uint64 scope = 0;
};

struct TensorAccess {
  static const TensorState& StateOf(const Tensor& tensor);
  static Tensor Make(TensorState state);
  // Whether nothing else can see its values.
  static bool IsOnlyOwner(const Tensor& tensor) {
    return tensor.state_.use_count() == 1 && tensor.state_->literal.use_count() == 1;
  }
};

}  // namespace ingot::internal

namespace ingot::tensor {

using internal::FlatFunction;
using internal::IsWeak;
using internal::TensorAccess;
using internal::TensorState;

inline const TensorState& StateOf(const Tensor& tensor) { return TensorAccess::StateOf(tensor); }
Tensor Holding(Literal array, bool is_weak);
Tensor Described(Shape shape, bool is_weak);
std::vector<Shape> ShapesOf(const Tensors& tensors);
// Throws the first error that they hold.
void ThrowErrors(const Tensors& tensors);
// Throws unless it has values.
const Literal& ValuesIn(const Tensor& tensor);

}  // namespace ingot::tensor

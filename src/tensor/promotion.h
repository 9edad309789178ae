// The type in which arrays of different types are combined. The rules are JAX's: an integer array never widens a float
// one, and a plain number never widens an array of its own kind.
#pragma once

#include "tensor/state.h"

namespace ingot::tensor {

enum class NumberKind : std::uint8_t { kBool, kInteger, kFloat, kComplex };

struct Promoted {
  PrimitiveType type;
  bool is_weak;
};

// Of one tensor or more, none with an error. Like Adopts, it throws if a plain number is out of that type's range.
Promoted Promote(const Tensors& tensors, NumberKind at_least = NumberKind::kBool);

// Whether it is weak, and would take that type. Only a single known integer takes a narrower one.
bool Adopts(const Tensor& tensor, PrimitiveType type);

}  // namespace ingot::tensor

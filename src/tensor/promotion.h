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

// Of one tensor or more, none with an error.
Promoted Promote(const Tensors& tensors, NumberKind at_least = NumberKind::kBool);

// Throws if it is a plain whole number that an integer of this type cannot hold.
void ExpectInRange(const Tensor& tensor, PrimitiveType type);

// Whether it is weak, and would take that type.
bool Adopts(const Tensor& tensor, PrimitiveType type);

}  // namespace ingot::tensor

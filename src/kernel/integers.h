// Integers and predicates in kernel IR, with the graph's rulings on their edge cases.
#pragma once

#include "ir/ops.h"
#include "ir/types.h"
#include "kernel/builder.h"

namespace ingot::kernel {

// An element of fewer than 8 bits as the i8 with its value, and back. Other elements stay as they are.
Value Extend(Value element, PrimitiveType type);
Value Truncate(Value x, PrimitiveType type);

// An op from integers to integers, or from predicates to predicates. `y` is null for a unary one.
Value IntegerOperation(ir::Op op, PrimitiveType type, Value x, Value y);

// The upper half of the whole product.
Value MultiplyHigh(Value x, Value y, bool is_signed);

}  // namespace ingot::kernel

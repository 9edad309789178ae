// Element-wise ops of the graph as kernel IR, for every real element type.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "kernel/builder.h"

namespace ingot::kernel {

// How an element is held, in registers as in memory. A narrow float is its bit pattern in an integer, so that moving
// it changes no bit. A sub-byte value is in the low bits of an i8; the bits above are ignored, and written as zeros.
Scalar ScalarOf(PrimitiveType type);

// An element-wise node, or a Bitcast between equal widths, on scalars or vectors in any mix. A lane's result never
// depends on the other lanes or on their number.
Value LowerElementwise(const ir::Node& node, const std::vector<Value>& operands);

// The same for an op without attributes, such as the combiner of a reduction. `b` is null if it has one operand.
Value LowerBinary(ir::Op op, PrimitiveType type, Value a, Value b);

// The Convert op.
Value ConvertElement(Value value, PrimitiveType from, PrimitiveType to);

// A signed integer of the element's storage width that orders as the element does, floats in total order.
Value OrderedKey(Value value, PrimitiveType type);
// The same, but to be compared without a sign, and reversed if `descending`.
Value UnsignedKey(Value value, PrimitiveType type, bool descending);
Scalar KeyScalarOf(PrimitiveType type);

}  // namespace ingot::kernel

// Floats in kernel IR: their bits, the exact operations, and the narrow formats.
#pragma once

#include "ir/attributes.h"
#include "ir/ops.h"
#include "kernel/builder.h"

namespace ingot::kernel {

inline bool IsF32(Value x) { return x.scalar() == Scalar::kF32; }
// A constant of the type of `x`.
inline Value Like(Value x, double number) { return x.builder().Number(x.scalar(), number); }
inline Value BitsOf(Value x) { return Bitcast(x, IsF32(x) ? Scalar::kI32 : Scalar::kI64); }
inline Value FromBits(Value bits) { return Bitcast(bits, bits.scalar() == Scalar::kI32 ? Scalar::kF32 : Scalar::kF64); }
inline Value CopySign(Operand magnitude, Operand sign) { return Apply(Opcode::kCopySign, {magnitude, sign}); }
// Infinities count as whole.
inline Value IsWhole(Value x) { return Eq(Apply(Opcode::kTrunc, {x}), x); }

// An op from floats to floats, on f32 or f64. `y` is null for a unary one.
Value FloatOperation(ir::Op op, Value x, Value y);

// An element of any float type as f32 or f64, exactly.
Value Widen(Value element, PrimitiveType type);
// The element of any float type nearest to an f32 or f64, as EncodeFloat in ir/types.h has it.
Value Narrow(Value x, PrimitiveType type);

// These two take and return elements.
Value FusedMultiplyAdd(Value a, Value b, Value c, PrimitiveType type);
Value NextAfter(Value from, Value to, PrimitiveType type);
Value ReducePrecision(Value element, PrimitiveType type, const ir::Precision& precision);

}  // namespace ingot::kernel

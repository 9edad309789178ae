// Math functions of f32 and f64 scalars and vectors: one for each inexact op in ir/ops.h, with its name and operands.
// docs/numerics.md has their measured errors.
#pragma once

#include "ir/ops.h"
#include "kernel/builder.h"

// Keeps its other arguments only for an op that is not exact.
#define INGOT_IF_INEXACT(exact, ...) INGOT_IF_INEXACT_##exact(__VA_ARGS__)
#define INGOT_IF_INEXACT_true(...)
#define INGOT_IF_INEXACT_false(...) __VA_ARGS__

namespace ingot::kernel::math {

#define INGOT_OPERANDS_1 Value
#define INGOT_OPERANDS_2 Value, Value
#define INGOT_DECLARE(name, hlo, stablehlo, arity, types, exact, cost) \
  INGOT_IF_INEXACT(exact, Value name(INGOT_OPERANDS_##arity);)
INGOT_ELEMENTWISE_OPS(INGOT_DECLARE)
#undef INGOT_DECLARE
#undef INGOT_OPERANDS_1
#undef INGOT_OPERANDS_2

}  // namespace ingot::kernel::math

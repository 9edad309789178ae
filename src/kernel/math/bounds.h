// How far compiled element-wise ops may be from the interpreter's.
#pragma once

#include "ir/ops.h"
#include "ir/types.h"

namespace ingot::kernel::math {

// In units in the last place, for a real float type: the errors in docs/numerics.md, rounded up.
inline uint64 UlpBound(ir::Op op, PrimitiveType type) {
  using enum ir::Op;
  if (InfoOf(op).exact) return 0;
  if (IsNarrowFloat(type)) return 1;
  switch (op) {
    case kZeta:
    case kPolygamma: return type == F32 ? 1 : 256;
    case kTan:
    case kErfc:
    case kErfInv:
    case kBesselI1e:
    case kLgamma:
    case kDigamma: return 6;
    default: return 3;
  }
}

// Around the zeros of these functions, either side subtracts nearly equal numbers, so only the absolute error is
// bounded: by CancellationBound times the result, or times 1 if that is more. `x` is the last operand.
inline bool MayCancel(ir::Op op, double x) {
  using enum ir::Op;
  if (op == kDigamma && x > 1.45 && x < 1.47) return true;
  return x < 0 && (op == kLgamma || op == kDigamma || op == kZeta || op == kPolygamma);
}
inline double CancellationBound(PrimitiveType type) { return type == F64 ? 1e-10 : 1e-6; }

}  // namespace ingot::kernel::math

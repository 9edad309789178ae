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
    case kErfc:
    case kErfInv:
    case kBesselI1e:
    case kLgamma:
    case kDigamma: return 6;
    default: return 3;
  }
}

// These reflect a negative last operand. Around the zeros that they have there, only the absolute error is bounded.
inline bool Reflects(ir::Op op) {
  using enum ir::Op;
  return op == kLgamma || op == kDigamma || op == kZeta || op == kPolygamma;
}
inline double ReflectionBound(PrimitiveType type) { return type == F64 ? 1e-10 : 1e-6; }  // times max(1, |result|)

}  // namespace ingot::kernel::math

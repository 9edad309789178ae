// What floating-point arithmetic and conversions share.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "statement.h"

namespace simulator {

// Single-precision instructions give one NaN whatever went in. Double-precision ones keep payloads, as the host does.
inline float Canonical(float value) {
  return std::bit_cast<float>(std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value));
}
inline double Canonical(double value) { return value; }

// The modifiers of a floating-point instruction, which become instructions before and after it.
struct FloatModifiers {
  explicit FloatModifiers(Statement& statement);

  Slot Source(Statement& statement, size_t index, Type type) const;
  // The result is the statement's first operand.
  void Emit(Statement& statement, Handler run, Type result, Type source, std::vector<Slot> sources) const;

  int rounding;  // FE_TONEAREST or its kin
  bool has_rounding;
  bool flushes;
  bool saturates;
};

}  // namespace simulator

// The processor's rounding and treatment of subnormals, which other libraries in the process may have changed.
#pragma once

#include "ingot/types.h"

namespace ingot {

enum class FloatMode : std::uint8_t {
  kIeee,      // rounds to nearest, keeps subnormals, and never traps
  kFlushing,  // the same, but subnormal operands and results are zero
};

// The values of x86's MXCSR and of AArch64's FPCR.
constexpr uint32 Mxcsr(FloatMode mode) { return mode == FloatMode::kFlushing ? 0x9FC0 : 0x1F80; }
constexpr uint64 Fpcr(FloatMode mode) { return mode == FloatMode::kFlushing ? 1 << 24 : 0; }

// Of this thread, for as long as it lives.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode = FloatMode::kIeee);
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode();

  // For work that this thread hands to another.
  static FloatMode Current();

 private:
  uint64 saved_;
};

}  // namespace ingot

#include "base/float_mode.h"

namespace ingot {
namespace {

#if defined(__x86_64__)
constexpr uint32 kExceptionFlags = 0x3F;
uint64 ControlFor(FloatMode mode) { return Mxcsr(mode); }
uint64 ReadControl() { return __builtin_ia32_stmxcsr() & ~kExceptionFlags; }
void WriteControl(uint64 value) { __builtin_ia32_ldmxcsr(static_cast<uint32>(value)); }
#else
uint64 ControlFor(FloatMode mode) { return Fpcr(mode); }
uint64 ReadControl() {
  uint64 value = 0;
  asm volatile("mrs %0, fpcr" : "=r"(value));
  return value;
}
void WriteControl(uint64 value) { asm volatile("msr fpcr, %0" : : "r"(value)); }
#endif

}  // namespace

// Writing the register stalls the processor, and is seldom needed.
ScopedFloatMode::ScopedFloatMode(FloatMode mode) : saved_(ReadControl()) {
  if (saved_ != ControlFor(mode)) WriteControl(ControlFor(mode));
}

ScopedFloatMode::~ScopedFloatMode() {
  if (saved_ != ReadControl()) WriteControl(saved_);
}

FloatMode ScopedFloatMode::Current() {
  return ReadControl() == ControlFor(FloatMode::kFlushing) ? FloatMode::kFlushing : FloatMode::kIeee;
}

}  // namespace ingot

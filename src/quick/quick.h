// The quick tier: kernel IR straight to x86-64, in a small part of LLVM's time. Its results have the same bits.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernel/ir.h"

namespace ingot::quick {

#ifdef __x86_64__
inline constexpr bool kIsBuilt = true;
#else
inline constexpr bool kIsBuilt = false;
#endif

inline constexpr int64 kCodeAlignment = 64;

struct Translation {
  std::string bytes;  // for any aligned place in this process
  int64 entry = 0;
  double slowdown = 1;  // its predicted time over that of optimized code
};

// The target is an x86-64 with AVX2, FMA, F16C and BMI2. A FunctionAddress of -1 - n is read from `slots[n]` at each
// use. Gives nothing for a function with one of the few instructions that only LLVM translates.
std::optional<Translation> Translate(const kernel::Function& function, const target::Target& target,
                                     std::span<const void* const> slots);

}  // namespace ingot::quick

// The extensions of AArch64 that kernels use, and where systems report each.
#pragma once

#include <string_view>

namespace ingot::codegen {

struct ArmFeature {
  const char* name;                     // LLVM's
  std::string_view intrinsics[4] = {};  // after "llvm.aarch64.neon."
  int auxiliary_entry;                  // for Linux's getauxval
  int bit;
  const char* sysctl;  // on Apple's systems
};

inline constexpr int kHwcap = 16;
inline constexpr int kHwcap2 = 26;

inline constexpr ArmFeature kArmFeatures[] = {
    {"+dotprod", {"sdot", "udot"}, kHwcap, 20, "hw.optional.arm.FEAT_DotProd"},
    {"+i8mm", {"usdot", "smmla", "ummla", "usmmla"}, kHwcap2, 13, "hw.optional.arm.FEAT_I8MM"},
    {"+bf16", {"bfdot"}, kHwcap2, 14, "hw.optional.arm.FEAT_BF16"},
};

}  // namespace ingot::codegen

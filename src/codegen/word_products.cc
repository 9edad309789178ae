#include "codegen/word_products.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include <bit>

namespace ingot::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

// The types in which these take their words differ between versions of LLVM.
llvm::Value* CallWithWords(llvm::IRBuilder<>& b, intrinsic::ID id, llvm::SmallVector<llvm::Value*, 3> arguments) {
  const llvm::FunctionType* type = intrinsic::getType(b.getContext(), id);
  for (unsigned i = 0; i < arguments.size(); ++i) arguments[i] = b.CreateBitCast(arguments[i], type->getParamType(i));
  return b.CreateIntrinsic(type->getReturnType(), id, arguments);
}

llvm::Value* ForX86(llvm::IRBuilder<>& b, const target::Target& target, PrimitiveType first, llvm::Value* x,
                    llvm::Value* y, llvm::Value* sum) {
  using Widths = std::array<intrinsic::ID, 3>;
  constexpr Widths kBrains = {intrinsic::x86_avx512bf16_dpbf16ps_128, intrinsic::x86_avx512bf16_dpbf16ps_256,
                              intrinsic::x86_avx512bf16_dpbf16ps_512};
  // LLVM selects AVX-VNNI's encoding for the first two of each of these.
  constexpr Widths kBytes = {intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                             intrinsic::x86_avx512_vpdpbusd_512};
  constexpr Widths kShorts = {intrinsic::x86_avx512_vpdpwssd_128, intrinsic::x86_avx512_vpdpwssd_256,
                              intrinsic::x86_avx512_vpdpwssd_512};
  constexpr Widths kShortsWithoutSum = {intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
                                        intrinsic::x86_avx512_pmaddw_d_512};
  const int width = std::countr_zero(sum->getType()->getPrimitiveSizeInBits().getFixedValue() / 128);
  if (first == S16 && !target.has_mixed_byte_products)
    return b.CreateAdd(sum, CallWithWords(b, kShortsWithoutSum[width], {x, y}));
  return CallWithWords(b, (first == BF16 ? kBrains : first == S16 ? kShorts : kBytes)[width], {sum, x, y});
}

llvm::Value* ForArm(llvm::IRBuilder<>& b, PrimitiveType first, PrimitiveType second, llvm::Value* x, llvm::Value* y,
                    llvm::Value* sum) {
  const bool are_matrices = x->getType()->getScalarSizeInBits() == 64;
  const intrinsic::ID id =
      first == BF16     ? intrinsic::aarch64_neon_bfdot
      : first != second ? (are_matrices ? intrinsic::aarch64_neon_usmmla : intrinsic::aarch64_neon_usdot)
      : first == S8     ? (are_matrices ? intrinsic::aarch64_neon_smmla : intrinsic::aarch64_neon_sdot)
                        : (are_matrices ? intrinsic::aarch64_neon_ummla : intrinsic::aarch64_neon_udot);
  auto* factors =
      first == BF16 ? llvm::FixedVectorType::get(b.getBFloatTy(), 8) : llvm::FixedVectorType::get(b.getInt8Ty(), 16);
  return b.CreateIntrinsic(sum->getType(), id, {sum, b.CreateBitCast(x, factors), b.CreateBitCast(y, factors)});
}

}  // namespace

llvm::Value* EmitDotWords(llvm::IRBuilder<>& b, const target::Target& target, const kernel::Instruction& instruction,
                          llvm::ArrayRef<llvm::Value*> x) {
  const llvm::Triple triple(b.GetInsertBlock()->getModule()->getTargetTriple());
  if (triple.isWasm()) return b.CreateAdd(x[2], CallWithWords(b, intrinsic::wasm_dot, {x[0], x[1]}));
  const auto type = [&](int side) { return static_cast<PrimitiveType>(instruction.data[side]); };
  return triple.isX86() ? ForX86(b, target, type(0), x[0], x[1], x[2]) : ForArm(b, type(0), type(1), x[0], x[1], x[2]);
}

}  // namespace ingot::codegen

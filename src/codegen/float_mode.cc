#include "codegen/float_mode.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

namespace ingot::codegen {

void RunInFloatMode(llvm::Function& function, FloatMode mode) {
  const llvm::Triple triple(function.getParent()->getTargetTriple());
  if (!triple.isX86() && !triple.isAArch64()) return;
  llvm::IRBuilder<> b(function.getEntryBlock().getTerminator());
  llvm::Value* slot = triple.isX86() ? b.CreateAlloca(b.getInt32Ty()) : nullptr;
  const auto read = [&]() -> llvm::Value* {
    if (slot == nullptr) return b.CreateIntrinsic(b.getInt64Ty(), llvm::Intrinsic::aarch64_get_fpcr, {});
    b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::x86_sse_stmxcsr, {slot});
    return b.CreateLoad(b.getInt32Ty(), slot);
  };
  const auto write = [&](llvm::Value* value) {
    if (slot == nullptr) return b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::aarch64_set_fpcr, {value});
    b.CreateStore(value, slot);
    return b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::x86_sse_ldmxcsr, {slot});
  };
  llvm::Value* saved = read();
  write(slot != nullptr ? b.getInt32(Mxcsr(mode)) : b.getInt64(Fpcr(mode)));
  for (llvm::BasicBlock& block : function) {
    if (!llvm::isa<llvm::ReturnInst>(block.getTerminator())) continue;
    b.SetInsertPoint(block.getTerminator());
    write(saved);
  }
}

}  // namespace ingot::codegen

// The kernel IR's instructions for GPUs, in the terms of LLVM's NVPTX target.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "ingot/types.h"

namespace ingot::codegen {

inline void MarkAsGpuKernel(llvm::Function& function, int group_size) {
  llvm::LLVMContext& context = function.getContext();
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.setConvergent();
  for (const auto& [key, value] : {std::pair("kernel", 1), std::pair("maxntidx", group_size)}) {
    llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
    function.getParent()
        ->getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(
            llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                                        llvm::ConstantAsMetadata::get(number)}));
  }
}

inline llvm::Value* SpecialRegister(llvm::IRBuilder<>& b, const char* name, uint32 limit) {
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::CallInst* read =
      b.CreateCall(module.getOrInsertFunction(std::string("llvm.nvvm.read.ptx.sreg.") + name, b.getInt32Ty()));
  read->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
  return b.CreateZExt(read, b.getInt64Ty());
}

inline llvm::Value* ThreadNumber(llvm::IRBuilder<>& b, int group_size) {
  return SpecialRegister(b, "tid.x", group_size);
}
inline llvm::Value* GroupNumber(llvm::IRBuilder<>& b) { return SpecialRegister(b, "ctaid.x", uint32{1} << 31); }

inline llvm::Value* Barrier(llvm::IRBuilder<>& b) {
  return b.CreateCall(b.GetInsertBlock()->getModule()->getOrInsertFunction("llvm.nvvm.barrier0", b.getVoidTy()));
}

// A generic pointer, whose address space the code generator works out again.
inline llvm::Value* SharedMemory(llvm::Module& module, int64 bytes) {
  constexpr unsigned kSharedSpace = 3;
  llvm::Type* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), bytes);
  auto* memory =
      new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
                               "shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(16));
  return llvm::ConstantExpr::getAddrSpaceCast(memory, llvm::PointerType::get(module.getContext(), 0));
}

}  // namespace ingot::codegen

// The kernel IR's instructions for GPUs, in the terms of LLVM's NVPTX target.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "kernel/ir.h"

namespace ingot::codegen {

void MarkAsGpuKernel(llvm::Function& function, int group_size);

// Null for an instruction that CPUs have too.
llvm::Value* EmitForGpu(llvm::IRBuilder<>& b, const kernel::Function& function, const kernel::Instruction& instruction,
                        llvm::ArrayRef<llvm::Value*> operands);

}  // namespace ingot::codegen

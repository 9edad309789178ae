// kDotWords as each architecture's instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "kernel/ir.h"

namespace ingot::codegen {

// `x` are the instruction's operands, one register each.
llvm::Value* EmitDotWords(llvm::IRBuilder<>& b, const target::Target& target, const kernel::Instruction& instruction,
                          llvm::ArrayRef<llvm::Value*> x);

}  // namespace ingot::codegen

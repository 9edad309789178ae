// Kernel IR to LLVM IR.
#pragma once

#include "kernel/ir.h"

namespace llvm {
class Module;
}

namespace ingot::codegen {

void EmitFunctions(const kernel::Module& source, const target::Target& target, llvm::Module& module);

}  // namespace ingot::codegen

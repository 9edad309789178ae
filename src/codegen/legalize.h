// Fits LLVM IR to a machine, where LLVM's own way of doing without an instruction would be slow or need a library.
#pragma once

#include "codegen/machine.h"

namespace llvm {
class Module;
}

namespace ingot::codegen {

void Legalize(const Machine& machine, llvm::Module& module);

}  // namespace ingot::codegen

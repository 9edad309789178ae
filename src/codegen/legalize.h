// Fits LLVM IR to a machine, where LLVM's own choice of instructions would be slow, inexact or need a library.
#pragma once

#include "codegen/machine.h"

namespace llvm {
class Module;
}

namespace ingot::codegen {

void Legalize(const Machine& machine, llvm::Module& module);

}  // namespace ingot::codegen

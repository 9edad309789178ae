// Kernel IR to machine code.
#pragma once

#include <string>

#include "codegen/linkage.h"
#include "codegen/machine.h"

namespace ingot::codegen {

// For the JIT.
std::string CompileToObject(const kernel::Module& module, const Machine& machine);

// One object file that stands alone.
ObjectAroundData CompileForLinker(const kernel::Module& module, const Machine& machine, const Linkage& linkage);

std::string LlvmText(const kernel::Module& module, const Machine& machine);
std::string AssemblyText(const kernel::Module& module, const Machine& machine);

}  // namespace ingot::codegen

// What makes a module an object file for a system linker.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/machine.h"

namespace llvm {
class Module;
}

namespace ingot::codegen {

// The module's names go on past its functions, and FunctionAddress reaches those too: the first is that of `data`, and
// the others are functions `int f(void*, void*, void*)` that the application defines.
struct Linkage {
  std::string_view data;     // read-only, and aligned to 64 bytes
  std::string entry;         // the only function of the module that is visible
  std::string support_test;  // names a function `int f(void)` to add: whether the processor can run the rest
};

// Before the functions are emitted, and after.
void DeclareSymbols(const kernel::Module& source, const Linkage& linkage, llvm::Module& module);
void FinishLinkage(const Linkage& linkage, const Machine& machine, llvm::Module& module);

}  // namespace ingot::codegen

// What makes a module an object file for a system linker.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/machine.h"
#include "ingot/types.h"

namespace llvm {
class Module;
}

namespace ingot::codegen {

// The module's names go on past its functions, and FunctionAddress reaches those too: the first is that of the data,
// and the others are functions `int f(void*, void*, void*)` that the application defines.
struct Linkage {
  int64 data_bytes;                  // read-only, aligned to 64 bytes, and at least as long as kDataMarker
  std::vector<std::string> visible;  // the functions that the application may call
  std::string support_test;          // names a function `int f(void)` to add: whether the processor can run the rest
};

// LLVM would hold several copies of the data. So it is given these bytes followed by zeros, which take no memory, and
// the real ones are put in their place afterwards.
inline constexpr std::string_view kDataMarker = "\xC5\x9E\x07\xF1ingot\xB3\x6A\xD8\x11\xEE\x84\x2D";

struct ObjectAroundData {
  std::string before;
  bool has_data = false;  // not if no code reads it
  std::string after;
};

// Before the functions are emitted, and after.
void DeclareSymbols(const kernel::Module& source, const Linkage& linkage, llvm::Module& module);
void FinishLinkage(const Linkage& linkage, const Machine& machine, llvm::Module& module);

}  // namespace ingot::codegen

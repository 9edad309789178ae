// Code that sets the floating-point mode.
#pragma once

#include "base/float_mode.h"

namespace llvm {
class Function;
}

namespace ingot::codegen {

// Sets it on entry, and the caller's again before each return. WebAssembly has one mode only.
void RunInFloatMode(llvm::Function& function, FloatMode mode);

}  // namespace ingot::codegen

// The code between the C interface and a program's own calling convention.
#pragma once

#include "aot/interface.h"
#include "backends/cpu/module.h"
#include "codegen/machine.h"

namespace ingot::aot {

// The code of the programs, one for each entry, with the functions that the header declares. Its names are as
// codegen::Linkage has them.
kernel::Module WithEntries(std::vector<cpu::ProgramModule> programs, const Interface& interface,
                           const codegen::Machine& machine, FloatMode mode);

}  // namespace ingot::aot

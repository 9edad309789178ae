// The code between the C interface and a program's own calling convention.
#pragma once

#include "aot/interface.h"
#include "backends/cpu/module.h"
#include "codegen/machine.h"

namespace ingot::aot {

// The program's code with NAME_run added, and with names as codegen::Linkage has them.
kernel::Module WithEntry(cpu::ProgramModule program, const Interface& interface, const codegen::Machine& machine);

}  // namespace ingot::aot

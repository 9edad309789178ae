// The processor that code is generated for.
#pragma once

#include <memory>
#include <string>

#include "kernel/ir.h"

namespace llvm {
class TargetMachine;
}

namespace ingot::codegen {

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  kernel::Target target;
  bool runs_here = true;  // whether this process's CPU has all its instructions
};

// `cpu` is one of LLVM's processor names for the host's architecture, or empty for the host itself.
Machine DescribeMachine(const std::string& cpu);

// LLVM's code generator for the machine, for one thread's use. Setting one up costs as much as compiling a small
// kernel, so it is kept for the next caller when the pointer is released.
std::shared_ptr<llvm::TargetMachine> BorrowTargetMachine(const Machine& machine);

}  // namespace ingot::codegen

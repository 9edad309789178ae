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
  target::Target target;
  bool runs_here = true;       // whether this process's CPU has all its instructions
  std::string tuned_for = {};  // a processor whose timings to schedule for, if not `cpu`
  int pointer_bytes = 8;
  bool has_quick_tier = false;
  bool has_rounding = true;  // instructions for floor and the like
};

// `triple` is for x86-64, AArch64 or wasm32, or empty for the host's. `cpu` is one of LLVM's processor names, "native",
// "baseline" or, on x86-64, "avx2" or "avx512". If empty it is "native" without a triple, and "baseline" with one.
Machine DescribeMachine(const std::string& cpu, const std::string& triple = "");

bool IsHostArchitecture(const std::string& triple);

// `features` is a list such as "+avx2,+fma".
bool HasFeatures(const Machine& machine, const std::string& features);

// LLVM's code generator for the machine, for one thread's use. Setting one up costs as much as compiling a small
// kernel, so it is kept for the next caller when the pointer is released.
std::shared_ptr<llvm::TargetMachine> BorrowTargetMachine(const Machine& machine);

}  // namespace ingot::codegen

// A function of a program, in the form in which it is kept until it is optimized, and stored on disk.
#pragma once

#include "backends/cpu/module.h"
#include "codegen/machine.h"
#include "runtime/record.h"

namespace ingot::cpu {

struct Source {
  std::string digest;  // of all that its machine code depends on
  std::string bytes;   // it finds its callees in slots
  Dims callees;        // earlier functions of the program, by slot
  int64 instructions = 0;
  double seconds = 0;       // predicted for one run of the program; infinite if a call may take any time
  std::string object = {};  // from LLVM, if that is at hand

  kernel::Function Decode() const;
  // What LLVM is predicted to take.
  double optimizing_seconds() const;
};

// The program's own function is the last.
std::vector<Source> SourcesOf(ProgramModule& module, const codegen::Machine& machine, Tier tier);

void Write(runtime::RecordWriter& writer, const Source& source);
Source ReadSource(runtime::RecordReader& reader);

}  // namespace ingot::cpu

// The functions of a program, as they are added to its module.
#pragma once

#include <unordered_map>

#include "backends/cpu/module.h"
#include "backends/emit/functions.h"

namespace ingot::cpu {

class Functions {
 public:
  struct Callee {
    int64 function;
    int64 threads;
    int64 worker_bytes = 0;  // that it needs of each worker's own memory
    Dims shifts = {};        // in bytes, for each of its arrays
    int64 forked = 1;        // the threads that it starts itself
  };

  explicit Functions(const driver::Choices& choices) : choices_(choices) {}

  // Writes its code, unless an equal kernel has.
  const Callee& KernelOf(const plan::Step& step);
  int64 Add(kernel::Function function) { return set_.Add(std::move(function)); }
  // Returns where the table lies among the constants.
  int64 AddTable(const Dims& entries);

  const driver::Choices& choices() const { return choices_; }
  ProgramModule& module() { return module_; }

 private:
  const driver::Choices& choices_;
  ProgramModule module_;
  emit::FunctionSet set_{module_.code};
  std::unordered_map<const schedule::KernelSchedule*, Callee> kernels_;
};

}  // namespace ingot::cpu

// A compiled program in a Python process: with scratch, a random state and calls back into Python.
#pragma once

#include <deque>
#include <set>

#include "driver/compiled_graph.h"
#include "pjrt/ffi.h"
#include "runtime/exchange.h"

namespace ingot::pjrt {

class LoadedProgram {
 public:
  // What the devices of one run share, and which of them this is.
  struct Context {
    const std::atomic<int32>* cancel;
    uint64 seed;
    runtime::Exchange* exchange = nullptr;
    int64 device = 0;
    const ir::OpenMp* openmp = nullptr;
  };

  LoadedProgram(ir::GraphPtr graph, const Options& options);
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;
  ~LoadedProgram();

  const driver::CompiledGraph& code() const { return code_; }
  const Options& options() const { return options_; }
  bool has_loops() const { return has_loops_; }
  bool calls_python() const { return !python_calls_.empty(); }
  uint64 SeedForRun() const;

  // Takes the arrays of the parameters and the result, depth first, in code().memory(). They are complete on return.
  void Run(std::vector<const void*> inputs, std::vector<void*> outputs, const Context& context) const;

 private:
  Options options_;
  driver::CompiledGraph code_;
  bool has_loops_;
  std::set<std::string> python_calls_;  // by their configurations
  std::deque<ForeignCall> foreign_calls_;
};

// Those of the environment, where `threads` is 0.
Options OptionsWith(int threads, bool fast_math);

// The graph for row-major arguments, whatever layouts it declares.
ir::GraphPtr WithRowMajorParameters(const ir::GraphPtr& graph);

}  // namespace ingot::pjrt

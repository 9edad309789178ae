// A compiled program in a Python process: with scratch, a random state and calls back into Python.
#pragma once

#include "runtime/exchange.h"
#include "runtime/execute.h"

namespace ingot::pjrt {

// Serves the custom call formats::kPythonCall, whose `config` says what to do. Returns null, or an error's message.
using PythonHandler = const char* (*)(const char* config, const void* const* operands, void* const* results);
void SetPythonHandler(PythonHandler handler);

class LoadedProgram {
 public:
  // What the devices of one run share, and which of them this is.
  struct Context {
    const std::atomic<int32>* cancel;
    uint64 seed;
    runtime::Exchange* exchange = nullptr;
    int64 device = 0;
  };

  LoadedProgram(ir::GraphPtr graph, const Options& options);

  const runtime::CompiledGraph& code() const { return code_; }
  const Options& options() const { return options_; }
  bool has_loops() const { return has_loops_; }
  bool calls_python() const { return calls_python_; }
  // Differs from run to run, and is the same in processes that make the same calls.
  uint64 NextSeed() const;

  // Takes the arrays of the parameters and the result, depth first, in code().memory(). They are complete on return.
  void Run(std::vector<const void*> inputs, std::vector<void*> outputs, const Context& context) const;

 private:
  Options options_;
  runtime::CompiledGraph code_;
  bool has_loops_;
  bool calls_python_;
};

// The graph for row-major arguments, whatever layouts it declares.
ir::GraphPtr WithRowMajorParameters(const ir::GraphPtr& graph);

}  // namespace ingot::pjrt

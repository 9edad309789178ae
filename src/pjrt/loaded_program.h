// A compiled program in a Python process: with scratch, a random state, Ctrl-C and calls back into Python.
#pragma once

#include <string_view>

#include "runtime/execute.h"

namespace ingot::pjrt {

// Gets an outfeed's arrays, or fills an infeed's. `config` is the op's. Returns null, or the message of an error.
using FeedHandler = const char* (*)(const char* config, int is_infeed, void* const* arrays);
void SetFeedHandler(FeedHandler handler);

class LoadedProgram {
 public:
  // Options come from the environment. Arguments are row-major whatever layouts the program declares.
  LoadedProgram(std::string_view source, const std::string& file_name, const std::string& entry);

  const runtime::CompiledGraph& code() const { return code_; }
  // The arrays of the parameters and the result, depth first.
  void Run(std::vector<const void*> inputs, std::vector<void*> outputs) const;

 private:
  runtime::CompiledGraph code_;
  bool has_loops_;
};

}  // namespace ingot::pjrt

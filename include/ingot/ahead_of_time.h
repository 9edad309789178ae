// A computation as an object file and a C header, which link into an application without Ingot.
#pragma once

#include <string>
#include <vector>

#include "ingot/computation.h"

namespace ingot {

struct AheadOfTimeOptions {
  std::string target = {};  // a triple such as "aarch64-linux-gnu"; empty for this machine's
  std::string cpu = {};     // empty for this machine's processor, or with a target for its baseline
  int threads = 0;          // the most that it will use; 0 for this machine's count, or 4 with a target
  bool fast_math = false;
  std::vector<std::string> weights = {};  // array files, whose arrays become constants in place of parameters
  bool convert_weights = false;           // to their parameters' element types
  bool pool_header = false;               // also writes ingot_pool.h
  bool separate_weights = false;          // writes the constants to DIR/NAME.weights instead of the object
};

struct EntryPoint {
  std::string name;  // its function is NAME_name_run
  Computation computation;
};

// For a `path` of "DIR/NAME", writes DIR/NAME.o and DIR/NAME.h. On failure earlier files stay as they were. Arrays are
// dense and row-major, whatever the parameters' layouts.
INGOT_API Status CompileAheadOfTime(const Computation& computation, const std::string& path,
                                    const AheadOfTimeOptions& options = {});

// Several computations in one object, which holds each weight once.
INGOT_API Status CompileAheadOfTime(const std::vector<EntryPoint>& entries, const std::string& path,
                                    const AheadOfTimeOptions& options = {});

}  // namespace ingot

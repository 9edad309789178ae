// The program of a request, with its arguments.
#pragma once

#include "cli/commands.h"

namespace ingot::cli {

struct Invocation {
  ir::GraphPtr graph;  // takes dense row-major arguments
  std::vector<Literal> arguments;
  double read_seconds = 0;  // for the program alone
};

// Symbolic axes take their sizes from the inputs. If the shapes of an ONNX model depend on values, this runs all its
// stages but the last.
Invocation ReadInvocation(const Request& request, std::string_view text, uint64 seed = 0);

}  // namespace ingot::cli

// From the inputs on the command line to the arguments of a program.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::cli {

struct InputRequest {
  std::vector<std::string> words;  // array files and literals
  bool random = false;             // makes up the arrays that are not given
  bool convert = false;            // converts arrays to the element types of their parameters
};

// Tuple parameters take their arrays depth first. The arrays of an archive go to the parameters that have their names,
// if all of them have one. All other arrays fill the remaining parameters in order.
std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request);

}  // namespace ingot::cli

// From array files and literals to the arguments of a program.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::driver {

struct InputRequest {
  std::vector<std::string> words;  // array files and literals
  bool random = false;             // makes up the arrays that are not given
  bool convert = false;            // converts arrays to the element types of their parameters
};

// Tuple parameters take their arrays depth first. The arrays of an archive go to the parameters that have their names.
// All other arrays fill the remaining parameters in order, but one with a name never goes to a parameter with another.
std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request);

// For each array of a graph's parameters, its value if it is to be a constant. It may be shorter.
using Weights = std::vector<std::shared_ptr<const Literal>>;

// Those that the files in `request` have for each graph, which share them. They are matched as above, except
// that an archive may also hold arrays that fit no open parameter, which are named on standard error.
std::vector<Weights> ReadWeights(const std::vector<ir::GraphPtr>& graphs, const InputRequest& request);

}  // namespace ingot::driver

// From array files and literals to the arguments of a program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::runtime {

struct InputRequest {
  std::vector<std::string> words;  // array files and literals
  bool random = false;             // makes up the arrays that are not given
  bool convert = false;            // converts arrays to the element types of their parameters
};

// Tuple parameters take their arrays depth first. The arrays of an archive go to the parameters that have their names,
// if all of them have one. All other arrays fill the remaining parameters in order.
std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request);

struct Weights {
  std::vector<std::optional<Literal>> arrays;  // one for each array of the parameters, depth first
  std::vector<std::string> unused;             // the names in the files that no parameter has
};

// Values for some of the parameters, matched as above, except that an archive may hold more than the program needs.
// `request` names files only.
Weights ReadWeights(const ir::Graph& graph, const InputRequest& request);

}  // namespace ingot::runtime

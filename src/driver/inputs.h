// From array files and literals to the arguments of a program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/weights/precomputation.h"

namespace ingot::driver {

struct InputRequest {
  std::vector<std::string> words;  // array files and literals
  bool random = false;             // makes up the arrays that are not given
  bool convert = false;            // converts arrays to the element types of their parameters
};

// Tuple parameters take their arrays depth first. The arrays of an archive go to the parameters that have their names.
// All other arrays fill the remaining parameters in order, but one with a name never goes to a parameter with another.
std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request);

// The same in two steps, for a program whose shapes follow its inputs. A parameter with an open size takes any shape.
using Parameters = std::vector<ir::ParameterInfo>;
using GivenArrays = std::vector<std::optional<Literal>>;
GivenArrays ReadGivenInputs(const Parameters& parameters, const InputRequest& request);
std::vector<Literal> CompleteInputs(const ir::Graph& graph, GivenArrays given);

// For each array of each graph's parameters, its value in the files of `request`, or null. The graphs share them. They
// are matched as above, except that an archive may also hold arrays that fit no open parameter, which are named on
// standard error.
std::vector<Weights> ReadWeights(const std::vector<ir::GraphPtr>& graphs, const InputRequest& request);

}  // namespace ingot::driver

// Loops whose number of steps is known when they start.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot::ir {

// The condition compares an integer state, to which each step adds a constant, with a value that does not change.
struct CountedLoop {
  int64 counter;  // the state's number
  Value bound;    // a constant or a parameter of the condition
  int64 stride;
  bool includes_bound;

  // Nothing if the counter would wrap around.
  std::optional<int64> Steps(const Literal& start, const Literal& bound_value) const;
};

std::optional<CountedLoop> AsCountedLoop(const Graph& condition, const Graph& body);

// The steps of a counted loop whose start and bound are constants.
std::optional<int64> ConstantSteps(const Graph& condition, const Graph& body, const Values& initial);

}  // namespace ingot::ir

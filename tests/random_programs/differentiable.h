// Random programs in f64 whose derivatives can be measured.
#pragma once

#include <optional>
#include <string>

#include "random_programs/program.h"

namespace ingot::testing {

// Its parameters and results are f64 arrays, and its values stay moderate and away from singularities.
Program GenerateDifferentiable(uint64 seed);

// Compares forward mode with finite differences, reverse mode with forward mode, and a batch with its members: for such
// a program, and then for its gradient. Gives the first fault, which is empty if there is none, or nothing if the
// program has a kink at its arguments.
std::optional<std::string> CheckDerivatives(uint64 seed, Options options);

}  // namespace ingot::testing

// Random programs with a batch and a length that change.
#pragma once

#include <optional>
#include <string>

#include "base/options.h"

namespace ingot::testing {

// Compiles one with bounded axes, and runs it at several extents. Gives the first fault, which is empty if there is
// none, or nothing if an op cannot follow the axes.
std::optional<std::string> CheckSizedProgram(uint64 seed, Options options);

}  // namespace ingot::testing

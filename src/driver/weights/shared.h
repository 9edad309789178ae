// The arrays that this process has made from weights, for as long as a program holds them.
#pragma once

#include "driver/weights/precomputation.h"

namespace ingot::driver {

// Null unless an equal graph was run on the very same sources.
std::shared_ptr<const Literal> FindShared(const Recipe& recipe);
void Share(const Recipe& recipe, const std::shared_ptr<const Literal>& array);

}  // namespace ingot::driver

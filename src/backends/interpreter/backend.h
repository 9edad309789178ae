// The interpreter as a back end. It runs the graph as it was given, with no optimization.
#pragma once

#include "runtime/backend.h"

namespace ingot::interpreter {

const runtime::Backend& GetBackend();

}  // namespace ingot::interpreter

// Compares a compiled program with the interpreter.
#pragma once

#include <vector>

#include "base/options.h"
#include "ir/graph.h"

namespace ingot::cli {

// Throws an error that names the first operation that differs. Otherwise returns how many were compared.
int64 Verify(const ir::GraphPtr& graph, std::vector<Literal> arguments, const Options& options);

}  // namespace ingot::cli

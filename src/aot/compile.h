// Ahead-of-time compilation: a graph becomes an object file and a header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "ir/graph.h"

namespace ingot::aot {

// For each array of the parameters, depth first: its value, if it is to be a constant. It may be shorter.
using Weights = std::vector<std::optional<Literal>>;

struct Model {
  std::string object;
  std::string header;
};

// `name` is made into an identifier, with which every symbol starts.
Model Compile(const ir::GraphPtr& graph, Weights weights, std::string_view name, Options options);

// Writes PATH.o and PATH.h, and on request ingot_pool.h beside them: all of them whole, or none.
void CompileToFiles(const ir::GraphPtr& graph, Weights weights, const std::string& path, const Options& options,
                    bool with_pool_header);

}  // namespace ingot::aot

// Differentiation and vectorization, as functions from a graph to a graph. Each can be applied to what another gave.
//
// Parameters and results are counted as arrays, depth first, and the new graph has no nested tuples. For complex arrays
// a cotangent c stands for the linear function t -> Re(sum(c * t)), without a conjugate, as in JAX.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot::transforms {

// Chooses some of a list of arrays.
using Mask = std::vector<bool>;

// Forward mode: (parameters..., a tangent for each chosen input) -> (results..., a tangent for each chosen output).
ir::GraphPtr JvpGraph(const ir::GraphPtr& graph, const Mask& inputs, const Mask& outputs);

// Reverse mode: (parameters..., a cotangent for each chosen output) -> (results..., a cotangent for each chosen input).
// A loop with no bound on its steps is refused, unless `max_steps` gives one. A run that exceeds that fails.
ir::GraphPtr VjpGraph(const ir::GraphPtr& graph, const Mask& inputs, const Mask& outputs,
                      std::optional<int64> max_steps = {});

// The graph for `size` members at once. The chosen inputs and all the results get a new first dimension.
ir::GraphPtr VmapGraph(const ir::GraphPtr& graph, const Mask& inputs, int64 size);

}  // namespace ingot::transforms

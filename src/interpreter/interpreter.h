// Plain evaluation of graphs: the oracle for everything else.
// Inexact functions, and sums and products in reductions and contractions, use higher precision and round once.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/host.h"

namespace ingot::interpreter {

// Runs a graph without Rng ops. Arguments and the result have the default layout.
Literal Evaluate(const ir::Graph& graph, const std::vector<Literal>& arguments, ir::Host* host = nullptr);
Literal EvaluateByReference(const ir::Graph& graph, const std::vector<const Literal*>& arguments,
                            ir::Host* host = nullptr);

// Evaluates one node on the given operands.
Literal EvaluateNode(const ir::Node& node, const std::vector<const Literal*>& operands, ir::Host* host = nullptr);

}  // namespace ingot::interpreter

// Fits a graph as its user wrote it to its arguments and to the back ends.
#pragma once

#include <functional>
#include <vector>

#include "formats/device_program.h"
#include "ir/builder.h"

namespace ingot::driver {

bool UsesRng(const ir::Graph& graph);
// With their layouts.
std::vector<Shape> ParameterShapes(const ir::Graph& graph);

// The graph that a Backend takes. An array parameter with a layout becomes the dense row-major array that has the same
// bytes. A graph with Rng ops takes their state as one more parameter, and returns (result, state).
// Collectives become host calls.
ir::GraphPtr Prepare(const ir::GraphPtr& graph);

// The graph for arguments with these layouts. Throws unless the shapes are otherwise those of its parameters.
ir::GraphPtr WithArgumentLayouts(const ir::GraphPtr& graph, const std::vector<Shape>& arguments);

// The graph with a parameter for each array of its parameters, unless `frozen` gives that a value. It is asked in
// order.
ir::GraphPtr WithArrayParameters(const ir::Graph& graph,
                                 const std::function<ir::Value(ir::Builder&, ir::ParameterInfo&)>& frozen);

// Throws, naming the parameter and both shapes, unless the arguments fit in number and, apart from layout, in shape.
void CheckArguments(const ir::Graph& graph, const std::vector<Shape>& arguments);

}  // namespace ingot::driver

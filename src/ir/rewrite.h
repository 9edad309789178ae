// Building a graph anew, node by node, and recognizing a few patterns in one.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace ingot::ir {

// Gives the value that replaces `node`, or null to keep it. `operands` and `regions` are the rewritten ones, and the
// builder's location is the node's.
using RewriteRule = std::function<Value(Builder& builder, const Node& node, const Values& operands,
                                        const std::vector<GraphPtr>& regions)>;

// Applies `rule` to every node of the graph and of its regions, innermost first. A shared region is rewritten once.
GraphPtr Rewrite(const GraphPtr& graph, const RewriteRule& rule);

// Whether any node, in the graph or in a region at any depth, satisfies `test`.
bool AnyNode(const Graph& graph, const std::function<bool(const Node&)>& test);

// Whether a parameter has an ExtentMask.
bool HasBoundedAxes(const Graph& graph);

// Whether the graph holds only scalar parameters, scalar constants, element-wise ops and bitcasts on scalars, and a
// root tuple of those. Such a region can be applied to whole vectors.
bool IsScalarFunction(const Graph& graph);

// The op of a region that is just op(first parameter, second parameter), or the reverse if the op commutes. It
// sees through calls and reshapes, so that the answer is the same before and after the passes remove them.
std::optional<Op> BinaryOpOf(const Graph& region);

// A window that covers everything up to, or from, each position along one dimension is a running reduction.
std::optional<ScanSpec> AsScan(const Window& window, const Dims& dims);

}  // namespace ingot::ir

// When two values of a node count as different. Each function describes the first difference, if there is one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::cli {

// Whether the node has one right result for its operands, bit for bit.
bool IsExact(const ir::Node& node);

// For two results from the same operands, by the bound that the op has.
std::optional<std::string> DifferenceBeyondBound(const ir::Node& node, const std::vector<const Literal*>& operands,
                                                 const Literal& actual, const Literal& expected);

// Bitwise, with all NaNs equal; or else for results that have no bound, to half the digits of the largest element.
std::optional<std::string> Difference(const Literal& actual, const Literal& expected, bool bitwise);

}  // namespace ingot::cli

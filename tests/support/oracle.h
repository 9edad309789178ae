// Judges a back end's result against the interpreter, with no tolerance except where an op itself is inexact.
//
// An inexact node whose value is one of the graph's results is a witness. It must be within that op's own error bound
// of the interpreter's value on identical operands, and the back end's value is then used from there on. So errors
// never add up, and everything else must match bit for bit, NaNs being equal. An inexact node that is not a witness
// needs operands that make it exact, such as a sum of small whole numbers.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::testing {

bool IsInexact(const ir::Node& node);

// Empty if `actual` is right, and otherwise the first difference. The graph has no effects.
std::string Judge(const ir::Graph& graph, const std::vector<Literal>& arguments, const Literal& actual);

// Empty if the two have the same shape and bits, NaNs being equal.
std::string Difference(const Literal& actual, const Literal& expected);

}  // namespace ingot::testing

// The derivative of each op. A forward rule gives the results' tangents as linear ops on the operands' tangents, and
// reverse mode transposes those ops. So a nonlinear op has one rule, which serves both modes.
#pragma once

#include "transforms/graphs.h"

namespace ingot::transforms {

// A node, with its operands and results in the graph that is being built.
struct Primal {
  const ir::Node& node;
  Exprs x;
  Exprs y;
};

// For an op without a rule that can be written in others: that graph, from its operands to its results. Else null.
GraphPtr ExpansionOf(const ir::Node& node, const Mask& active_operands);

// Some of `t` is not zero. Results that are not `wanted` may be left null. Throws if the op has no derivative.
Exprs TangentsOf(const Primal& primal, const Exprs& t, const Mask& wanted);
Expr ElementwiseTangent(const Primal& primal, const Exprs& t);
Exprs MatrixTangents(const Primal& primal, const Exprs& t, const Mask& wanted);
[[noreturn]] void RefuseDerivative(const ir::Node& node, std::string_view reason);

// The first min(m, n) columns of Q, with a rule that holds even where the reflectors have no derivative.
Expr ThinQ(Expr a, const ir::MatrixSpec& spec);

// Whether a Scatter of one array replaces its elements.
bool Replaces(const ir::Node& scatter);
// What an array like a scatter's operand holds where each update goes, or zero for an update that is dropped.
Expr AtUpdates(const ir::Node& scatter, Expr array, Expr indices);
// For a ReduceWindow that takes maxima or minima: the region with which a SelectAndScatter finds them.
GraphPtr ExtremeSelection(const ir::Node& pool);
// For each window of `x`, the element of `payload` at the place that `select` chooses.
Expr AtSelected(Expr x, Expr payload, const ir::Window& window, const ir::Graph& select);

// The sum of what an array's users contribute to its cotangent.
class Cotangent {
 public:
  void Add(Expr term) { sum_ = Plus(sum_, term); }
  // From the result of a Slice of the array.
  void AddSlice(const ir::Node& slice, Expr term) { slices_.emplace_back(&slice, term); }
  // Leaves it zero. Whoever takes the sum can update it in place, and add it again.
  Expr Take();

 private:
  Expr sum_;
  std::vector<std::pair<Value, Expr>> slices_;
};

// Null for an array that is not active.
using Cotangents = std::vector<Cotangent*>;

// For a node that is linear in the operands that have a Cotangent: applies its transpose, and adds to them.
void PullBackLinear(const ir::Node& node, Expr cotangent, const Cotangents& operands);
// The window that spreads a cotangent of `outputs` positions back over the `inputs`, apart from its reversal.
ir::WindowDimension TransposedWindow(const ir::WindowDimension& window, int64 inputs, int64 outputs);
// Of operand `side` of a Dot or a Convolution.
Expr ProductCotangent(const ir::Node& node, Expr cotangent, int side);

}  // namespace ingot::transforms

// Which arrays of a graph depend on chosen parameters, and which ones chosen results depend on. An array with both
// properties is active: only those get tangents or cotangents.
#pragma once

#include <map>

#include "transforms/graphs.h"

namespace ingot::transforms {

class Flow {
 public:
  // A derivative does not pass through integers, step functions or stopped calls. A value passes through everything,
  // and whatever has effects counts as reached.
  enum class Kind : std::uint8_t { kDerivative, kValue };

  explicit Flow(Kind kind) : kind_(kind) {}

  const ByNode<bool>& Reached(const GraphPtr& graph, const Mask& parameters);
  Mask ReachedResults(const GraphPtr& graph, const Mask& parameters) {
    return Reached(graph, parameters)[graph->root()->id];
  }

  // These two are for derivatives.
  ByNode<bool> Active(const GraphPtr& graph, const Mask& parameters, const Mask& results);
  // The states of a While that are active in any step.
  Mask ActiveStates(const ir::Node& loop, const Mask& operands, const Mask& results) {
    return Both(ReachedStates(loop, operands), NeededStates(loop, results));
  }

 private:
  const ByNode<bool>& Needed(const GraphPtr& graph, const Mask& results);
  Mask NeededParameters(const GraphPtr& graph, const Mask& results);
  Mask ReachedStates(const ir::Node& loop, Mask states);
  Mask NeededStates(const ir::Node& loop, Mask states);
  Mask ReachedArrays(const ir::Node& node, Mask operands);
  Mask NeededOperands(const ir::Node& node, const Mask& arrays);

  Kind kind_;
  std::map<std::pair<GraphPtr, Mask>, ByNode<bool>> reached_, needed_;
};

// Whether it is a Call with a rule of its own.
bool HasRule(const ir::Node& node);

}  // namespace ingot::transforms

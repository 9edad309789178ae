#include "transforms/flow.h"

#include "transforms/loops.h"

namespace ingot::transforms {
namespace {

// The operands that the node's results have a derivative for.
Mask DifferentiableOperands(const ir::Node& node) {
  Mask mask;
  for (const Value operand : node.operands) mask.push_back(IsInexact(operand->type()));
  const auto* derivative = std::get_if<ir::Derivative>(&node.attributes);
  const bool is_stopped = derivative != nullptr && derivative->kind == ir::DerivativeKind::kStopped;
  const bool is_step = node.op == Op::kFloor || node.op == Op::kCeil || node.op == Op::kRoundEven ||
                       node.op == Op::kRoundAway || (node.op == Op::kSign && !IsComplex(node.type()));
  if (is_stopped || is_step || node.op == Op::kBitcast) mask.assign(mask.size(), false);
  if (node.op == Op::kSelectAndScatter) mask[0] = false;
  if (node.op == Op::kNextAfter) mask[1] = false;
  return mask;
}

Mask DifferentiableArrays(const ir::Node& node) {
  Mask mask;
  for (const Shape& array : Leaves(node.shape)) mask.push_back(IsInexact(array.element_type()));
  return mask;
}

}  // namespace

bool HasRule(const ir::Node& node) {
  const auto* derivative = std::get_if<ir::Derivative>(&node.attributes);
  return derivative != nullptr && derivative->rule != nullptr;
}

const ByNode<bool>& Flow::Reached(const GraphPtr& graph, const Mask& parameters) {
  if (const auto found = reached_.find({graph, parameters}); found != reached_.end()) return found->second;
  ByNode<bool> table;
  for (const Value node : graph->nodes()) {
    const Mask operands = OperandsIn(table, *node);
    Mask arrays = node->op == Op::kParameter ? Mask{parameters[node->parameter_number()]}
                  : OnlyRegroups(*node)      ? operands
                                             : ReachedArrays(*node, operands);
    table.push_back(kind_ == Kind::kValue ? arrays : Both(arrays, DifferentiableArrays(*node)));
  }
  return reached_[{graph, parameters}] = std::move(table);
}

Mask Flow::ReachedStates(const ir::Node& loop, Mask states) {
  for (Mask before; before != states;) {
    before = states;
    states = Either(states, ReachedResults(loop.regions[1], states));
    // Members that stop at different steps end with different values.
    if (kind_ == Kind::kValue && ReachedResults(loop.regions[0], states)[0])
      states = Either(states, Inverted(UnchangedStates(*loop.regions[1])));
  }
  return states;
}

Mask Flow::ReachedArrays(const ir::Node& node, Mask operands) {
  Mask arrays(ArrayCount(node.shape));
  if (kind_ == Kind::kValue && node.HasEffects()) return Inverted(arrays);
  if (kind_ == Kind::kDerivative) operands = Both(operands, DifferentiableOperands(node));
  if (!Any(operands)) return arrays;
  if (node.op == Op::kWhile) return ReachedStates(node, operands);
  if (node.op == Op::kCall && !HasRule(node)) return ReachedResults(node.regions[0], operands);
  if (node.op == Op::kSort && kind_ == Kind::kDerivative) return operands;
  if (node.op != Op::kConditional || operands[0]) return Inverted(arrays);
  for (const GraphPtr& branch : node.regions) arrays = Either(arrays, ReachedResults(branch, After(operands, 1)));
  return arrays;
}

const ByNode<bool>& Flow::Needed(const GraphPtr& graph, const Mask& results) {
  if (const auto found = needed_.find({graph, results}); found != needed_.end()) return found->second;
  ByNode<bool> table;
  for (const Value node : graph->nodes()) table.emplace_back(ArrayCount(node->shape));
  table[graph->root()->id] = results;
  for (int64 id = std::ssize(table) - 1; id >= 0; --id) {
    const ir::Node& node = *graph->nodes()[id];
    if (!Any(table[id])) continue;
    const Mask operands = OnlyRegroups(node) ? table[id] : NeededOperands(node, table[id]);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) table[node.operands[i]->id][node.op == Op::kGetTupleElement ? node.Get<int64>() : 0] = true;
    }
  }
  return needed_[{graph, results}] = std::move(table);
}

Mask Flow::NeededParameters(const GraphPtr& graph, const Mask& results) {
  const ByNode<bool>& needed = Needed(graph, results);
  Mask parameters;
  for (const Value parameter : graph->parameters()) parameters.push_back(needed[parameter->id][0]);
  return parameters;
}

Mask Flow::NeededStates(const ir::Node& loop, Mask states) {
  for (Mask before; before != states;) {
    before = states;
    states = Either(states, NeededParameters(loop.regions[1], states));
  }
  return states;
}

Mask Flow::NeededOperands(const ir::Node& node, const Mask& arrays) {
  Mask operands(node.operands.size(), true);
  if (node.op == Op::kWhile) operands = NeededStates(node, arrays);
  if (node.op == Op::kCall && !HasRule(node)) operands = NeededParameters(node.regions[0], arrays);
  if (node.op == Op::kSort) operands = arrays;
  if (node.op == Op::kConditional) {
    operands.flip();
    for (const GraphPtr& branch : node.regions)
      operands = Either(operands, Joined({false}, NeededParameters(branch, arrays)));
  }
  return Both(operands, DifferentiableOperands(node));
}

ByNode<bool> Flow::Active(const GraphPtr& graph, const Mask& parameters, const Mask& results) {
  ByNode<bool> active = Reached(graph, parameters);
  const ByNode<bool>& needed = Needed(graph, results);
  for (size_t id = 0; id < active.size(); ++id) active[id] = Both(active[id], needed[id]);
  return active;
}

}  // namespace ingot::transforms

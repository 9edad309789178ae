// What the transforms need to know about a While, and how they write one.
#pragma once

#include "passes/simplify/simplifier.h"
#include "transforms/graphs.h"

namespace ingot::transforms {

// The states that a body gives back as it got them.
Mask UnchangedStates(const ir::Graph& body);

struct Loop {
  GraphPtr condition;
  GraphPtr body;
  Exprs initial;

  // For the questions of ir/loop_states.h.
  ir::Node AsNode() const {
    return {.op = Op::kWhile, .operands = ops::ValuesOf(initial), .regions = {condition, body}};
  }
  // Adds it to the builder, and gives the final states.
  Exprs Emit(Builder& builder) const;
};

// The node's loop on these operands. Those that are constant integers, and stay so, are written into its regions.
Loop LoopOn(const ir::Node& node, const Exprs& operands);

// From a state that counts from a constant, and that the condition compares with another.
struct StepBound {
  int64 steps;
  bool is_exact;  // rather than one of several ways for the loop to end
  int64 counter;  // the state's number
  int64 stride;
};
std::optional<StepBound> BoundOf(const Loop& loop);

// A rule for passes::Rebuild. A loop no longer computes the states that nothing needs, and its users take an unchanged
// state from before it.
Value WithoutIdleStates(passes::Simplifier& builder, const passes::Rebuilding& item);

}  // namespace ingot::transforms

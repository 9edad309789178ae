// The two modes of differentiation, on normalized graphs. They call each other where a custom rule is for the other.
#pragma once

#include <memory>

#include "transforms/flow.h"
#include "transforms/rules.h"

namespace ingot::transforms {

struct Differentiation {
  Flow flow{Flow::Kind::kDerivative};
  std::optional<int64> max_steps;  // for loops that have no bound
};

struct Duals {
  Exprs values;
  Exprs tangents;
};

// Adds a graph to the builder, with the tangents of the `wanted` results.
Duals PushForward(Differentiation& job, Builder& builder, const GraphPtr& graph, const Duals& arguments,
                  const Mask& wanted);

// The same as a graph of its own, as JvpGraph describes it.
GraphPtr WithTangents(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs);

// Adds the backward sweep of something to the builder that has its forward sweep: takes its results' cotangents, and
// adds to those of its operands.
using Pullback = std::function<void(const Exprs& results, const Cotangents& operands)>;

struct Recording {
  Exprs results;
  Pullback pull_back;
};

// Each adds a forward sweep to the builder. `inputs` and `outputs` are the active operands and results.
Recording RecordGraph(Differentiation& job, Builder& builder, const GraphPtr& graph, const Exprs& arguments,
                      const Mask& inputs, const Mask& outputs);
Recording RecordLoop(Differentiation& job, Builder& builder, const ir::Node& node, const Exprs& operands,
                     const Mask& inputs, const Mask& outputs);
Recording RecordConditional(Differentiation& job, Builder& builder, const ir::Node& node, const Exprs& operands,
                            const Mask& inputs, const Mask& outputs);

// The cotangents that a pullback gives its `inputs`.
Exprs PulledBack(const Pullback& pull_back, const Exprs& results, const Mask& inputs);

// For a call with a rule, whose last parameters are tangents or cotangents: the rule applied to those, and the rule's
// transpose. The latter is its reverse-mode derivative, since it is linear in them.
Exprs ApplyRule(const Primal& call, const Exprs& given);
Exprs ApplyTransposedRule(Differentiation& job, const Primal& call, const Exprs& given, const Mask& wanted);
// The part of a list for the operands that the rule covers. Throws if another operand is active.
Mask CoveredByRule(const ir::Node& call, const Mask& active);

}  // namespace ingot::transforms

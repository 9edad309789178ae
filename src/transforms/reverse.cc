// Reverse mode: a forward sweep copies the graph and records a pullback for each active node, and a backward sweep
// calls those from the last to the first.
#include <deque>

#include "ir/rewrite.h"
#include "transforms/derivatives.h"

namespace ingot::transforms {
namespace {

// Writes the op's forward rule for stand-in tangents, and transposes the nodes that depend on them. Nothing uses those
// nodes afterwards, so they are dropped with the graph's other dead code.
void PullBackByRule(const Primal& primal, const Exprs& results, const Cotangents& operands) {
  Builder& builder = *primal.y[0].builder;
  const int64 first = std::ssize(builder.nodes());
  Exprs stand_ins(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr) stand_ins[i] = OrZeros({}, primal.x[i]);
  }
  const int64 first_of_rule = std::ssize(builder.nodes());
  const Exprs tangents = TangentsOf(primal, stand_ins, Nonzero(results));

  const Values nodes = After(builder.nodes(), first);
  Cotangents sums(nodes.size());
  const auto sum_of = [&](Value x) { return x != nullptr && x->id >= first ? sums[x->id - first] : nullptr; };
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr) sums[stand_ins[i]->id - first] = operands[i];
  }
  std::deque<Cotangent> storage;
  for (const Value node : nodes) {
    if (std::ranges::any_of(node->operands, sum_of)) sums[node->id - first] = &storage.emplace_back();
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (Cotangent* sum = sum_of(tangents[i])) sum->Add(results[i]);
  }
  for (auto node = nodes.rbegin(); node != nodes.rend() && (*node)->id >= first_of_rule; ++node) {
    const Expr cotangent = sum_of(*node) != nullptr ? sum_of(*node)->Take() : Expr();
    if (IsZero(cotangent)) continue;
    Cotangents linear;
    for (const Value operand : (*node)->operands) linear.push_back(sum_of(operand));
    PullBackLinear(**node, cotangent, linear);
  }
}

// One op does what would otherwise be a search for the positions and a scatter to them.
Expr PoolCotangent(const Primal& pool, Expr c) {
  const Values operands = {pool.x[0], Where(Equal(pool.y[0], pool.x[1]), 0, c), c.builder->Full(c->type(), {}, 0)};
  return c.With(c.builder->Emit(Op::kSelectAndScatter, operands, pool.node.attributes,
                                {ExtremeSelection(pool.node), ir::BinaryRegion(Op::kAdd, c->type())}));
}

void PullBackCall(Differentiation& job, const Primal& call, const Mask& inputs, const Exprs& results,
                  const Cotangents& operands) {
  if (!HasRule(call.node)) {
    // The barriers keep the second run apart from the first, whose arrays can then be freed.
    Exprs arguments = call.x;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) arguments[i] = Apply(Op::kBarrier, arguments[i]);
    }
    return RecordGraph(job, *call.y[0].builder, call.node.regions[0], arguments, inputs, Nonzero(results))
        .pull_back(results, operands);
  }
  const Mask covered = CoveredByRule(call.node, inputs);
  const bool is_reverse = call.node.Get<ir::Derivative>().kind == ir::DerivativeKind::kReverseRule;
  const Exprs terms = is_reverse ? ApplyRule(call, results) : ApplyTransposedRule(job, call, results, covered);
  for (size_t i = 0; i < covered.size(); ++i) {
    if (covered[i]) operands[i]->Add(terms[i]);
  }
}

Recording RecordNode(Differentiation& job, Builder& builder, const ir::Node& node, const Exprs& x, const Mask& inputs,
                     const Mask& outputs) {
  if (OnlyRegroups(node)) return {x};
  if (!Any(outputs)) return {Reapplied(builder, node, x)};
  if (node.op == Op::kWhile) return RecordLoop(job, builder, node, x, inputs, outputs);
  if (node.op == Op::kConditional) return RecordConditional(job, builder, node, x, inputs, outputs);
  // What has effects cannot be run twice.
  const bool runs_once = node.op == Op::kCall && !HasRule(node) && node.HasEffects();
  if (const GraphPtr graph = runs_once ? node.regions[0] : ExpansionOf(node, inputs))
    return RecordGraph(job, builder, graph, x, inputs, outputs);
  const Primal primal{node, x, Reapplied(builder, node, x)};
  return {primal.y, [&job, primal, inputs](const Exprs& results, const Cotangents& operands) {
            if (primal.node.op == Op::kCall) return PullBackCall(job, primal, inputs, results, operands);
            if (primal.node.op == Op::kReduceWindow && ir::BinaryOpOf(*primal.node.regions[0]) != Op::kAdd)
              return operands[0]->Add(PoolCotangent(primal, results[0]));
            PullBackByRule(primal, results, operands);
          }};
}

// What the backward sweep needs of a graph's forward sweep.
struct Tape {
  Builder& builder;
  GraphPtr graph;
  ByNode<bool> active;
  std::vector<Pullback> pullbacks = {};  // by node

  void PullBack(const Exprs& results, const Cotangents& parameters) const {
    std::deque<Cotangent> storage;
    ByNode<Cotangent*> sums;
    for (const Value node : graph->nodes()) {
      const Mask& own = active[node->id];
      Cotangents arrays = OnlyRegroups(*node) ? OperandsIn(sums, *node) : Cotangents(own.size());
      for (size_t i = 0; i < own.size() && !OnlyRegroups(*node); ++i) {
        if (own[i])
          arrays[i] = node->op == Op::kParameter ? parameters[node->parameter_number()] : &storage.emplace_back();
      }
      sums.push_back(std::move(arrays));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (Cotangent* sum = sums[graph->root()->id][i]) sum->Add(results[i]);
    }
    for (int64 id = std::ssize(sums) - 1; id >= 0; --id) {
      if (!pullbacks[id]) continue;
      const ir::Node& node = *graph->nodes()[id];
      if (node.location.file) builder.set_location(node.location);
      Exprs cotangents;
      for (Cotangent* sum : sums[id]) cotangents.push_back(sum != nullptr ? sum->Take() : Expr());
      if (Any(Nonzero(cotangents))) pullbacks[id](cotangents, OperandsIn(sums, node));
    }
  }
};

}  // namespace

Recording RecordGraph(Differentiation& job, Builder& builder, const GraphPtr& graph, const Exprs& arguments,
                      const Mask& inputs, const Mask& outputs) {
  const auto tape = std::make_shared<Tape>(Tape{builder, graph, job.flow.Active(graph, inputs, outputs)});
  ByNode<Expr> values;
  for (const Value node : graph->nodes()) {
    if (node->location.file) builder.set_location(node->location);
    Recording recording = node->op == Op::kParameter
                              ? Recording{{arguments[node->parameter_number()]}}
                              : RecordNode(job, builder, *node, OperandsIn(values, *node),
                                           OperandsIn(tape->active, *node), tape->active[node->id]);
    values.push_back(std::move(recording.results));
    tape->pullbacks.push_back(std::move(recording.pull_back));
  }
  return {values[graph->root()->id],
          [tape](const Exprs& results, const Cotangents& parameters) { tape->PullBack(results, parameters); }};
}

Exprs PulledBack(const Pullback& pull_back, const Exprs& results, const Mask& inputs) {
  std::vector<Cotangent> storage(inputs.size());
  Cotangents sums;
  for (size_t i = 0; i < inputs.size(); ++i) sums.push_back(inputs[i] ? &storage[i] : nullptr);
  pull_back(results, sums);
  Exprs cotangents;
  for (Cotangent& sum : storage) cotangents.push_back(sum.Take());
  return cotangents;
}

}  // namespace ingot::transforms

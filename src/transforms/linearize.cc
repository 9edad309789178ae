#include "transforms/linearize.h"

#include "index/element.h"
#include "transforms/loops.h"
#include "transforms/min_cut.h"

namespace ingot::transforms {
namespace {

// In the units of the op table. A division, or a chain of this many additions, takes longer than a store and a load.
constexpr int kExpensive = 16;
// Each residual has its own addresses to compute, which makes one array better than several small ones.
constexpr double kBytesPerResidual = 16;

// The nodes that those in `wanted` are computed from, without looking beyond those in `given`.
Mask Ancestors(const ir::Graph& graph, Mask wanted, const Mask& given) {
  for (int64 id = std::ssize(wanted) - 1; id >= 0; --id) {
    if (!wanted[id] || given[id]) continue;
    for (const Value operand : graph.nodes()[id]->operands) wanted[operand->id] = true;
  }
  return wanted;
}

class SweepSplitter {
 public:
  SweepSplitter(const ir::Graph& joint, size_t result_count, const std::vector<Availability>& parameters)
      : joint_(joint),
        parameters_(parameters),
        results_(Sublist(joint.results(), 0, result_count)),
        cotangents_(After(joint.results(), result_count)) {
    FindLateNodes();
    ChooseResiduals();
  }

  Linearization Run() const {
    const Values given = Sublist(joint_.parameters(), 0, parameters_.size());
    const Values residuals = Chosen(joint_.nodes(), is_residual_);
    Values kept = given;
    std::erase_if(kept, [&](Value x) { return parameters_[x->parameter_number()] == Availability::kLost; });
    return {Extracted(given, Joined(results_, residuals), false),
            Extracted(Joined(Joined(kept, residuals), After(joint_.parameters(), given.size())), cotangents_, true),
            ir::ShapesOf(residuals)};
  }

 private:
  Mask MaskOf(const Values& nodes) const {
    Mask mask(joint_.nodes().size());
    for (const Value node : nodes) mask[node->id] = true;
    return mask;
  }

  // Those that need a cotangent, and those after a barrier that asks for them to be recomputed.
  void FindLateNodes() {
    const Mask is_primal = Ancestors(joint_, MaskOf(results_), MaskOf({}));
    for (const Value node : joint_.nodes()) {
      is_late_.push_back((node->op == Op::kParameter && node->parameter_number() >= std::ssize(parameters_)) ||
                         (node->op == Op::kBarrier && !is_primal[node->id]) ||
                         std::ranges::any_of(node->operands, [&](Value x) { return is_late_[x->id]; }));
    }
  }

  // A minimum cut between what cannot be had again and what the backward sweep reads. Each node is an edge, from vertex
  // 2 * id to the next, that costs its bytes.
  void ChooseResiduals() {
    const size_t count = joint_.nodes().size();
    const size_t source = 2 * count;
    const size_t sink = source + 1;
    FlowNetwork network(sink + 1);
    const auto in = [](Value node) { return 2 * static_cast<size_t>(node->id); };
    Mask is_invariant(count);
    std::vector<int> cost(count);  // of recomputing it from the nearest expensive nodes
    for (const Value node : joint_.nodes()) {
      if (is_late_[node->id]) {
        for (const Value operand : node == joint_.root() && node->op == Op::kTuple ? cotangents_ : node->operands) {
          if (!is_late_[operand->id]) network.AddEdge(in(operand) + 1, sink, FlowNetwork::kUnlimited);
        }
        continue;
      }
      bool is_lost = false;
      if (node->op == Op::kParameter) {
        is_invariant[node->id] = parameters_[node->parameter_number()] == Availability::kInvariant;
        is_lost = parameters_[node->parameter_number()] == Availability::kLost;
      } else {
        is_invariant[node->id] =
            !node->HasEffects() && std::ranges::all_of(node->operands, [&](Value x) { return is_invariant[x->id]; });
        int chain = 0;
        for (const Value operand : node->operands) chain = std::max(chain, cost[operand->id]);
        chain += index::IsFusible(*node) || OnlyRegroups(*node) ? ir::InfoOf(node->op).cost : kExpensive;
        is_lost = !is_invariant[node->id] && chain >= kExpensive;
        cost[node->id] = is_lost || is_invariant[node->id] ? 0 : chain;
      }
      if (is_lost) network.AddEdge(source, in(node), FlowNetwork::kUnlimited);
      for (const Value operand : is_lost ? Values() : node->operands)
        network.AddEdge(in(operand) + 1, in(node), FlowNetwork::kUnlimited);
      network.AddEdge(in(node), in(node) + 1,
                      node->shape.is_tuple() ? FlowNetwork::kUnlimited
                                             : static_cast<double>(ByteSize(node->shape)) + kBytesPerResidual);
    }
    const Mask is_recomputed = network.SinkSide(source, sink);
    for (const Value node : joint_.nodes())
      is_residual_.push_back(!is_recomputed[in(node)] && is_recomputed[in(node) + 1]);
  }

  // The graph from some nodes to others, with the effects of one sweep.
  GraphPtr Extracted(const Values& from, const Values& to, bool is_backward) const {
    Mask wanted = MaskOf(to);
    for (const Value node : joint_.nodes())
      wanted[node->id] = wanted[node->id] || (node->HasEffects() && is_late_[node->id] == is_backward);
    wanted = Ancestors(joint_, wanted, MaskOf(from));
    return MakeGraph(joint_.name(), {}, ir::ShapesOf(from), [&](Builder& builder, const Exprs& given) {
      Values copies(wanted.size());
      for (size_t i = 0; i < from.size(); ++i) copies[from[i]->id] = given[i];
      for (const Value node : Chosen(joint_.nodes(), wanted)) {
        if (copies[node->id] == nullptr) copies[node->id] = builder.Copy(*node, ir::Mapped(node->operands, copies));
      }
      return ops::ExprsOf(builder, ir::Mapped(to, copies));
    });
  }

  const ir::Graph& joint_;
  const std::vector<Availability>& parameters_;
  const Values results_;
  const Values cotangents_;
  Mask is_late_;  // by node
  Mask is_residual_;
};

}  // namespace

GraphPtr WithCotangents(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs) {
  const std::vector<Shape> shapes =
      Joined(ir::ShapesOf(graph->parameters()), Chosen(Leaves(graph->root()->shape), outputs));
  const GraphPtr joint = MakeGraph(graph->name(), {}, shapes, [&](Builder& builder, const Exprs& given) {
    const Exprs x = Sublist(given, 0, inputs.size());
    const Recording recording = RecordGraph(job, builder, graph, x, inputs, outputs);
    const Exprs cotangents = PulledBack(recording.pull_back, Placed(After(given, x.size()), outputs), inputs);
    return Joined(recording.results, OrZeros(Chosen(cotangents, inputs), Chosen(x, inputs)));
  });
  return passes::Rebuild(joint, WithoutIdleStates);
}

Linearization Linearize(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs,
                        const std::vector<Availability>& parameters) {
  const GraphPtr joint = WithCotangents(job, graph, inputs, outputs);
  return SweepSplitter(*joint, outputs.size(), parameters).Run();
}

}  // namespace ingot::transforms

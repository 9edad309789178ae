// Forward, a node takes over its operands' splits. Backward, it adds those that all its users want anyway, so that
// arrays made from nothing, such as masks and random bits, are made in pieces.
#include "passes/partition/propagate.h"

#include <map>
#include <tuple>

#include "ir/labels.h"
#include "ir/loop_states.h"
#include "ir/sharding.h"

namespace ingot::passes::partition {
namespace {

using ir::Op;
using ir::Sharding;
using ir::Split;
using ir::Value;
using AssignmentPtr = std::shared_ptr<const Assignment>;
using Shardings = std::vector<Sharding>;

Shardings Closed(const std::vector<Splits>& arrays) {
  Shardings shardings;
  for (const Splits& splits : arrays) shardings.push_back({splits});
  return shardings;
}

Shardings Open(const ir::Values& arrays) {
  Shardings shardings;
  for (Value array : arrays) shardings.push_back({Splits(array->rank()), Sequence(array->rank())});
  return shardings;
}

// The splits of a node's labels.
class Choice {
 public:
  Choice(const ir::Node& node, Split instances)
      : labels_(ir::LabelsOf(node)), splits_(labels_.count), sizes_(labels_.count), joint_(std::move(instances)) {
    const auto measure = [&](const Dims& labels, const Dims& dims) {
      for (size_t d = 0; d < labels.size(); ++d) {
        if (labels[d] != ir::kWhole) sizes_[labels[d]] = std::gcd(sizes_[labels[d]], dims[d]);
      }
    };
    for (size_t i = 0; i < node.operands.size(); ++i) measure(labels_.operands[i], node.operands[i]->dims());
    for (const Shape& array : Leaves(node.shape)) {
      if (labels_.count > 0) measure(labels_.result, array.dimensions());
      ranks_.push_back(array.rank());
    }
  }

  // Splitting a result comes before splitting a reduction, which costs communication.
  void FollowOperands(const std::vector<Splits>& operands) {
    for (const bool reduced : {false, true}) {
      for (size_t i = 0; i < operands.size(); ++i) {
        for (size_t d = 0; d < operands[i].size(); ++d) {
          if (IsReduced(labels_.operands[i][d]) == reduced) Offer(labels_.operands[i][d], operands[i][d]);
        }
      }
    }
  }

  void FollowUsers(const Splits& wanted) {
    for (size_t d = 0; d < std::min(wanted.size(), labels_.result.size()); ++d) Offer(labels_.result[d], wanted[d]);
  }

  NodeSplits Made() const {
    NodeSplits made;
    for (const Dims& labels : labels_.operands) made.operands.push_back(SplitsOf(labels));
    // A factorization's results share only their first dimensions.
    for (int64 rank : ranks_) made.results.emplace_back(SplitsOf(labels_.result)).resize(rank);
    for (int64 label = 0; label < labels_.count; ++label) {
      if (IsReduced(label)) made.reduced = ir::Joint(made.reduced, splits_[label]);
    }
    return made;
  }

 private:
  bool IsReduced(int64 label) const { return !Contains(labels_.result, label); }

  void Offer(int64 label, const Split& split) {
    if (label == ir::kWhole || split.empty() || !splits_[label].empty()) return;
    if (sizes_[label] % ir::PieceCount(split) != 0 || !ir::AreIndependent(joint_, split)) return;
    splits_[label] = split;
    joint_ = ir::Joint(joint_, split);
  }

  Splits SplitsOf(const Dims& labels) const {
    Splits splits;
    for (int64 label : labels) splits.push_back(label == ir::kWhole ? Split() : splits_[label]);
    return splits;
  }

  ir::Labels labels_;
  Splits splits_;
  Dims sizes_;  // what a label's number of pieces must divide
  Dims ranks_;  // of the results
  Split joint_;
};

// Loops are tried again as their states get split, so nested ones would otherwise take exponential time.
using Memo = std::map<std::tuple<const ir::Graph*, std::vector<Splits>, Split>, AssignmentPtr>;

class Propagator {
 public:
  Propagator(const ir::Graph& graph, const Shardings& parameters, const Split& instances, Memo& memo)
      : graph_(graph), parameters_(parameters), memo_(memo), choices_(graph.nodes().size()) {
    out_.instances = instances;
  }

  AssignmentPtr Run(const Shardings& results) && {
    for (Value node : graph_.nodes()) out_.nodes.push_back(Forward(*node));
    const ir::Values returned = graph_.results();
    wanted_.resize(graph_.nodes().size());
    for (size_t i = 0; i < returned.size(); ++i) {
      out_.results.push_back(Constrained(results[i], *returned[i], Held(returned[i])));
      const bool is_settled = returned[i]->op == Op::kParameter && ConstraintOf(*returned[i]).open.empty();
      if (!is_settled) Want(returned[i], out_.results.back());
    }
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) Backward(**node);
    for (Value parameter : graph_.parameters()) out_.wishes.push_back(wanted_[parameter->id]);
    return std::make_shared<const Assignment>(std::move(out_));
  }

 private:
  const Splits& Held(Value array) const { return out_.nodes[array->id].results[0]; }

  // Splits those of the chosen dimensions that are whole as `offered` does, where that is possible.
  bool Adopt(Splits& splits, const Splits& offered, const Dims& chosen, const Dims& dims) const {
    bool changed = false;
    for (int64 d : chosen) {
      if (!splits[d].empty() || offered[d].empty() || dims[d] % ir::PieceCount(offered[d]) != 0 ||
          !ir::AreIndependent(JointOf(out_.instances, splits), offered[d])) {
        continue;
      }
      splits[d] = offered[d];
      changed = true;
    }
    return changed;
  }

  Splits Constrained(const Sharding& sharding, const ir::Node& array, const Splits& otherwise) const {
    Splits splits(array.rank());
    Adopt(splits, sharding.splits, Sequence(array.rank()), array.dims());
    Adopt(splits, otherwise, sharding.open, array.dims());
    return splits;
  }

  // With its results split as they come out.
  AssignmentPtr Inner(const ir::Graph& region, const std::vector<Splits>& parameters, const Split& instances) {
    AssignmentPtr& known = memo_[{&region, parameters, instances}];
    if (!known) known = Propagator(region, Closed(parameters), instances, memo_).Run(Open(region.results()));
    return known;
  }

  static AssignmentPtr Returning(const AssignmentPtr& region, std::vector<Splits> results) {
    if (region->results == results) return region;
    return std::make_shared<const Assignment>(Assignment{region->nodes, std::move(results), region->instances});
  }

  bool AdoptAll(std::vector<Splits>& arrays, const Assignment& assignment, const ir::Graph& region) const {
    const ir::Values results = region.results();
    bool changed = false;
    for (size_t i = 0; i < arrays.size(); ++i)
      changed |= Adopt(arrays[i], assignment.results[i], Sequence(results[i]->rank()), results[i]->dims());
    return changed;
  }

  NodeSplits While(const ir::Node& node, std::vector<Splits> states) {
    const ir::Graph& body = *node.regions[1];
    const ir::Values next = body.results();
    for (;;) {
      const AssignmentPtr test = Inner(*node.regions[0], states, out_.instances);
      const AssignmentPtr step = Inner(body, states, out_.instances);
      if (AdoptAll(states, *step, body)) continue;
      // A state that never changes is split as the body uses it.
      bool changed = false;
      for (size_t i = 0; i < states.size(); ++i) {
        if (next[i] == body.parameters()[i] && step->wishes[i] && !test->wishes[i])
          changed |= Adopt(states[i], *step->wishes[i], Sequence(next[i]->rank()), next[i]->dims());
      }
      if (!changed) return {states, states, {}, {test, Returning(step, states)}};
    }
  }

  NodeSplits Conditional(const ir::Node& node, const std::vector<Splits>& operands) {
    NodeSplits made{operands};
    for (const Shape& array : Leaves(node.shape)) made.results.emplace_back(array.rank());
    for (const ir::GraphPtr& branch : node.regions) {
      made.regions.push_back(Inner(*branch, {operands.begin() + 1, operands.end()}, out_.instances));
      AdoptAll(made.results, *made.regions.back(), *branch);
    }
    for (AssignmentPtr& branch : made.regions) branch = Returning(branch, made.results);
    return made;
  }

  // Inside, arrays may still be split among the devices of one instance.
  NodeSplits PerDevice(const ir::Node& node, const std::vector<Splits>& operands) {
    const auto& spec = node.Get<ir::PerDeviceSpec>();
    const Split instances = ir::Joint(out_.instances, spec.instances);
    NodeSplits made;
    std::vector<Splits> inside;
    for (size_t i = 0; i < operands.size(); ++i) {
      Splits& outer = made.operands.emplace_back(spec.operands[i].splits);
      Splits& inner = inside.emplace_back(outer.size());
      for (size_t d = 0; d < outer.size(); ++d) {
        if (outer[d].empty() && ir::AreIndependent(JointOf(instances, inner), operands[i][d]))
          outer[d] = inner[d] = operands[i][d];
      }
    }
    made.regions = {Inner(*node.regions[0], inside, instances)};
    made.results = made.regions[0]->results;
    for (size_t i = 0; i < made.results.size(); ++i) {
      for (size_t d = 0; d < made.results[i].size(); ++d)
        made.results[i][d] = ir::Joint(spec.results[i].splits[d], made.results[i][d]);
    }
    return made;
  }

  const Sharding& ConstraintOf(const ir::Node& node) const {
    return node.op == Op::kShard ? node.Get<Sharding>() : parameters_[node.parameter_number()];
  }

  NodeSplits Forward(const ir::Node& node) {
    if (node.op == Op::kTuple) return {};
    if (node.op == Op::kGetTupleElement) return {{}, {out_.nodes[node.operands[0]->id].results[node.Get<int64>()]}};
    std::vector<Splits> operands;
    for (Value operand : node.operands) operands.push_back(Held(operand));
    switch (node.op) {
      case Op::kParameter: return {{}, {Constrained(ConstraintOf(node), node, Splits(node.rank()))}};
      case Op::kShard: operands[0] = Constrained(ConstraintOf(node), node, operands[0]); return {operands, operands};
      case Op::kWhile: return While(node, std::move(operands));
      case Op::kConditional: return Conditional(node, operands);
      case Op::kPerDevice: return PerDevice(node, operands);
      default: {
        Choice& choice = choices_[node.id].emplace(node, out_.instances);
        choice.FollowOperands(operands);
        return choice.Made();
      }
    }
  }

  void Want(Value array, const Splits& splits) {
    std::optional<Splits>& agreed = wanted_[array->id];
    if (!agreed) agreed = splits;
    for (size_t d = 0; d < splits.size(); ++d) {
      if ((*agreed)[d] != splits[d]) (*agreed)[d].clear();
    }
  }

  // Splits what a loop stacks up as its users want it. Along dimensions that each write covers, that takes no
  // communication.
  void FollowUsers(const ir::Node& loop) {
    std::vector<Splits> states = out_.nodes[loop.id].results;
    const std::vector<bool> write_only = ir::WriteOnlyStates(loop);
    const ir::Values updates = loop.regions[1]->results();
    bool changed = false;
    for (Value element : elements_[loop.id]) {
      const int64 state = element->Get<int64>();
      if (!write_only[state] || !wanted_[element->id]) continue;
      Dims covered = Sequence(element->rank());
      std::erase_if(covered, [&](int64 d) { return updates[state]->operands[1]->dims()[d] != element->dims()[d]; });
      changed |= Adopt(states[state], *wanted_[element->id], covered, element->dims());
    }
    if (!changed) return;
    out_.nodes[loop.id] = While(loop, std::move(states));
    for (Value element : elements_[loop.id]) out_.nodes[element->id] = Forward(*element);
  }

  void Backward(const ir::Node& node) {
    if (node.op == Op::kGetTupleElement) elements_[node.operands[0]->id].push_back(&node);
    if (node.op == Op::kWhile) FollowUsers(node);
    NodeSplits& made = out_.nodes[node.id];
    const std::optional<Splits>& wanted = wanted_[node.id];
    std::optional<Choice>& choice = choices_[node.id];
    if (wanted && choice) {
      choice->FollowUsers(*wanted);
      made = choice->Made();
    } else if (wanted && (node.op == Op::kParameter || node.op == Op::kShard)) {
      Adopt(made.results[0], *wanted, ConstraintOf(node).open, node.dims());
      if (node.op == Op::kShard) made.operands = made.results;
    }
    for (size_t i = 0; i < made.operands.size(); ++i) Want(node.operands[i], made.operands[i]);
  }

  const ir::Graph& graph_;
  const Shardings& parameters_;
  Memo& memo_;
  Assignment out_;
  std::vector<std::optional<Choice>> choices_;
  std::vector<std::optional<Splits>> wanted_;  // what all users so far agree on
  std::map<int64, ir::Values> elements_;       // by a tuple's id
};

}  // namespace

Split JointOf(Split major, const Splits& splits) {
  for (const Split& split : splits) major = ir::Joint(major, split);
  return major;
}

AssignmentPtr Propagate(const ir::Graph& graph, const Shardings& parameters, const Shardings& results,
                        const Split& instances) {
  Memo memo;
  return Propagator(graph, parameters, instances, memo).Run(results);
}

}  // namespace ingot::passes::partition

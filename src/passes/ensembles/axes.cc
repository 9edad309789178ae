#include "passes/ensembles/axes.h"

#include <numeric>
#include <unordered_set>

#include "base/disjoint_sets.h"
#include "ir/counted_loop.h"
#include "ir/loop_states.h"
#include "ir/rewrite.h"
#include "passes/blocking/blocks.h"
#include "passes/simplify/simplifier.h"

namespace ingot::passes::ensembles {
namespace {

using blocking::ResultDims;
using ir::Op;
using ir::Value;

// What a thread keeps in registers, or spills from them to L1.
constexpr int64 kMostElements = 256;
// Shorter dimensions are a member's own, as the coordinates of a point are.
constexpr int64 kShortestAxis = 5;
// Without a way to cancel a kernel, it must end soon by itself.
constexpr int64 kMostBlindSteps = 1 << 16;

// Whether the loop runs while any member's condition holds, and leaves the others' states as they are.
bool IsMasked(const ir::Node& loop) {
  const Value any = loop.regions[0]->root();
  if (any->op != Op::kReduce || ir::BinaryOpOf(*any->regions[0]) != Op::kOr || !IsFilledWith(any->operands[1], 0))
    return false;
  // Equal expressions become one node.
  Simplifier both("both");
  ir::Values states;
  for (const Value operand : loop.operands) states.push_back(both.Parameter(operand->shape));
  const Value test = both.Inline(*loop.regions[0], states);
  if (test->op != Op::kReduce) return false;
  const ir::Values next = both.Unpack(both.Inline(*loop.regions[1], states), std::ssize(states));
  return std::ranges::all_of(Sequence(std::ssize(states)), [&](int64 i) {
    if (next[i] == states[i]) return true;
    if (next[i]->op != Op::kSelect || next[i]->operands[2] != states[i]) return false;
    Value mask = next[i]->operands[0];
    while (mask != test->operands[0] && (mask->op == Op::kBroadcast || mask->op == Op::kReshape))
      mask = mask->operands[0];
    return mask == test->operands[0];
  });
}

class Finder {
 public:
  explicit Finder(const target::Target& target) : target_(target) {}

  std::optional<Axes> Run(const ir::Node& loop) {
    if (loop.HasEffects() || !WalkLoop(loop, 1) || std::ssize(loop.operands) + constants_ > target_.max_arrays / 4)
      return std::nullopt;
    const ir::Graph& body = *loop.regions[1];
    const ir::Values results = body.results();
    Value largest = nullptr;
    for (size_t i = 0; i < results.size(); ++i) {
      const Value state = body.parameters()[i];
      if (results[i] != state && (largest == nullptr || state->size() > largest->size())) largest = state;
    }
    if (largest == nullptr) return std::nullopt;
    for (const auto& [array, first] : first_) axes_.of[array].assign(ResultDims(*array).size(), ir::kWhole);
    for (int64 d = 0; d < largest->rank(); ++d) AddAxis(sets_.Find(IdOf(largest, d)));
    const int64 members = Product(axes_.counts);
    const bool fits = members >= target::kWarpSize && members <= std::numeric_limits<int32>::max() && Fits(loop);
    return fits ? std::optional(std::move(axes_)) : std::nullopt;
  }

 private:
  int64 IdOf(Value array, int64 d) {
    const auto [found, is_new] = first_.try_emplace(array, count_);
    for (size_t i = 0; is_new && i < ResultDims(*array).size(); ++i) count_ = sets_.Add() + 1;
    return found->second + d;
  }
  void JoinArrays(Value a, Value b) {
    for (int64 d = 0; d < std::ssize(ResultDims(*a)); ++d) sets_.Unite(IdOf(a, d), IdOf(b, d));
  }

  // These give whether a thread can run everything that they meet.
  bool WalkLoop(const ir::Node& loop, double runs) {
    const ir::Graph& condition = *loop.regions[0];
    const ir::Graph& body = *loop.regions[1];
    runs *= static_cast<double>(ir::ConstantSteps(condition, body, loop.operands).value_or(kMostBlindSteps + 1));
    if (runs > kMostBlindSteps && !target_.shares_flags) return false;
    const ir::Values results = body.results();
    for (size_t i = 0; i < results.size(); ++i) {
      JoinArrays(body.parameters()[i], condition.parameters()[i]);
      JoinArrays(body.parameters()[i], results[i]);
    }
    if (IsMasked(loop)) {
      // The body has the same test, which ties its dimensions to the states'.
      for (int64 d = 0; d < condition.root()->operands[0]->rank(); ++d) IdOf(condition.root()->operands[0], d);
      own_tests_.insert(condition.root());
    }
    return Walk(condition, runs) && Walk(body, runs);
  }

  bool Walk(const ir::Graph& graph, double runs) {
    return std::ranges::all_of(graph.nodes(), [&](Value node) {
      nodes_.push_back(node);
      if (ir::IsControlFlow(node->op)) return WalkControl(*node, runs);
      if (node->op == Op::kGetTupleElement) {
        const Value producer = node->operands[0];
        JoinArrays(
            node, ir::IsControlFlow(producer->op) ? producer->regions.back()->results()[node->Get<int64>()] : producer);
      } else if (node->op == Op::kParameter || node->op == Op::kConstant) {
        constants_ += node->op == Op::kConstant && node->rank() > 0 ? 1 : 0;
        IdOf(node, 0);
      } else if (node->op != Op::kTuple && !own_tests_.contains(node)) {
        Link(node);
      }
      const bool is_fourier = node->op == Op::kDot && node->Get<ir::DotSpec>().fourier != 0;
      return node->op != Op::kSort && node->op != Op::kTopK && node->op != Op::kHostCall && !is_fourier &&
             !ir::IsMatrixOp(node->op);
    });
  }

  bool WalkControl(const ir::Node& node, double runs) {
    const ir::Values last = node.regions.back()->results();
    if (!node.shape.is_tuple()) JoinArrays(&node, last[0]);
    for (const ir::GraphPtr& region : node.regions) {
      const ir::Values& parameters = region->parameters();
      const size_t skipped = node.operands.size() - parameters.size();
      for (size_t i = 0; i < parameters.size(); ++i) JoinArrays(parameters[i], node.operands[skipped + i]);
      if (node.op == Op::kWhile) continue;
      const ir::Values results = region->results();
      for (size_t i = 0; i < results.size(); ++i) JoinArrays(results[i], last[i]);
      if (!Walk(*region, runs)) return false;
    }
    return node.op != Op::kWhile || WalkLoop(node, runs);
  }

  void Link(Value node) {
    const ir::Labels labels = ir::LabelsOf(*node);
    for (int64 d = 0; d < std::ssize(labels.result); ++d) {
      if (labels.result[d] == ir::kWhole) mixed_.push_back(IdOf(node, d));
    }
    IdOf(node, 0);
    for (size_t i = 0; i < node->operands.size(); ++i) {
      for (int64 d = 0; d < std::ssize(labels.operands[i]); ++d) {
        const auto same = std::ranges::find(labels.result, labels.operands[i][d]);
        if (same == labels.result.end() || *same == ir::kWhole) {
          mixed_.push_back(IdOf(node->operands[i], d));
        } else {
          sets_.Unite(IdOf(node->operands[i], d), IdOf(node, same - labels.result.begin()));
        }
      }
    }
  }

  void AddAxis(int64 set) {
    if (std::ranges::any_of(mixed_, [&](int64 id) { return sets_.Find(id) == set; })) return;
    int64 count = 0;
    std::vector<std::pair<Value, int64>> places;
    for (const auto& [array, first] : first_) {
      for (int64 d = 0; d < std::ssize(ResultDims(*array)); ++d) {
        if (sets_.Find(first + d) != set) continue;
        if (!places.empty() && places.back().first == array) return;
        places.emplace_back(array, d);
        count = std::gcd(count, ResultDims(*array)[d]);
      }
    }
    if (count < kShortestAxis) return;
    for (const auto& [array, d] : places) axes_.of[array][d] = std::ssize(axes_.counts);
    axes_.counts.push_back(count);
  }

  // Large arrays may be read where they are, and the loop's stacked results written there.
  bool Fits(const ir::Node& loop) const {
    const ir::Graph& body = *loop.regions[1];
    const std::vector<bool> is_write_only = ir::WriteOnlyStates(loop);
    const ir::Values results = body.results();
    std::unordered_set<Value> stacked;
    for (size_t i = 0; i < results.size(); ++i) {
      const Dims& own = axes_.of.contains(results[i]) ? axes_.of.at(results[i]) : Dims();
      if (is_write_only[i] && std::ssize(own) - std::ranges::count(own, ir::kWhole) == std::ssize(axes_.counts))
        stacked.insert(results[i]);
      if (axes_.StaysWhole(results[i]) && results[i] != body.parameters()[i] && !stacked.contains(results[i]))
        return false;
    }
    return std::ranges::all_of(nodes_, [&](Value node) {
      if (node == body.root() && node->op == Op::kTuple) return true;
      const bool is_given = node->op == Op::kParameter || (node->op == Op::kConstant && !axes_.IsSplit(node));
      if (axes_.StaysWhole(node) && !is_given && !stacked.contains(node)) return false;
      const bool takes_part = node->op == Op::kDynamicSlice || stacked.contains(node);
      return std::ranges::none_of(std::span(node->operands).subspan(takes_part ? 1 : 0),
                                  [&](Value x) { return axes_.StaysWhole(x) && axes_.IsSplit(x); });
    });
  }

  const target::Target& target_;
  DisjointSets sets_;
  int64 count_ = 0;
  std::unordered_map<Value, int64> first_;  // the number of each array's first dimension
  Dims mixed_;                              // dimensions along which an op combines elements
  std::unordered_set<Value> own_tests_;     // reductions that each member may do alone
  ir::Values nodes_;
  int64 constants_ = 0;
  Axes axes_;
};

}  // namespace

Dims Axes::PartOf(Value node) const {
  Dims dims = ResultDims(*node);
  const auto found = of.find(node);
  for (size_t d = 0; found != of.end() && d < dims.size(); ++d)
    dims[d] /= found->second[d] == ir::kWhole ? 1 : counts[found->second[d]];
  return dims;
}

bool Axes::IsSplit(Value node) const { return PartOf(node) != ResultDims(*node); }

bool Axes::StaysWhole(Value node) const { return of.contains(node) && Product(PartOf(node)) > kMostElements; }

std::optional<Axes> FindAxes(const ir::Node& loop, const target::Target& target) { return Finder(target).Run(loop); }

}  // namespace ingot::passes::ensembles

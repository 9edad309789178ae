#include "driver/weights/passes.h"
#include "index/element.h"
#include "ir/equality.h"
#include "ir/rewrite.h"

namespace ingot::driver {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;
using Regions = std::vector<ir::GraphPtr>;

// A sum or a sort of more than this many times the data that it comes from is left to run time, which keeps the work
// of folding in proportion to the program's size.
constexpr int64 kMaxExpansion = 16;

// Under fast math, floats may become this many times as many, as a kernel does for Winograd's convolution.
constexpr int64 kFloatGrowth = 4;

bool IsLarge(Value node) { return node->shape.is_tuple() || node->size() > kSmallElements; }

// Chooses which nodes become constants. Those that compute the same from the same constants count as one, in whichever
// graph they are.
class FoldChooser {
 public:
  FoldChooser(const Graphs& graphs, const Precomputation& precomputation)
      : stores_slices_(!precomputation.shares()), lets_floats_grow_(precomputation.options().fast_math) {
    ForEachFlowGraph(graphs, [&](const ir::Graph& graph) {
      for (const Value node : graph.nodes()) Classify(node);
      Need(graph.root());
    });
    ChooseStored();
  }

  // By the node that stands for each.
  std::unordered_map<Value, ir::ConstantValue> Promise(Precomputation& precomputation) {
    std::unordered_map<Value, ir::ConstantValue> values;
    Values copies;
    for (const Facts& facts : facts_) {
      const Value node = facts.node;
      copies.push_back(node->op == Op::kConstant ? precomputation.Import(*node)
                                                 : precomputation.builder().Emit(node->op, Pick(copies, facts.operands),
                                                                                 node->attributes, node->regions));
      if (facts.is_stored && facts_[FamilyOf(std::ssize(copies) - 1)].growth <= kSmallElements)
        values[node] = precomputation.Promise(copies.back());
    }
    return values;
  }

  // The node that stands for this one, or null if it is not constant.
  Value FirstLike(Value node) const { return numbers_.contains(node) ? facts_[numbers_.at(node)].node : nullptr; }

 private:
  struct Facts {
    Value node;
    Dims operands;
    int64 family;
    int64 source_bytes;      // of the stored data that it is made from, and no more than its own
    bool is_needed = false;  // by something that happens at run time
    bool is_stored = false;
    bool is_of_floats = false;  // and so not widened from anything
    int64 growth = 0;           // of the object file, if the family that this node stands for is folded
  };

  // A family is the large nodes that are made from each other.
  int64 FamilyOf(int64 number) {
    while (facts_[number].family != number) number = facts_[number].family = facts_[facts_[number].family].family;
    return number;
  }

  void Need(Value node) {
    if (const auto found = numbers_.find(node); found != numbers_.end()) facts_[found->second].is_needed = true;
  }

  bool IsConstant(Value node) const {
    const Op op = node->op;
    if (op == Op::kParameter || ir::IsControlFlow(op) || op == Op::kHostCall || op == Op::kTuple || node->HasEffects())
      return false;
    return std::ranges::all_of(node->operands, [&](Value operand) {
      const auto found = numbers_.find(operand);
      return found != numbers_.end() &&
             (index::IsFusible(*node) || op == Op::kGetTupleElement || !IsLarge(operand) ||
              ByteSize(operand->shape) / kMaxExpansion <= facts_[found->second].source_bytes);
    });
  }

  void Classify(Value node) {
    if (!IsConstant(node)) {
      for (const Value operand : node->operands) Need(operand);
      return;
    }
    const int64 bytes = ByteSize(node->shape);
    Facts facts{node, {}, std::ssize(facts_), node->op == Op::kConstant ? bytes : 0};
    // Large constants that are equal have one literal.
    uint64 hash = node->op == Op::kConstant && IsLarge(node)
                      ? std::hash<const void*>()(node->Get<ir::ConstantValue>().literal.get())
                      : ir::HashOperation(node);
    for (const Value operand : node->operands) {
      facts.operands.push_back(numbers_.at(operand));
      hash = HashCombine(hash, facts.operands.back());
      facts.source_bytes += std::min(facts_[facts.operands.back()].source_bytes, bytes - facts.source_bytes);
    }
    facts.is_of_floats =
        node->type() == F32 && std::ranges::all_of(facts.operands, [&](int64 x) { return facts_[x].is_of_floats; });
    for (auto [match, end] = by_hash_.equal_range(hash); match != end; ++match) {
      if (facts_[match->second].operands != facts.operands || !ir::SameOperation(facts_[match->second].node, node))
        continue;
      numbers_[node] = match->second;
      return;
    }
    const int64 number = numbers_[node] = by_hash_.emplace(hash, facts.family)->second;
    for (const int64 operand : facts_.emplace_back(std::move(facts)).operands) {
      if (IsLarge(facts_[operand].node)) facts_[FamilyOf(operand)].family = FamilyOf(number);
    }
  }

  // A view costs nothing, and schedules were chosen for the order of the array behind it.
  bool IsWorthStoring(const Facts& facts) const {
    const Value node = facts.node;
    return node->op != Op::kConstant && !node->shape.is_tuple() && node->size() > 0 &&
           (!index::IsView(node->op) || (node->op == Op::kSlice && stores_slices_)) &&
           ByteSize(node->shape) <= facts.source_bytes * (lets_floats_grow_ && facts.is_of_floats ? kFloatGrowth : 1);
  }

  void ChooseStored() {
    for (int64 number = std::ssize(facts_) - 1; number >= 0; --number) {
      Facts& facts = facts_[number];
      facts.is_stored = facts.is_needed && IsWorthStoring(facts);
      if (facts.is_stored)
        facts_[FamilyOf(number)].growth += lets_floats_grow_ && facts.is_of_floats ? 0 : ByteSize(facts.node->shape);
      if (facts.node->op == Op::kConstant && !facts.is_needed)
        facts_[FamilyOf(number)].growth -= ByteSize(facts.node->shape);
      if (facts.is_stored || !facts.is_needed) continue;
      for (const int64 operand : facts.operands) facts_[operand].is_needed = true;
    }
  }

  bool stores_slices_;
  bool lets_floats_grow_;
  std::vector<Facts> facts_;  // of each different constant value, operands first
  std::unordered_map<Value, int64> numbers_;
  std::unordered_multimap<uint64, int64> by_hash_;
};

Value Unshield(ir::Builder& /*builder*/, const ir::Node& node, const Values& operands, const Regions& /*regions*/) {
  return node.op == Op::kBarrier && operands[0]->op == Op::kConstant ? operands[0] : nullptr;
}

// A contraction reads a constant as it lies faster than it could have it rearranged at each run.
Value ReadInPlace(ir::Builder& /*builder*/, const ir::Node& node, const Values& operands, const Regions& /*regions*/) {
  if (node.op != Op::kBarrier) return nullptr;
  Value source = operands[0];
  while (index::IsView(source->op)) source = source->operands[0];
  return source->op == Op::kConstant && IsLarge(source) ? operands[0] : nullptr;
}

// Takes constants that a loop carries unchanged out of its state.
Value SinkIntoLoop(ir::Builder& builder, const Values& initial, const Regions& regions) {
  const Values next = regions[1]->results();
  Dims carried;
  for (int64 i = 0; i < std::ssize(initial); ++i) {
    if (initial[i]->op != Op::kConstant || next[i] != regions[1]->parameters()[i]) carried.push_back(i);
  }
  if (carried.size() == initial.size() || carried.empty()) return nullptr;
  Regions rebuilt;
  for (const ir::GraphPtr& region : regions) {
    ir::Builder inner(region->name());
    Values states(initial.size());
    for (const int64 i : carried) states[i] = inner.Parameter(initial[i]->shape);
    for (size_t i = 0; i < states.size(); ++i) {
      if (states[i] == nullptr) states[i] = inner.Emit(Op::kConstant, {}, initial[i]->attributes);
    }
    const Value root = inner.Inline(*region, states);
    rebuilt.push_back(inner.Finish(rebuilt.empty() ? root : inner.Pack(Pick(root->operands, carried))));
  }
  const Values final =
      builder.Unpack(builder.Emit(Op::kWhile, Pick(initial, carried), {}, std::move(rebuilt)), std::ssize(carried));
  Values results = initial;
  for (size_t i = 0; i < carried.size(); ++i) results[carried[i]] = final[i];
  return builder.Tuple(std::move(results));
}

// One level of nesting at a time.
ir::GraphPtr SinkIntoLoops(ir::GraphPtr graph) {
  for (bool changed = true; changed;) {
    changed = false;
    graph =
        ir::Rewrite(graph, [&](ir::Builder& builder, const ir::Node& node, const Values& x, const Regions& regions) {
          if (node.op == Op::kGetTupleElement && x[0]->op == Op::kTuple) return x[0]->operands[node.Get<int64>()];
          const Value sunk = node.op == Op::kWhile ? SinkIntoLoop(builder, x, regions) : nullptr;
          changed = changed || sunk != nullptr;
          return sunk;
        });
  }
  return graph;
}

}  // namespace

Graphs FoldConstants(Graphs graphs, Precomputation& precomputation) {
  for (ir::GraphPtr& graph : graphs) graph = ir::Rewrite(graph, Unshield);
  const Graphs before = graphs;  // whose nodes the chooser refers to
  FoldChooser chooser(before, precomputation);
  const auto values = chooser.Promise(precomputation);
  for (ir::GraphPtr& graph : graphs) {
    graph = ir::Rewrite(graph, [&](ir::Builder& builder, const ir::Node& node, const Values&, const Regions&) {
      const auto found = values.find(chooser.FirstLike(&node));
      return found == values.end() ? nullptr : builder.Emit(Op::kConstant, {}, found->second);
    });
  }
  for (ir::GraphPtr& graph : graphs) graph = SinkIntoLoops(ir::Rewrite(graph, ReadInPlace));
  return graphs;
}

}  // namespace ingot::driver

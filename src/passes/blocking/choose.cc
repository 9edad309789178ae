// Joins the dimensions that run together through a loop into axes, and weighs what blocking each axis would save.
#include <map>

#include "ir/counted_loop.h"
#include "passes/blocking/blocks.h"
#include "passes/lower/lower.h"

namespace ingot::passes::blocking {
namespace {

using ir::Op;
using ir::Value;

constexpr int64 kSmallestBatch = 32;
constexpr int64 kLargestBlock = 128;
constexpr int64 kLargestRank = 8;
constexpr double kGuessedSteps = 8;
// In the time that an op takes for an element of a long row.
constexpr double kTransposeCost = 6;
constexpr double kIndexedCost = 60;
constexpr double kLeastGain = 0.75;

bool CutsOrExtends(Op op) {
  return op == Op::kSlice || op == Op::kPad || op == Op::kConcatenate || op == Op::kDynamicSlice ||
         op == Op::kDynamicUpdateSlice;
}

// The array whose rows the op's loop runs along, or null if its rows merge into one.
Value WalkedArray(Value node) {
  const ir::Values& x = node->operands;
  switch (node->op) {
    case Op::kReshape:
    case Op::kBarrier:
    case Op::kBitcast:
    case Op::kHostCall: return nullptr;
    case Op::kBroadcast: return x[0]->rank() > 0 ? node : nullptr;
    case Op::kReduce:
    case Op::kSort:
    case Op::kTopK: return x[0];
    case Op::kDynamicUpdateSlice: return x[1];
    case Op::kScatter: return x.back();
    case Op::kDot: return std::ranges::max({node, x[0], x[1]}, {}, &ir::Node::size);
    default: return x.empty() || ir::IsElementwise(node->op) || node->shape.is_tuple() ? nullptr : node;
  }
}

class AxisFinder {
 public:
  explicit AxisFinder(const target::Target& target) : lanes_(target.vector_bytes / ByteWidth(F32)) {}

  Blocks Run(const ir::Graph& graph) {
    Walk(graph, 1, false);
    std::map<int64, Axis> by_root;
    for (int64 i = 0; i < std::ssize(dimensions_); ++i) {
      Axis& axis = by_root[RootOf(i)];
      axis.members.push_back(i);
      axis.gain += dimensions_[i].gain;
    }
    std::vector<Axis> axes;
    for (auto& [root, axis] : by_root) {
      if (axis.gain > 0 && ExtentOf(dimensions_[root]) >= kSmallestBatch) axes.push_back(std::move(axis));
    }
    std::ranges::stable_sort(axes, std::greater(), &Axis::gain);
    Blocks blocks;
    for (const Axis& axis : axes) Claim(axis, blocks);
    return blocks;
  }

 private:
  struct Dimension {
    Value array;
    int64 number;
    int64 parent;  // in a union-find forest
    double gain = 0;
  };

  struct Axis {
    Dims members;
    double gain = 0;
  };

  static int64 ExtentOf(const Dimension& d) { return ResultDims(*d.array)[d.number]; }

  int64 IdOf(Value array, int64 d) {
    const auto [found, is_new] = first_.try_emplace(array, std::ssize(dimensions_));
    for (int64 i = 0; is_new && i < std::ssize(ResultDims(*array)); ++i)
      dimensions_.push_back({array, i, std::ssize(dimensions_)});
    return found->second + d;
  }

  int64 RootOf(int64 id) {
    while (dimensions_[id].parent != id) id = dimensions_[id].parent = dimensions_[dimensions_[id].parent].parent;
    return id;
  }

  void Join(int64 a, int64 b) { dimensions_[RootOf(a)].parent = RootOf(b); }

  void JoinArrays(Value a, Value b) {
    for (int64 d = 0; d < std::ssize(ResultDims(*a)); ++d) Join(IdOf(a, d), IdOf(b, d));
  }

  void Credit(Value array, int64 d, double per_element) {
    const int64 id = IdOf(array, d);
    dimensions_[id].gain += per_element * static_cast<double>(Product(ResultDims(*array)));
  }

  // A row takes whole vectors, and about one more to start and to finish.
  double CostInRowsOf(int64 row) const {
    return static_cast<double>(RoundUp(row, lanes_) + lanes_) / static_cast<double>(row);
  }

  // Batches that do not divide into whole vectors are one block.
  int64 BlockSize(int64 batch) const {
    return batch % lanes_ == 0 ? LargestDivisor(batch / lanes_, kLargestBlock / lanes_) * lanes_ : batch;
  }

  void Walk(const ir::Graph& graph, double runs, bool is_in_loop) {
    for (Value node : graph.nodes()) {
      if (node->op == Op::kWhile) WalkLoop(*node, runs, is_in_loop);
      if (node->op == Op::kConditional) WalkBranches(*node, runs, is_in_loop);
      if (!is_in_loop || node->op == Op::kTuple) continue;
      if (node->op == Op::kGetTupleElement) {
        JoinResult(node, *node->operands[0], node->Get<int64>());
      } else if (!ir::IsControlFlow(node->op)) {
        if (!node->operands.empty()) Weigh(node, runs);
      } else if (!node->shape.is_tuple()) {
        JoinResult(node, *node, 0);
      }
    }
  }

  void JoinResult(Value result, const ir::Node& producer, int64 number) {
    if (ir::IsControlFlow(producer.op)) {
      const ir::Graph& region = *producer.regions.back();
      JoinArrays(result, region.root()->op == Op::kTuple ? region.root()->operands[number] : region.root());
    } else if (ResultDims(producer) == result->dims()) {
      JoinArrays(result, &producer);
    }
  }

  void WalkLoop(const ir::Node& loop, double runs, bool is_in_loop) {
    const ir::Graph& condition = *loop.regions[0];
    const ir::Graph& body = *loop.regions[1];
    const ir::Values results = body.results();
    for (size_t i = 0; i < loop.operands.size(); ++i) {
      const Value state = body.parameters()[i];
      JoinArrays(state, condition.parameters()[i]);
      JoinArrays(state, results[i]);
      if (is_in_loop) {
        JoinArrays(state, loop.operands[i]);
        continue;
      }
      for (int64 d = 0; d + 1 < state->rank(); ++d) Credit(state, d, -runs * kTransposeCost);
    }
    const std::optional<int64> steps = ir::ConstantSteps(condition, body, loop.operands);
    constexpr double kMostRuns = 1e30;
    runs = std::min(runs * (steps ? static_cast<double>(*steps) : kGuessedSteps), kMostRuns);
    Walk(condition, runs, true);
    Walk(body, runs, true);
  }

  void WalkBranches(const ir::Node& node, double runs, bool is_in_loop) {
    const ir::Values last = node.regions.back()->results();
    for (const ir::GraphPtr& branch : node.regions) {
      Walk(*branch, runs, is_in_loop);
      if (!is_in_loop) continue;
      const ir::Values results = branch->results();
      for (size_t i = 0; i < results.size(); ++i) JoinArrays(results[i], last[i]);
      for (size_t i = 1; i < node.operands.size(); ++i) JoinArrays(branch->parameters()[i - 1], node.operands[i]);
    }
  }

  void Weigh(Value node, double runs) {
    const ir::Labels labels = BlockableLabelsOf(*node);
    Dims first(labels.count, -1);
    // A gather or a scatter that cannot follow the blocks would take its windows an element at a time.
    const bool is_indexed = node->op == Op::kGather || node->op == Op::kScatter;
    const double mismatch = is_indexed ? kIndexedCost : kTransposeCost;
    const auto link = [&](Value array, const Dims& own) {
      for (int64 d = 0; d < std::ssize(own); ++d) {
        if (own[d] == ir::kWhole) {
          if (d + 1 < std::ssize(own)) Credit(array, d, -runs * mismatch);
          continue;
        }
        if (first[own[d]] < 0) first[own[d]] = IdOf(array, d);
        Join(IdOf(array, d), first[own[d]]);
      }
    };
    link(node, labels.result);
    for (size_t i = 0; i < node->operands.size(); ++i) link(node->operands[i], labels.operands[i]);
    if (const Value walked = WalkedArray(node); walked != nullptr && walked->size() > 0 && walked->rank() > 1)
      CreditRows(*node, labels, walked, runs);
  }

  void CreditRows(const ir::Node& node, const ir::Labels& labels, Value walked, double runs) {
    const Dims& dims = walked->dims();
    int64 row = walked->rank() - 1;
    // Behind the last dimension that the op cuts or extends, the elements are one run.
    while (row > 0 && (CutsOrExtends(node.op) ? labels.result[row] != ir::kWhole : dims[row] == 1)) --row;
    const double saved = CostInRowsOf(Product(std::span(dims).subspan(row))) - kLeastGain;
    for (int64 d = 0; d < row; ++d) Credit(walked, d, runs * (saved - CostInRowsOf(dims[d])));
  }

  // An array is blocked along one dimension at most.
  void Claim(const Axis& axis, Blocks& blocks) const {
    Blocks wanted;
    for (int64 id : axis.members) {
      const Dimension& d = dimensions_[id];
      if (blocks.contains(d.array) || std::ssize(ResultDims(*d.array)) > kLargestRank ||
          !wanted.emplace(d.array, Block{d.number, BlockSize(ExtentOf(d))}).second)
        return;
    }
    blocks.merge(wanted);
  }

  int64 lanes_;
  std::vector<Dimension> dimensions_;
  std::unordered_map<Value, int64> first_;  // by array, in `dimensions_`
};

}  // namespace

Blocks ChooseBlocks(const ir::Graph& graph, const target::Target& target) { return AxisFinder(target).Run(graph); }

}  // namespace ingot::passes::blocking

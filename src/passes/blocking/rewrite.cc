// Writes a graph anew with the chosen arrays blocked, and transposes wherever a reader wants another form.
#include "ir/rewrite.h"

#include "passes/blocking.h"
#include "passes/blocking/ops.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace blocking {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

class Blocker {
 public:
  Blocker(const Blocks& blocks, const ir::Graph& graph) : blocks_(blocks), graph_(graph), builder_(graph.name()) {}

  ir::GraphPtr Run(const std::vector<Block>& parameters, const std::vector<Block>& results) && {
    for (Value node : graph_.nodes()) {
      builder_.set_location(node->location);
      arrays_.push_back(node->op == Op::kParameter ? Parameter(*node, parameters) : Rewritten(*node));
    }
    const Value root = graph_.root();
    Values values;
    for (const Array& array : arrays_[root->id]) values.push_back(As(array, results[values.size()]));
    return builder_.Finish(root->shape.is_tuple() ? builder_.Tuple(std::move(values)) : values[0]);
  }

 private:
  struct Array {
    Value value;
    Block block;
  };
  using Arrays = std::vector<Array>;

  Block ChosenFor(Value node) const {
    const auto found = blocks_.find(node);
    return found == blocks_.end() ? Block() : found->second;
  }

  std::vector<Block> ChosenFor(const Values& nodes) const {
    std::vector<Block> chosen;
    for (Value node : nodes) chosen.push_back(ChosenFor(node));
    return chosen;
  }

  Value As(Array array, Block wanted) {
    if (array.block == wanted) return array.value;
    Value x = array.value;
    const auto block_last = [](int64 rank, Block block) {
      return Joined(Complement(rank, {block.dimension + 1}), {block.dimension + 1});
    };
    if (array.block) {
      Dims dims = x->dims();
      dims[array.block.dimension] *= array.block.size;
      dims.pop_back();
      x = builder_.Reshape(builder_.Transpose(x, InversePermutation(block_last(x->rank(), array.block))), dims);
    }
    if (!wanted) return x;
    x = SplitDimension(builder_, x, wanted.dimension, wanted.size);
    return builder_.Transpose(x, block_last(x->rank(), wanted));
  }

  Values OperandsAs(const ir::Node& node, const std::vector<Block>& wanted) {
    Values operands;
    for (Value x : node.operands) operands.push_back(As(arrays_[x->id][0], wanted[operands.size()]));
    return operands;
  }

  Arrays ResultsOf(Value value, const std::vector<Block>& blocks) {
    Arrays arrays;
    for (int64 i = 0; i < std::ssize(blocks); ++i)
      arrays.push_back({value->shape.is_tuple() ? builder_.Element(value, i) : value, blocks[i]});
    return arrays;
  }

  Arrays Parameter(const ir::Node& node, const std::vector<Block>& blocks) {
    auto info = node.Get<ir::ParameterInfo>();
    const Block block = blocks[info.number];
    if (block) info.shape = ArrayShape(node.type(), BlockedDims(node.dims(), block));
    return {{builder_.Emit(Op::kParameter, {}, std::move(info)), block}};
  }

  Arrays Rewritten(const ir::Node& node) {
    switch (node.op) {
      case Op::kGetTupleElement: return {arrays_[node.operands[0]->id][node.Get<int64>()]};
      case Op::kTuple: {
        Arrays arrays;
        for (Value x : node.operands) arrays.push_back(arrays_[x->id][0]);
        return arrays;
      }
      case Op::kWhile: {
        const std::vector<Block> states = ChosenFor(node.regions[1]->parameters());
        return ResultsOf(builder_.Emit(node.op, OperandsAs(node, states), {},
                                       {Blocker(blocks_, *node.regions[0]).Run(states, {Block()}),
                                        Blocker(blocks_, *node.regions[1]).Run(states, states)}),
                         states);
      }
      case Op::kConditional: {
        const std::vector<Block> arguments = ChosenFor(node.regions[0]->parameters());
        const std::vector<Block> results = ChosenFor(node.regions[0]->results());
        std::vector<ir::GraphPtr> branches;
        for (const ir::GraphPtr& branch : node.regions)
          branches.push_back(Blocker(blocks_, *branch).Run(arguments, results));
        return ResultsOf(builder_.Emit(node.op, OperandsAs(node, Joined({Block()}, arguments)), {}, branches), results);
      }
      default: return Operation(node);
    }
  }

  Arrays Operation(const ir::Node& node) {
    const size_t count = node.shape.is_tuple() ? node.shape.tuple_shapes().size() : 1;
    std::vector<Block> given = ChosenFor(node.operands);
    Block result = ChosenFor(&node);
    int64 label = ir::kWhole;
    if (result || std::ranges::any_of(given, &Block::operator bool)) {
      const ir::Labels labels = BlockableLabelsOf(node);
      // The result decides. Failing that, a blocked operand may be summed along its blocks.
      int64 size = result.size;
      if (result) label = labels.result[result.dimension];
      for (size_t i = 0; i < given.size() && label == ir::kWhole; ++i) {
        if (!given[i] || Contains(labels.result, labels.operands[i][given[i].dimension])) continue;
        label = labels.operands[i][given[i].dimension];
        size = given[i].size;
      }
      const auto block_in = [&](const Dims& own) {
        const auto found = std::ranges::find(own, label);
        return label == ir::kWhole || found == own.end() ? Block() : Block{found - own.begin(), size};
      };
      std::ranges::transform(labels.operands, given.begin(), block_in);
      result = block_in(labels.result);
    }
    Values operands = OperandsAs(node, given);
    const Value value = label == ir::kWhole ? builder_.Emit(node.op, std::move(operands), node.attributes, node.regions)
                                            : EmitBlocked(builder_, node, std::move(operands), given, result);
    return ResultsOf(value, std::vector(count, result));
  }

  const Blocks& blocks_;
  const ir::Graph& graph_;
  Simplifier builder_;
  std::vector<Arrays> arrays_;  // by node
};

bool HasStateWithRows(const ir::Node& node) {
  return node.op == Op::kWhile && std::ranges::any_of(node.operands, [](Value x) { return x->rank() > 1; });
}

}  // namespace

ir::GraphPtr WithBlocks(const ir::Graph& graph, const Blocks& blocks) {
  return Blocker(blocks, graph)
      .Run(std::vector<Block>(graph.parameters().size()), std::vector<Block>(graph.results().size()));
}

}  // namespace blocking

ir::GraphPtr BlockBatches(const ir::GraphPtr& graph, const target::Target& target) {
  if (target.has_groups() || !ir::AnyNode(*graph, blocking::HasStateWithRows)) return graph;
  const blocking::Blocks blocks = blocking::ChooseBlocks(*graph, target);
  return blocks.empty() ? graph : blocking::WithBlocks(*graph, blocks);
}

}  // namespace ingot::passes

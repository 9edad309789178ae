#include "passes/simplify/simplifier.h"

#include <cmath>
#include <cstring>
#include <deque>
#include <map>

#include "index/element.h"
#include "interpreter/interpreter.h"
#include "ir/equality.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

// Folding may make an array of this size from smaller constants. A larger one is cheaper to compute than to store.
constexpr int64 kSmallConstant = 256;
constexpr int64 kFoldedElementsPerGraph = int64{1} << 21;
// Rules add nodes, which meet the rules in turn. Past this depth they are added as they are.
constexpr int kMaxRuleDepth = 32;

Value SimplifyStructure(ir::Builder& builder, const ir::Node& node) {
  if (node.op == Op::kGetTupleElement && node.operands[0]->op == Op::kTuple) {
    return node.operands[0]->operands[node.Get<int64>()];
  }
  if (node.op == Op::kConstant && node.rank() > 0) {
    const std::span<const std::byte> bytes = node.Get<ir::ConstantValue>().literal->bytes();
    const size_t width = ByteWidth(node.type());
    if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0) return nullptr;
    Literal scalar(ArrayShape(node.type()));
    std::memcpy(scalar.bytes().data(), bytes.data(), width);
    return builder.Broadcast(builder.Constant(std::move(scalar)), node.dims());
  }
  if (const Literal* selector = node.op == Op::kConditional ? SplatOf(node.operands[0]) : nullptr) {
    const int64 value = ElementAsInteger(*selector, 0);
    const int64 last = std::ssize(node.regions) - 1;
    const int64 branch = node.operands[0]->type() == PRED ? 1 - value : value < 0 || value > last ? last : value;
    return builder.Inline(*node.regions[branch], {node.operands.begin() + 1, node.operands.end()});
  }
  return nullptr;
}

// Broadcasts and iotas stay as they are, being free inside a kernel.
bool IsWorthFolding(const ir::Node& node) {
  if (ir::IsElementwise(node.op)) return ir::InfoOf(node.op).exact;
  return index::IsFusible(node) && !node.operands.empty() && node.op != Op::kBroadcast && node.op != Op::kWindows;
}

std::vector<bool> FindFixed(const ir::Graph& graph, bool is_loop_body) {
  const ir::Values results = graph.results();
  std::vector<bool> is_fixed;
  for (Value node : graph.nodes()) {
    is_fixed.push_back(node->op == Op::kParameter
                           ? is_loop_body && results[node->parameter_number()] == node
                           : index::IsFusible(*node) &&
                                 std::ranges::all_of(node->operands, [&](Value x) { return is_fixed[x->id]; }));
  }
  return is_fixed;
}

class Rebuilder {
 public:
  explicit Rebuilder(const std::function<Value(Simplifier&, const Rebuilding&)>& rule) : rule_(rule) {}

  ir::GraphPtr Run(const ir::GraphPtr& graph, bool is_loop_body) {
    ir::GraphPtr& done = done_[{graph.get(), is_loop_body}];
    if (done) return done;
    std::vector<ir::Values> users(graph->nodes().size());
    for (Value node : graph->nodes()) {
      for (Value operand : node->operands) users[operand->id].push_back(node);
    }
    users[graph->root()->id].push_back(graph->root());

    const std::vector<bool> is_fixed = FindFixed(*graph, is_loop_body);

    Simplifier builder(graph->name());
    ir::Values values;
    values.reserve(graph->nodes().size());
    for (Value node : graph->nodes()) {
      Rebuilding item{*node, Mapped(node->operands, values), node->regions, users, is_fixed};
      for (ir::GraphPtr& region : item.regions) {
        // A stream's callee must keep its form.
        if (node->op != Op::kStream) region = Run(region, node->op == Op::kWhile && &region == &item.regions[1]);
      }
      builder.set_location(node->location);
      const Value replaced = rule_ ? rule_(builder, item) : nullptr;
      values.push_back(replaced != nullptr ? replaced
                                           : builder.Emit(node->op, std::move(item.operands), node->attributes,
                                                          std::move(item.regions)));
    }
    // Results stay spelled out, even if the root has become an op with several.
    Value root = values[graph->root()->id];
    if (root->shape.is_tuple() && root->op != Op::kTuple) {
      ir::Values elements;
      for (int64 i = 0; i < std::ssize(root->shape.tuple_shapes()); ++i) elements.push_back(builder.Element(root, i));
      root = builder.Tuple(std::move(elements));
    }
    return done = builder.Finish(root);
  }

 private:
  const std::function<Value(Simplifier&, const Rebuilding&)>& rule_;
  std::map<std::pair<const ir::Graph*, bool>, ir::GraphPtr> done_;
};

}  // namespace

Value Simplifier::Emit(Op op, ir::Values operands, ir::Attributes attributes, std::vector<ir::GraphPtr> regions) {
  const Value node = Builder::Emit(op, std::move(operands), std::move(attributes), std::move(regions));
  if (op == Op::kParameter) return node;
  const bool shareable = !node->HasEffects();
  uint64 hash = ir::HashOperation(node);
  for (Value operand : node->operands) hash = HashCombine(hash, operand->id);
  for (auto [match, end] = seen_.equal_range(hash); shareable && match != end; ++match) {
    if (ir::SameNode(match->second.first, node)) return match->second.second;
  }
  Value result = shareable ? SimplifyEmpty(*this, *node) : nullptr;
  if (result == nullptr && shareable && depth_ < kMaxRuleDepth) {
    ++depth_;
    for (const auto rule : {SimplifyStructure, SimplifyElementwise, SimplifyMovement}) {
      if (result == nullptr) result = rule(*this, *node);
    }
    if (result == nullptr) result = Fold(*node);
    --depth_;
  }
  if (result == nullptr) result = node;
  seen_.emplace(hash, std::pair(node, result));
  return result;
}

Value Simplifier::Fold(const ir::Node& node) {
  if (!IsWorthFolding(node)) return nullptr;
  int64 allowed = kSmallConstant;
  for (Value operand : node.operands) {
    const bool generated =
        operand->op == Op::kIota || (operand->op == Op::kBroadcast && operand->operands[0]->op == Op::kConstant);
    if (operand->op == Op::kConstant) {
      allowed = std::max(allowed, operand->size());
    } else if (!generated || operand->size() > std::max(node.size(), kSmallConstant)) {
      return nullptr;
    }
  }
  if (node.size() > allowed) return nullptr;
  if (node.size() > kSmallConstant) {
    folded_elements_ += node.size();
    if (folded_elements_ > kFoldedElementsPerGraph) return nullptr;
  }

  std::deque<Literal> expanded;
  std::vector<const Literal*> operands;
  for (Value operand : node.operands) {
    if (operand->op == Op::kConstant) {
      operands.push_back(operand->Get<ir::ConstantValue>().literal.get());
      continue;
    }
    std::vector<const Literal*> sources;
    if (operand->op == Op::kBroadcast) sources.push_back(operand->operands[0]->Get<ir::ConstantValue>().literal.get());
    operands.push_back(&expanded.emplace_back(interpreter::EvaluateNode(*operand, sources)));
  }
  return Constant(interpreter::EvaluateNode(node, operands));
}

ir::GraphPtr Rebuild(const ir::GraphPtr& graph, const std::function<Value(Simplifier&, const Rebuilding&)>& rule) {
  return Rebuilder(rule).Run(graph, false);
}

const Literal* SplatOf(Value value) {
  if (value->op == Op::kBroadcast) value = value->operands[0];
  return value->op == Op::kConstant && value->rank() == 0 ? value->Get<ir::ConstantValue>().literal.get() : nullptr;
}

bool IsFilledWith(Value value, double number) {
  const Literal* splat = SplatOf(value);
  if (splat == nullptr) return false;
  const double held = ElementAsDouble(*splat, 0);
  return held == number && (!IsFloat(value->type()) || std::signbit(held) == std::signbit(number));
}

Value PackEach(ir::Builder& builder, size_t count, const std::function<Value(size_t)>& emit) {
  ir::Values values;
  for (size_t i = 0; i < count; ++i) values.push_back(emit(i));
  return builder.Pack(std::move(values));
}

ir::Values ApplyToArrays(ir::Builder& builder, const ir::Graph& region, const ir::Values& arguments) {
  ir::Values values(region.nodes().size());
  for (Value node : region.nodes()) {
    ir::Values operands = Mapped(node->operands, values);
    if (node->op == Op::kParameter) {
      values[node->id] = arguments[node->parameter_number()];
    } else if (node->op == Op::kConstant) {
      values[node->id] = builder.Broadcast(builder.Emit(Op::kConstant, {}, node->attributes), arguments[0]->dims());
    } else if (node->op != Op::kTuple) {
      values[node->id] = builder.Emit(node->op, std::move(operands), node->attributes);
    }
  }
  return values;
}

ir::Values ResultsOnArrays(ir::Builder& builder, const ir::Graph& region, const ir::Values& arguments) {
  const ir::Values values = ApplyToArrays(builder, region, arguments);
  ir::Values results = region.results();
  for (Value& result : results) result = values[result->id];
  return results;
}

}  // namespace ingot::passes

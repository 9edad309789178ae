#include "ir/rewrite.h"

#include <unordered_map>
#include <unordered_set>

namespace ingot::ir {
namespace {

GraphPtr RewriteOnce(const Graph& graph, const RewriteRule& rule, std::unordered_map<const Graph*, GraphPtr>& done) {
  if (const auto found = done.find(&graph); found != done.end()) return found->second;
  Builder builder(graph.name());
  Values replacements;
  replacements.reserve(graph.nodes().size());
  for (Value node : graph.nodes()) {
    Values operands = Mapped(node->operands, replacements);
    std::vector<GraphPtr> regions;
    for (const GraphPtr& region : node->regions) regions.push_back(RewriteOnce(*region, rule, done));
    builder.set_location(node->location);
    Value value = rule(builder, *node, operands, regions);
    if (value == nullptr) value = builder.Emit(node->op, std::move(operands), node->attributes, std::move(regions));
    replacements.push_back(value);
  }
  return done[&graph] = builder.Finish(replacements[graph.root()->id]);
}

bool AnyNodeOnce(const Graph& graph, const std::function<bool(const Node&)>& test,
                 std::unordered_set<const Graph*>& seen) {
  for (Value node : graph.nodes()) {
    if (test(*node)) return true;
    for (const GraphPtr& region : node->regions) {
      if (seen.insert(region.get()).second && AnyNodeOnce(*region, test, seen)) return true;
    }
  }
  return false;
}

}  // namespace

GraphPtr Rewrite(const GraphPtr& graph, const RewriteRule& rule) {
  std::unordered_map<const Graph*, GraphPtr> done;
  return RewriteOnce(*graph, rule, done);
}

bool AnyNode(const Graph& graph, const std::function<bool(const Node&)>& test) {
  std::unordered_set<const Graph*> seen;
  return AnyNodeOnce(graph, test, seen);
}

bool HasBoundedAxes(const Graph& graph) {
  return std::ranges::any_of(graph.parameters(),
                             [](Value each) { return each->Get<ParameterInfo>().mask.has_value(); });
}

bool IsScalarFunction(const Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [&](Value node) {
    if (node->op == Op::kTuple) return node == graph.root();
    if (node->shape.is_tuple() || node->rank() != 0) return false;
    return IsElementwise(node->op) || node->op == Op::kParameter || node->op == Op::kConstant ||
           node->op == Op::kBitcast;
  });
}

std::optional<Op> BinaryOpOf(const Graph& region) {
  const auto unshaped = [](Value x) {
    while (x->op == Op::kReshape) x = x->operands[0];
    return x;
  };
  const Node& root = *unshaped(region.root());
  const Values& parameters = region.parameters();
  if (parameters.size() != 2 || root.operands.size() != 2 || AnyNode(region, &Node::HasEffects)) return std::nullopt;
  const bool is_plain = IsElementwise(root.op) && std::holds_alternative<std::monostate>(root.attributes);
  const std::optional<Op> op = root.op == Op::kCall ? BinaryOpOf(*root.regions[0])
                               : is_plain           ? std::optional(root.op)
                                                    : std::nullopt;
  const Values operands = {unshaped(root.operands[0]), unshaped(root.operands[1])};
  const bool is_swapped = op && IsCommutative(*op) && operands == Values{parameters[1], parameters[0]};
  return operands == parameters || is_swapped ? op : std::nullopt;
}

std::optional<ScanSpec> AsScan(const Window& window, const Dims& dims) {
  const auto is_trivial = [](const WindowDimension& w) { return w == WindowDimension{}; };
  if (std::ranges::count_if(window, is_trivial) + 1 != std::ssize(window)) return std::nullopt;
  const int64 d = std::ranges::find_if_not(window, is_trivial) - window.begin();
  const int64 n = dims[d];
  if (window[d] == WindowDimension{.size = n, .pad_low = n - 1}) return ScanSpec{d, false};
  if (window[d] == WindowDimension{.size = n, .pad_high = n - 1}) return ScanSpec{d, true};
  return std::nullopt;
}

}  // namespace ingot::ir

#include "passes/bounded.h"

#include <cstring>

#include "base/error.h"

namespace ingot::passes {
namespace {

std::pair<ir::GraphPtr, ir::GraphPtr> LikeReadings(const ir::GraphPtr& bound, const ir::GraphPtr& probe) {
  std::pair readings(bounded::Normalized(bound), bounded::Normalized(probe));
  if (!bounded::AreAlike(*readings.first, *readings.second))
    Unsupported("its operations differ from one size to another");
  return readings;
}

Literal ScalarOf(int64 value) {
  Literal scalar(ArrayShape(S64));
  std::memcpy(scalar.bytes().data(), &value, sizeof value);
  return scalar;
}

}  // namespace

BoundedGraph::BoundedGraph(const ir::GraphPtr& bound, const ir::GraphPtr& probe)
    : BoundedGraph(LikeReadings(bound, probe)) {}

BoundedGraph::BoundedGraph(const std::pair<ir::GraphPtr, ir::GraphPtr>& readings)
    : bound_(readings.first), axes_(*bound_, *readings.second), masked_(Mask(*bound_, *readings.second, axes_)) {
  const auto add = [&](ir::Value value, std::vector<Padding>& list) {
    const std::vector<Shape> leaves = Leaves(value->shape);
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf)
      list.emplace_back(axes_.AllOf(value, leaf), leaves[leaf].element_type());
  };
  for (const ir::Value parameter : bound_->parameters()) add(parameter, arguments_);
  add(bound_->root(), results_);
}

BoundedGraph::Binding BoundedGraph::BindingAt(const Dims& extents) const {
  Binding binding{.extents = extents, .result = axes_.ShapeAt(bound_->root(), extents)};
  for (const ir::Value parameter : bound_->parameters())
    binding.parameters.push_back(axes_.ShapeAt(parameter, extents));
  for (size_t e = 0; e < extents.size(); ++e) {
    binding.hidden.push_back(ScalarOf(extents[e]));
    std::fill_n(binding.hidden.emplace_back(ArrayShape(PRED, {axes_.bounds()[e]})).bytes().begin(), extents[e],
                std::byte{1});
  }
  return binding;
}

std::optional<BoundedGraph::Binding> BoundedGraph::Bind(const Dims& dimensions) const {
  std::vector<Factors> expected;
  for (const ir::Value parameter : bound_->parameters()) {
    if (parameter->shape.is_tuple()) return std::nullopt;
    expected = Joined(std::move(expected), axes_.Of(parameter));
  }
  if (!masked_.hidden.empty() || expected.size() != dimensions.size()) return std::nullopt;
  const std::optional<Dims> extents = axes_.ExtentsFor([&](const auto& visit) {
    for (size_t d = 0; d < dimensions.size(); ++d) visit(expected[d], dimensions[d]);
  });
  return extents ? std::optional(BindingAt(*extents)) : std::nullopt;
}

std::optional<BoundedGraph::Binding> BoundedGraph::Bind(const ir::GraphPtr& graph) const {
  const ir::GraphPtr real = bounded::Normalized(graph);
  const std::optional<Dims> extents = bounded::AreAlike(*bound_, *real) ? axes_.ExtentsIn(*real) : std::nullopt;
  if (!extents) return std::nullopt;
  const auto twin = [&](ir::Value node) { return real->nodes()[node->id]; };
  const auto is_same_constant = [&](ir::Value node) { return IsPartOf(twin(node), node, axes_, *extents); };
  const auto is_same_slice = [&](ir::Value node) {
    return twin(node)->Get<ir::SliceSpec>().starts == node->Get<ir::SliceSpec>().starts;
  };
  if (!std::ranges::all_of(masked_.constants, is_same_constant) || !std::ranges::all_of(masked_.slices, is_same_slice))
    return std::nullopt;

  Binding binding = BindingAt(*extents);
  for (const auto& [measure, constant] : masked_.hidden) {
    if (measure) {
      binding.hidden.push_back(ScalarOf(measure(*real)));
      continue;
    }
    Padding(axes_.AllOf(constant), constant->type())
        .Pad(*extents, twin(constant)->Get<ir::ConstantValue>().literal->bytes().data(),
             binding.hidden.emplace_back(constant->shape).bytes().data());
  }
  return binding;
}

}  // namespace ingot::passes

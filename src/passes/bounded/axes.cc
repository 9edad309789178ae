#include "passes/bounded/axes.h"

#include "base/error.h"
#include "ir/equality.h"
#include "ir/rewrite.h"
#include "passes/structure.h"

namespace ingot::passes::bounded {
namespace {

using ir::Op;

std::optional<ir::ScanSpec> ScanOf(const ir::Node& node) {
  return node.op == Op::kReduceWindow ? ir::AsScan(node.Get<ir::Window>(), node.operands[0]->dims()) : std::nullopt;
}

void ForEachLeaf(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  if (!shape.is_tuple()) return visit(shape);
  for (const Shape& element : shape.tuple_shapes()) ForEachLeaf(element, visit);
}

bool AreAlike(const Shape& a, const Shape& b) {
  if (!a.is_tuple()) return a.element_type() == b.element_type() && a.rank() == b.rank();
  return b.is_tuple() && std::ranges::equal(a.tuple_shapes(), b.tuple_shapes(), AreAlike);
}

bool HaveLikeAttributes(const ir::Node& a, const ir::Node& b) {
  switch (a.op) {
    case Op::kConstant:
    case Op::kReshape:
    case Op::kDynamicSlice: return true;
    case Op::kParameter:
      return a.Get<ir::ParameterInfo>().number == b.Get<ir::ParameterInfo>().number &&
             a.Get<ir::ParameterInfo>().shape == a.shape && b.Get<ir::ParameterInfo>().shape == b.shape;
    case Op::kIota: return a.Get<ir::IotaSpec>().dimension == b.Get<ir::IotaSpec>().dimension;
    case Op::kBroadcast: return a.Get<ir::BroadcastSpec>().mapping == b.Get<ir::BroadcastSpec>().mapping;
    case Op::kSlice: return a.Get<ir::SliceSpec>().strides == b.Get<ir::SliceSpec>().strides;
    case Op::kGather: {
      ir::IndexingSpec spec = a.Get<ir::IndexingSpec>();
      spec.slice_sizes = b.Get<ir::IndexingSpec>().slice_sizes;
      return spec == b.Get<ir::IndexingSpec>();
    }
    default: return a.attributes == b.attributes;
  }
}

bool AreAlikeNodes(ir::Value a, ir::Value b) {
  return a->op == b->op && AreAlike(a->shape, b->shape) &&
         std::ranges::equal(a->operands, b->operands, {}, &ir::Node::id, &ir::Node::id) && HaveLikeAttributes(*a, *b) &&
         std::ranges::equal(a->regions, b->regions, ir::SameGraph);
}

}  // namespace

ir::GraphPtr Normalized(const ir::GraphPtr& graph) {
  ir::GraphPtr flat = InlineCalls(graph);
  if (!ir::AnyNode(*flat, [](const ir::Node& node) { return ScanOf(node).has_value(); })) return flat;
  return ir::Rewrite(flat,
                     [](ir::Builder& builder, const ir::Node& node, const ir::Values& operands, const auto& regions) {
                       const std::optional<ir::ScanSpec> scan = ScanOf(node);
                       return scan ? builder.Emit(Op::kScan, operands, *scan, regions) : nullptr;
                     });
}

bool AreAlike(const ir::Graph& a, const ir::Graph& b) {
  return a.root()->id == b.root()->id && std::ranges::equal(a.nodes(), b.nodes(), AreAlikeNodes);
}

Axes::Axes(const ir::Graph& bound, const ir::Graph& probe) {
  const auto keys_of = [](const Shape& a, const Shape& b) {
    std::vector<Key> keys;
    for (int64 d = 0; d < a.rank(); ++d) {
      const Key key = keys.emplace_back(a.dimensions()[d], b.dimensions()[d]);
      if (key.second > key.first || (key.second == 0 && key.first > 0))
        Unsupported("{} is not a bound for {}", ToString(a), ToString(b));
    }
    return keys;
  };
  for (const ir::Value node : bound.nodes()) {
    const ir::Value other = probe.nodes()[node->id];
    if (node->op == Op::kReshape && node->size() > 0)
      NoteReshape(keys_of(node->operands[0]->shape, other->operands[0]->shape), keys_of(node->shape, other->shape));
  }
  for (const ir::Value node : bound.nodes()) {
    const std::vector<Shape> others = Leaves(probe.nodes()[node->id]->shape);
    auto& leaves = factors_.emplace_back();
    ForEachLeaf(node->shape, [&](const Shape& leaf) {
      std::vector<Factors> dims;
      for (const Key& key : keys_of(leaf, others[leaves.size()])) dims.push_back(FactorsOf(key));
      leaves.push_back(std::move(dims));
    });
  }
}

void Axes::NoteReshape(const std::vector<Key>& from, const std::vector<Key>& to) {
  std::array<std::span<const Key>, 2> left = {from, to};
  std::array<std::vector<Key>, 2> groups;
  std::array<Key, 2> products = {Key{1, 1}, Key{1, 1}};
  while (!left[0].empty() || !left[1].empty()) {
    const size_t side = left[1].empty() || (!left[0].empty() && products[0] <= products[1]) ? 0 : 1;
    const Key key = left[side].front();
    left[side] = left[side].subspan(1);
    if (key.first == 1) continue;
    groups[side].push_back(key);
    products[side] = {products[side].first * key.first, products[side].second * key.second};
    if (products[0] != products[1]) continue;
    for (const size_t one : {0, 1}) {
      if (groups[one].size() == 1 && groups[1 - one].size() > 1) parts_.try_emplace(groups[one][0], groups[1 - one]);
    }
    groups = {};
    products = {Key{1, 1}, Key{1, 1}};
  }
}

Factors Axes::FactorsOf(const Key& key) {
  if (key.first == key.second) return Merged({{key.first}});
  if (const auto parts = parts_.find(key); parts != parts_.end()) {
    Factors factors;
    for (const Key& part : parts->second) factors = Joined(std::move(factors), FactorsOf(part));
    return Merged(factors);
  }
  const auto [extent, is_new] = extents_.try_emplace(key, std::ssize(bounds_));
  if (is_new) bounds_.push_back(key.first);
  return {{key.first, extent->second}};
}

Factors Axes::AllOf(ir::Value node, size_t leaf) const {
  Factors all;
  for (const Factors& dimension : Of(node, leaf)) all = Joined(std::move(all), dimension);
  return Merged(all);
}

bool Axes::Changes(ir::Value node) const {
  for (size_t leaf = 0; leaf < factors_[node->id].size(); ++leaf) {
    if (std::ranges::any_of(AllOf(node, leaf), [](const Factor& factor) { return factor.extent != kFixed; }))
      return true;
  }
  return false;
}

std::optional<Dims> Axes::ExtentsIn(const ir::Graph& graph) const {
  const auto for_each_dimension = [&](const auto& visit) {
    for (const ir::Value node : graph.nodes()) {
      size_t number = 0;
      ForEachLeaf(node->shape, [&](const Shape& leaf) {
        const std::vector<Factors>& dims = Of(node, number++);
        for (size_t d = 0; d < dims.size(); ++d) visit(dims[d], leaf.dimensions()[d]);
      });
    }
  };
  Dims extents(bounds_.size());
  for_each_dimension([&](const Factors& factors, int64 size) {
    if (factors.size() == 1 && factors[0].extent != kFixed) extents[factors[0].extent] = size;
  });
  for (size_t e = 0; e < extents.size(); ++e) {
    if (extents[e] < 1 || extents[e] > bounds_[e]) return std::nullopt;
  }
  bool fits = true;
  for_each_dimension([&](const Factors& factors, int64 size) {
    int64 product = 1;
    for (const Factor& factor : factors) product *= factor.extent == kFixed ? factor.size : extents[factor.extent];
    fits = fits && product == size;
  });
  return fits ? std::optional(std::move(extents)) : std::nullopt;
}

}  // namespace ingot::passes::bounded

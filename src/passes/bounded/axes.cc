#include "passes/bounded/axes.h"

#include <map>

#include "base/disjoint_sets.h"
#include "base/error.h"
#include "ir/equality.h"
#include "ir/labels.h"
#include "ir/rewrite.h"
#include "passes/structure.h"

namespace ingot::passes::bounded {
namespace {

using ir::Op;

std::optional<ir::ScanSpec> ScanOf(const ir::Node& node) {
  return node.op == Op::kReduceWindow ? ir::AsScan(node.Get<ir::Window>(), node.operands[0]->dims()) : std::nullopt;
}

template <class Visit>
void ForEachLeaf(const Shape& shape, const Visit& visit) {
  if (!shape.is_tuple()) return visit(shape);
  for (const Shape& element : shape.tuple_shapes()) ForEachLeaf(element, visit);
}

int64 SizeAt(const Factors& factors, const Dims& extents) {
  int64 product = 1;
  for (const Factor& factor : factors) product *= factor.extent == kFixed ? factor.size : extents[factor.extent];
  return product;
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
      return a.parameter_number() == b.parameter_number() && a.Get<ir::ParameterInfo>().shape == a.shape &&
             b.Get<ir::ParameterInfo>().shape == b.shape;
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

// Numbers the dimensions of every array in a graph, and finds what each is made of.
class Dimensions {
 public:
  Dimensions(const ir::Graph& bound, const ir::Graph& probe) : numbers_(Number(bound, probe)) {
    for (size_t i = 0; i < sizes_.size(); ++i) tied_.Add();
    for (const ir::Value node : bound.nodes()) Tie(node);
    for (const auto& [whole, parts] : joined_) parts_.try_emplace(tied_.Find(whole), parts);
  }

  const std::vector<Dims>& Of(ir::Value node) const { return numbers_[node->id]; }  // by leaf

  // Adds to `bounds` the extents that are new.
  Factors FactorsOf(int64 number, Dims& bounds) {
    const Sizes sizes = sizes_[number];
    if (!Changes(number)) return Merged({{sizes.first}});
    if (const auto parts = parts_.find(tied_.Find(number)); parts != parts_.end()) {
      Factors factors;
      for (const int64 part : parts->second) factors = Joined(std::move(factors), FactorsOf(part, bounds));
      return Merged(factors);
    }
    const auto [extent, is_new] = extents_.try_emplace(sizes, std::ssize(bounds));
    if (is_new) bounds.push_back(sizes.first);
    return {{sizes.first, extent->second}};
  }

 private:
  using Sizes = std::pair<int64, int64>;

  bool Changes(int64 number) const { return sizes_[number].first != sizes_[number].second; }

  std::vector<std::vector<Dims>> Number(const ir::Graph& bound, const ir::Graph& probe) {
    std::vector<std::vector<Dims>> numbers;
    for (const ir::Value node : bound.nodes()) {
      const std::vector<Shape> others = Leaves(probe.nodes()[node->id]->shape);
      std::vector<Dims>& leaves = numbers.emplace_back();
      ForEachLeaf(node->shape, [&](const Shape& leaf) {
        const Shape& other = others[leaves.size()];
        leaves.push_back(Sequence(leaf.rank(), std::ssize(sizes_)));
        for (int64 d = 0; d < leaf.rank(); ++d) {
          const auto [most, less] = sizes_.emplace_back(leaf.dimensions()[d], other.dimensions()[d]);
          if (less > most || (less == 0 && most > 0))
            Unsupported("{} is not a bound for {}", ToString(leaf), ToString(other));
        }
      });
    }
    return numbers;
  }

  void TieIfEqual(int64 a, int64 b) {
    if (Changes(a) && sizes_[a] == sizes_[b]) tied_.Unite(a, b);
  }

  void TieLeaves(std::span<const Dims> a, std::span<const Dims> b) {
    for (size_t leaf = 0; leaf < a.size(); ++leaf) {
      for (size_t d = 0; d < a[leaf].size(); ++d) TieIfEqual(a[leaf][d], b[leaf][d]);
    }
  }

  void Tie(ir::Value node) {
    if (node->op == Op::kReshape) return TieReshape(Of(node->operands[0])[0], Of(node)[0]);
    std::vector<Dims> given;
    for (const ir::Value operand : node->operands) given = Joined(std::move(given), Of(operand));
    if (node->op == Op::kTuple || node->op == Op::kBarrier) return TieLeaves(Of(node), given);
    if (node->op == Op::kGetTupleElement) {
      const auto before = std::span(node->operands[0]->shape.tuple_shapes()).first(node->Get<int64>());
      return TieLeaves(Of(node), std::span(given).subspan(Leaves(ShapeUtil::MakeTupleShape(before)).size()));
    }
    if (given.empty() || given.size() != node->operands.size() || node->op == Op::kWhile ||
        node->op == Op::kConditional)
      return;
    // Those with one label go together, and one without goes with all of its sizes.
    const ir::Labels labels = ir::LabelsOf(*node);
    std::map<std::pair<Sizes, int64>, int64> firsts;  // by sizes and label
    const auto add = [&](const Dims& numbers, const Dims& own) {
      for (size_t d = 0; d < numbers.size(); ++d) {
        const int64 label = d < own.size() ? own[d] : ir::kWhole;
        TieIfEqual(numbers[d], firsts.try_emplace({sizes_[numbers[d]], label}, numbers[d]).first->second);
      }
    };
    for (size_t i = 0; i < given.size(); ++i) add(given[i], labels.operands[i]);
    for (const Dims& leaf : Of(node)) add(leaf, labels.result);
    for (const auto& [key, number] : firsts) {
      if (const auto loose = firsts.find({key.first, ir::kWhole}); loose != firsts.end())
        TieIfEqual(number, loose->second);
    }
  }

  void TieReshape(const Dims& from, const Dims& to) {
    std::array<std::span<const int64>, 2> left = {from, to};
    std::array<Dims, 2> groups;
    std::array<Sizes, 2> products = {Sizes{1, 1}, Sizes{1, 1}};
    while (!left[0].empty() || !left[1].empty()) {
      const size_t side = left[1].empty() || (!left[0].empty() && products[0] <= products[1]) ? 0 : 1;
      const int64 number = left[side].front();
      left[side] = left[side].subspan(1);
      if (sizes_[number].first == 0) return;
      if (sizes_[number].first == 1) continue;
      groups[side].push_back(number);
      products[side] = {products[side].first * sizes_[number].first, products[side].second * sizes_[number].second};
      if (products[0] != products[1]) continue;
      if (groups[0].size() == 1 && groups[1].size() == 1) TieIfEqual(groups[0][0], groups[1][0]);
      for (const size_t one : {0, 1}) {
        if (groups[one].size() == 1 && groups[1 - one].size() > 1)
          joined_.emplace_back(groups[one][0], groups[1 - one]);
      }
      groups = {};
      products = {Sizes{1, 1}, Sizes{1, 1}};
    }
  }

  std::vector<Sizes> sizes_;  // at the bound and in the probe
  std::vector<std::vector<Dims>> numbers_;
  DisjointSets tied_;
  std::vector<std::pair<int64, Dims>> joined_;
  std::map<int64, Dims> parts_;
  std::map<Sizes, int64> extents_;
};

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
  Dimensions dimensions(bound, probe);
  for (const ir::Value node : bound.nodes()) {
    auto& leaves = factors_.emplace_back();
    for (const Dims& leaf : dimensions.Of(node)) {
      std::vector<Factors>& dims = leaves.emplace_back();
      for (const int64 number : leaf) dims.push_back(dimensions.FactorsOf(number, bounds_));
    }
  }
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
  return ExtentsFor([&](const Visit& visit) {
    for (const ir::Value node : graph.nodes()) {
      size_t number = 0;
      ForEachLeaf(node->shape, [&](const Shape& leaf) {
        const std::vector<Factors>& dims = Of(node, number++);
        for (size_t d = 0; d < dims.size(); ++d) visit(dims[d], leaf.dimensions()[d]);
      });
    }
  });
}

Shape Axes::ShapeAt(ir::Value node, const Dims& extents) const {
  size_t leaf = 0;
  const std::function<Shape(const Shape&)> resized = [&](const Shape& shape) {
    std::vector<Shape> elements;
    for (const Shape& element : shape.tuple_shapes()) elements.push_back(resized(element));
    if (shape.is_tuple()) return ShapeUtil::MakeTupleShape(elements);
    Dims dims;
    for (const Factors& factors : Of(node, leaf++)) dims.push_back(SizeAt(factors, extents));
    return ArrayShape(shape.element_type(), dims);
  };
  return resized(node->shape);
}

std::optional<Dims> Axes::ExtentsFor(const std::function<void(const Visit&)>& list) const {
  Dims extents(bounds_.size());
  list([&](const Factors& factors, int64 size) {
    if (factors.size() == 1 && factors[0].extent != kFixed) extents[factors[0].extent] = size;
  });
  for (size_t e = 0; e < extents.size(); ++e) {
    if (extents[e] < 1 || extents[e] > bounds_[e]) return std::nullopt;
  }
  bool fits = true;
  list([&](const Factors& factors, int64 size) { fits = fits && SizeAt(factors, extents) == size; });
  return fits ? std::optional(std::move(extents)) : std::nullopt;
}

}  // namespace ingot::passes::bounded

#include <unordered_set>

#include "driver/weights/passes.h"
#include "index/element.h"
#include "ir/rewrite.h"
#include "schedule/panels.h"

namespace ingot::driver {
namespace {

using ir::Op;
using ir::Value;

// The last panel is filled up with zeros, if that adds at most an eighth.
constexpr int64 kColumnsPerPaddingColumn = 8;

// A dot's second operand as [batch, panel, step of the sum, column], and back.
class PanelLayout {
 public:
  PanelLayout(const ir::Node& dot, const schedule::Packing& packing)
      : panel_columns_(packing.panel_columns), factors_(packing.factors) {
    const Value operand = dot.operands[1];
    const index::Indices index = index::DotOperand(dot, 1, index::AxisSymbols(index::DotDomain(dot))).index;
    const auto dimensions_along = [&](const Dims& axes) {
      Dims found;
      for (const int64 axis : axes) {
        for (int64 d = 0; d < operand->rank(); ++d) {
          if (index[d].Uses(axis)) found.push_back(d);
        }
      }
      return found;
    };
    const Dims sums = dimensions_along(packing.sum_axes);
    const Dims columns = dimensions_along(packing.column_axes);
    const Dims batch = Complement(operand->rank(), Joined(sums, columns));
    order_ = Joined(batch, Joined(sums, columns));
    ordered_dims_ = Pick(operand->dims(), order_);
    for (const Dims* group : {&batch, &sums, &columns}) flat_dims_.push_back(Product(Pick(operand->dims(), *group)));
  }

  bool IsCompact() const { return padding() * kColumnsPerPaddingColumn <= flat_dims_[2]; }

  // Where each element of [batch, step, column] is in the constant. Layouts that agree on that can share their panels.
  std::pair<Dims, index::Index> PlacesIn(Value operand) const {
    const index::Indices ordered = index::Reshaped(index::AxisSymbols(flat_dims_), flat_dims_, ordered_dims_);
    const index::Element source = index::SourceOf({operand, Pick(ordered, InversePermutation(order_))},
                                                  [](Value node) { return node->op != Op::kConstant; });
    return {source.node->op == Op::kConstant ? flat_dims_ : Dims(),
            index::RowMajorOffset(source.index, source.node->dims())};
  }

  Value Pack(ir::Builder& b, Value operand) const {
    const Value flat = b.Reshape(b.Transpose(operand, order_), flat_dims_);
    const Value padded =
        b.Emit(Op::kPad, {flat, b.Full(flat->type(), {}, 0)}, ir::PadSpec{{0, 0, 0}, {0, 0, padding()}, {0, 0, 0}});
    const Dims split = {flat_dims_[0], flat_dims_[1] / factors_, factors_, CeilDiv(flat_dims_[2], panel_columns_),
                        panel_columns_};
    return b.Transpose(b.Transpose(b.Reshape(padded, split), {0, 1, 3, 4, 2}), schedule::PanelOrder());
  }

  // Only views, which the contraction reads through.
  Value Unpack(ir::Builder& b, Value panels) const {
    const Dims padded = {flat_dims_[0], flat_dims_[1], flat_dims_[2] + padding()};
    const Value flat =
        b.SliceInDim(b.Reshape(b.Transpose(b.Transpose(panels, schedule::PanelOrder()), {0, 1, 4, 2, 3}), padded), 2, 0,
                     flat_dims_[2]);
    return b.Transpose(b.Reshape(flat, ordered_dims_), InversePermutation(order_));
  }

 private:
  int64 padding() const { return FloorMod(-flat_dims_[2], panel_columns_); }

  int64 panel_columns_;
  int64 factors_;
  Dims order_;
  Dims ordered_dims_;
  Dims flat_dims_;
};

// The nodes from a dot's second operand down to the constant that it is a view or a conversion of; empty if it is not.
ir::Values ChainOf(const ir::Node& dot) {
  ir::Values chain = {dot.operands[1]};
  while (index::IsView(chain.back()->op) || chain.back()->op == Op::kConvert)
    chain.push_back(chain.back()->operands[0]);
  const bool fits = chain.back()->op == Op::kConstant && chain[0]->size() == chain.back()->size() &&
                    std::ranges::count(chain, Op::kConvert, &ir::Node::op) <= 1;
  return fits ? chain : ir::Values();
}

const Literal* LiteralOf(Value constant) { return constant->Get<ir::ConstantValue>().literal.get(); }

// By constant, the dots whose second operands are all its uses, in the order of the graphs.
std::vector<ir::Values> FindCandidates(const Graphs& graphs) {
  std::vector<ir::Values> candidates;
  std::unordered_map<const Literal*, size_t> numbers;
  std::unordered_set<const Literal*> has_other_uses;
  ForEachFlowGraph(graphs, [&](const ir::Graph& graph) {
    std::vector<const Literal*> sources;
    for (const Value node : graph.nodes()) {
      const bool follows = index::IsView(node->op) || node->op == Op::kConvert;
      sources.push_back(node->op == Op::kConstant ? LiteralOf(node)
                        : follows                 ? sources[node->operands[0]->id]
                                                  : nullptr);
      const bool packs = node->op == Op::kDot && !ChainOf(*node).empty();
      for (size_t i = 0; !follows && i < node->operands.size(); ++i) {
        if (!packs || i == 0) has_other_uses.insert(sources[node->operands[i]->id]);
      }
      if (!packs) continue;
      const size_t number = numbers.try_emplace(sources[node->operands[1]->id], numbers.size()).first->second;
      candidates.resize(numbers.size());
      candidates[number].push_back(node);
    }
    has_other_uses.insert(sources[graph.root()->id]);
  });
  std::erase_if(candidates,
                [&](const ir::Values& dots) { return has_other_uses.contains(LiteralOf(ChainOf(*dots[0]).back())); });
  return candidates;
}

// One for each of the dots, with the panels of the largest that packs. None unless they can share those.
std::vector<PanelLayout> SharedLayouts(const ir::Values& dots, const schedule::Packings& packings) {
  Value leader = nullptr;
  for (const Value dot : dots) {
    if (!packings.contains(dot) || dot->operands[1]->type() != dots[0]->operands[1]->type()) return {};
    if (packings.at(dot).is_at_run_time && (leader == nullptr || dot->size() > leader->size())) leader = dot;
  }
  if (leader == nullptr) return {};
  std::vector<PanelLayout> layouts;
  for (const Value dot : dots) {
    schedule::Packing packing = packings.at(dot);
    if (packing.factors != packings.at(leader).factors) return {};
    packing.panel_columns = packings.at(leader).panel_columns;
    const auto places = layouts.emplace_back(*dot, packing).PlacesIn(dot->operands[1]);
    if (!layouts.back().IsCompact() ||
        (dot != dots[0] && (places.first.empty() || places != layouts[0].PlacesIn(dots[0]->operands[1]))))
      return {};
  }
  return layouts;
}

// Promises the constant of the dot as panels.
ir::ConstantValue PromisePanels(const ir::Node& dot, const PanelLayout& layout, Precomputation& precomputation) {
  const ir::Values chain = ChainOf(dot);
  Value operand = precomputation.Import(*chain.back());
  for (auto view = chain.rbegin() + 1; view != chain.rend(); ++view) {
    if ((*view)->op != Op::kConvert)
      operand = precomputation.builder().Emit((*view)->op, {operand}, (*view)->attributes);
  }
  return precomputation.Promise(layout.Pack(precomputation.builder(), operand));
}

}  // namespace

Graphs PrepackConstants(Graphs graphs, const target::Target& target, Precomputation& precomputation) {
  const std::vector<ir::Values> candidates = FindCandidates(graphs);
  if (candidates.empty()) return graphs;
  schedule::Packings packings;
  ForEachFlowGraph(graphs, [&](const ir::Graph& each) {
    packings.merge(schedule::ChoosePackings(each, target, precomputation.shares()));
  });
  std::unordered_map<Value, std::pair<ir::ConstantValue, PanelLayout>> packed;  // by dot
  for (const ir::Values& dots : candidates) {
    const std::vector<PanelLayout> layouts = SharedLayouts(dots, packings);
    if (layouts.empty()) continue;
    const ir::ConstantValue panels = PromisePanels(*dots[0], layouts[0], precomputation);
    for (size_t i = 0; i < dots.size(); ++i) packed.try_emplace(dots[i], panels, layouts[i]);
  }
  const Graphs before = graphs;  // whose nodes are the keys
  for (ir::GraphPtr& graph : graphs) {
    graph = ir::Rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& x, const auto&) -> Value {
      if (!packed.contains(&node)) return nullptr;
      const auto& [panels, layout] = packed.at(&node);
      const Value operand = layout.Unpack(b, b.Emit(Op::kConstant, {}, panels));
      return b.Emit(Op::kDot, {x[0], b.Convert(operand, x[1]->type())}, node.attributes);
    });
  }
  return graphs;
}

}  // namespace ingot::driver

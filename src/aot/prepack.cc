#include "aot/constants.h"
#include "index/element.h"
#include "ir/rewrite.h"
#include "schedule/panels.h"

namespace ingot::aot {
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

// The dots whose second operand is the only use of a constant.
ir::Values FindCandidates(const ir::Graph& graph) {
  std::unordered_map<const void*, int> uses;  // by node, but by literal for a constant, which graphs may share
  const auto uses_of = [&](Value node) -> int& {
    return node->op == Op::kConstant ? uses[node->Get<ir::ConstantValue>().literal.get()] : uses[node];
  };
  ir::Values dots;
  ForEachFlowGraph(graph, [&](const ir::Graph& each) {
    ++uses_of(each.root());
    for (Value node : each.nodes()) {
      for (Value operand : node->operands) ++uses_of(operand);
      if (node->op == Op::kDot) dots.push_back(node);
    }
  });
  std::erase_if(dots, [&](Value dot) {
    const ir::Values chain = ChainOf(*dot);
    return chain.empty() || std::ranges::any_of(chain, [&](Value node) { return uses_of(node) > 1; });
  });
  return dots;
}

const Literal* LiteralOf(const ir::Node& dot) { return ChainOf(dot).back()->Get<ir::ConstantValue>().literal.get(); }

// Packs some of the constants in `pending`, and takes them out of it.
ir::GraphPtr PackSome(const ir::GraphPtr& graph, std::unordered_map<const Literal*, schedule::Packing>& pending,
                      const Options& options) {
  Precomputation precomputation(*graph, options);
  std::unordered_map<Value, PanelLayout> layouts;
  for (const Value dot : FindCandidates(*graph)) {
    if (precomputation.is_full()) break;
    const auto packing = pending.extract(LiteralOf(*dot));
    if (!packing) continue;
    const ir::Values chain = ChainOf(*dot);
    Value operand = precomputation.Import(*chain.back());
    for (auto view = chain.rbegin() + 1; view != chain.rend(); ++view) {
      if ((*view)->op != Op::kConvert)
        operand = precomputation.builder().Emit((*view)->op, {operand}, (*view)->attributes);
    }
    const PanelLayout& layout = layouts.try_emplace(dot, *dot, packing.mapped()).first->second;
    precomputation.Want(dot, layout.Pack(precomputation.builder(), operand));
  }
  Require(!layouts.empty(), "a constant that was to be packed is gone");
  const auto panels = precomputation.Run();
  return ir::Rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& x, const auto&) -> Value {
    if (!panels.contains(&node)) return nullptr;
    const Value operand = layouts.at(&node).Unpack(b, b.Emit(Op::kConstant, {}, panels.at(&node)));
    return b.Emit(Op::kDot, {x[0], b.Convert(operand, x[1]->type())}, node.attributes);
  });
}

}  // namespace

ir::GraphPtr PrepackConstants(ir::GraphPtr graph, const target::Target& target, const Options& options) {
  const ir::Values dots = FindCandidates(*graph);
  if (dots.empty()) return graph;
  std::unordered_map<const Literal*, schedule::Packing> pending;
  ForEachFlowGraph(*graph, [&](const ir::Graph& each) {
    for (const auto& [dot, packing] : schedule::ChoosePackings(each, target)) {
      if (std::ranges::count(dots, dot) > 0 && PanelLayout(*dot, packing).IsCompact())
        pending[LiteralOf(*dot)] = packing;
    }
  });
  while (!pending.empty()) graph = PackSome(graph, pending, options);
  return graph;
}

}  // namespace ingot::aot

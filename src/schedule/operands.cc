#include "schedule/operands.h"

#include "index/widening.h"
#include "schedule/panels.h"

namespace ingot::schedule {
namespace {

constexpr int64 kLongestPeriod = 256;

int64 PeriodOf(const Index& index, int64 axis) {
  int64 period = 1;
  for (const auto& [atom, scale] : index.terms()) {
    if (atom->kind != index::Atom::Kind::kRemainder || !atom->argument.Uses(axis)) continue;
    const int64 stride = std::abs(atom->argument.StrideOf(axis).value_or(1));
    period = std::lcm(period, std::min(atom->number / std::gcd(atom->number, stride), kLongestPeriod + 1));
  }
  return period;
}

}  // namespace

ProductOperands::ProductOperands(const Setting& setting)
    : stage(setting.stage), dot(*stage.anchor()), factors(ByteWidth(dot.type()) / ByteWidth(dot.operands[0]->type())) {
  const Indices point = index::AxisSymbols(stage.domain);
  for (int side = 0; side < 2; ++side) {
    elements[side] = index::DotOperand(dot, side, point);
    const index::Element source = index::SourceOf(elements[side], [&](ir::Value node) {
      if (setting.graph.IsLoaded(node, stage) || node->operands.empty() || node->op == ir::Op::kGather) return false;
      if (side == 1 && IsPanelView(node)) return false;
      computes_b = computes_b || !index::IsReadInPlace(node->op);
      unpacks_b = unpacks_b || !(index::IsReadWhilePacking(node->op) || index::FlipsBits(*node));
      pads_b = pads_b || node->op == ir::Op::kPad;
      b_cost += ir::InfoOf(node->op).cost;
      return true;
    });
    const bool in_memory = setting.graph.IsLoaded(source.node, stage);
    if (side == 1 && IsPanelView(source.node))
      stored_panels = {source.node->dims().end() - 2, source.node->dims().end()};
    b_is_constant = side == 1 && (stored_panels[0] > 0 || source.node->op == ir::Op::kConstant);
    unpacks_b = unpacks_b || (!in_memory && source.node->op == ir::Op::kGather);
    sources[side] = in_memory ? source.node : nullptr;
    offsets[side] = index::RowMajorOffset(source.index, in_memory ? setting.DimsOf(source.node) : source.node->dims());
  }
  computes_b = computes_b || unpacks_b;

  // What B is widened to is taken to lie as its codes do.
  const index::Element wide = index::SourceOf(elements[1], [&](ir::Value node) {
    return !setting.graph.IsLoaded(node, stage) && index::IsReadWhilePacking(node->op);
  });
  for (const Index& offset : {index::RowMajorOffset(wide.index, wide.node->dims()), offsets[1]}) {
    for (const int64 axis : stage.reduced) {
      if (offset.StrideOf(axis) == 1 && offsets[1].StrideOf(dot.rank() - 1) != 1 && stored_panels[0] == 0) b_run = axis;
    }
  }
}

bool ProductOperands::Uses(int side, int64 axis) const {
  return std::ranges::any_of(elements[side].index, [&](const Index& i) { return i.Uses(axis); });
}

int64 ProductOperands::AllRows() const {
  int64 rows = 1;
  for (int64 axis = 0; axis < dot.rank(); ++axis) rows *= Uses(1, axis) ? 1 : stage.domain[axis];
  return rows;
}

int64 ProductOperands::PeriodAlong(int64 axis) const {
  int64 period = 1;
  for (const Index& test : stage.tests) period = std::lcm(period, PeriodOf(test, axis));
  return period <= kLongestPeriod && stage.domain[axis] % period == 0 ? period : 1;
}

}  // namespace ingot::schedule

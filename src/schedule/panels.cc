#include "schedule/panels.h"

#include "schedule/setting.h"

namespace ingot::schedule {

Packings ChoosePackings(const ir::Graph& graph, const target::Target& target, bool for_any_rows) {
  constexpr int64 kUsualRows = 256;
  // Each dot is taken as a stage by itself, which reads through views, and through conversions of constants.
  plan::GraphPlan alone(ir::GraphPtr(ir::GraphPtr(), &graph));
  std::vector<bool> is_constant;
  for (const ir::Value node : graph.nodes()) {
    const bool follows = index::IsView(node->op) || node->op == ir::Op::kConvert;
    is_constant.push_back(follows ? is_constant[node->operands[0]->id] : node->op == ir::Op::kConstant);
    alone.stored.push_back(!index::IsReadInPlace(node->op) && !(follows && is_constant.back()));
  }
  const target::Target reference = target::ReferenceOf(target);
  Packings packings;
  for (const ir::Value dot : graph.nodes()) {
    if (dot->op != ir::Op::kDot || dot->Get<ir::DotSpec>().fourier != 0 || !is_constant[dot->operands[1]->id]) continue;
    const Dims domain = index::DotDomain(*dot);
    const Dims summed = Sequence(std::ssize(domain) - dot->rank(), dot->rank());
    const plan::Stage stage{plan::StageKind::kContraction, domain, summed, {dot}};
    Setting setting{alone, stage, Box::Whole(domain), {}, target, reference, false};
    StageSchedule schedule = ChooseContraction(setting)(1);
    if (!std::holds_alternative<Tiling>(schedule.form)) continue;
    if (for_any_rows && std::get<Tiling>(schedule.form).sums.size() == 1) {
      setting.assumed_rows = kUsualRows;
      schedule = ChooseContraction(setting)(1);
    }
    const auto& tiling = std::get<Tiling>(schedule.form);
    Packing& packing = packings[dot] = {{},
                                        tiling.columns.axes,
                                        tiling.panel_columns,
                                        tiling.factors,
                                        tiling.packs || (setting.assumed_rows > 0 && tiling.panels() > 1)};
    for (const AxisGroup& sum : tiling.sums) packing.sum_axes = Joined(packing.sum_axes, sum.axes);
  }
  return packings;
}

bool IsPanelView(ir::Value node) {
  return node->op == ir::Op::kTranspose && node->operands[0]->op == ir::Op::kConstant &&
         node->Get<Dims>() == PanelOrder();
}

}  // namespace ingot::schedule

#include "backends/cpu/panels.h"

#include <unordered_set>

#include "backends/cpu/schedules.h"

namespace ingot::cpu {

Packings FindPackings(const plan::ProgramPlan& plan, const ir::Values& dots, const kernel::Target& target,
                      int threads) {
  const std::unordered_set<ir::Value> wanted(dots.begin(), dots.end());
  const auto is_wanted = [&](const plan::Stage& stage) { return wanted.contains(stage.anchor()); };
  Packings packings;
  for (const plan::GraphPlan& graph : plan.graphs) {
    for (const plan::Kernel& kernel : graph.kernels) {
      if (std::ranges::none_of(kernel.stages, is_wanted)) continue;
      // The code is thrown away.
      kernel::Builder b(target, {Scalar::kPointer, Scalar::kI64});
      Scope scope(b, graph, b.Argument(0), b.Argument(1), threads);
      EmitKernel(scope, kernel, std::vector(kernel.arrays.size(), b.Argument(0)));
      packings.merge(scope.packings());
    }
  }
  return packings;
}

bool IsPanelView(ir::Value node) {
  return node->op == ir::Op::kTranspose && node->operands[0]->op == ir::Op::kConstant &&
         node->Get<Dims>() == PanelOrder();
}

}  // namespace ingot::cpu

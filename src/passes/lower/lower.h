// Rewrites of the remaining large ops into the few forms that schedules exist for.
#pragma once

#include "passes/simplify/simplifier.h"
#include "target/target.h"

namespace ingot::passes {

// Convolutions become dots over windows, and transposes and slices of a dot's result become part of it.
ir::GraphPtr ConvolutionsToDots(const ir::GraphPtr& graph);
// Under fast math, 3x3 convolutions are computed by Winograd's method where that is faster.
ir::GraphPtr ChooseWinograd(const ir::GraphPtr& graph, const target::Target& target);

// A scatter to a dense enough slice, as JAX makes of x.at[::2], becomes a pass that chooses each element.
ir::GraphPtr StridedScattersToSelects(const ir::GraphPtr& graph);

// Afterwards there is no ReduceWindow or SelectAndScatter. A Dot has no unit dimension. It has one type throughout,
// unless the target has instructions for narrower operands. On a CPU those fill words along the last contracted
// dimension. Long reductions and scans are split into levels, and tiny ones written out.
ir::GraphPtr LowerForSchedules(const ir::GraphPtr& graph, const target::Target& target);

// The rules that these are made of. Each takes the op's operands, and gives null to keep it as it is.
ir::Value LowerDot(ir::Builder& builder, const Rebuilding& item, const target::Target& target);
ir::Value LowerReduce(ir::Builder& builder, const ir::Values& operands, Dims dimensions, const ir::GraphPtr& combiner);
ir::Value LowerArgReduce(ir::Builder& builder, const Rebuilding& item);
// Without a target, in levels that any can run.
ir::Value LowerScan(ir::Builder& builder, const ir::Values& operands, ir::ScanSpec spec, const ir::GraphPtr& combiner,
                    const target::Target& target = {});
ir::Value LowerReduceWindow(ir::Builder& builder, const Rebuilding& item, const target::Target& target);
ir::Value LowerSelectAndScatter(ir::Builder& builder, const Rebuilding& item);
ir::Value LowerScatter(ir::Builder& builder, const Rebuilding& item);
// For a scatter that accumulates narrow floats.
ir::Value ScatterInF32(ir::Builder& builder, const ir::Node& node, const ir::Values& operands);
ir::Value LowerUpdate(ir::Builder& builder, const ir::Values& operands);
ir::Value LowerSort(ir::Builder& builder, const Rebuilding& item);
ir::Value LowerTopK(ir::Builder& builder, const Rebuilding& item, const target::Target& target);

// The windows of `x`, padded with `padding`: one dimension for each of x's, then one for each window size above 1.
ir::Value WindowsOf(ir::Builder& builder, ir::Value x, ir::Value padding, const ir::Window& window);

// The comparator of a sort of these operands by the first alone.
ir::GraphPtr OrderByFirst(const ir::Values& operands, ir::Comparison comparison);
// Whether an array is computed, element by element, from far smaller ones, so that it need never be stored.
bool IsSpreadOut(ir::Value x);
// Dimension `d` cut in two, the second of size `inner`.
ir::Value SplitDimension(ir::Builder& builder, ir::Value x, int64 d, int64 inner);
// The largest divisor of `n` that is at most `limit`.
int64 LargestDivisor(int64 n, int64 limit);

}  // namespace ingot::passes

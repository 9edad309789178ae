#include "passes/pipeline.h"

#include "passes/blocking.h"
#include "passes/decompose.h"
#include "passes/ensembles.h"
#include "passes/layouts.h"
#include "passes/loops.h"
#include "passes/lower/lower.h"
#include "passes/sparse_sums.h"
#include "passes/stepwise.h"
#include "passes/streaming.h"
#include "passes/structure.h"
#include "passes/updates.h"

namespace ingot::passes {

ir::GraphPtr ToPrimitives(ir::GraphPtr graph, const target::Target* target) {
  graph = InlineCalls(graph);
  graph = WidenAccumulators(graph);
  graph = DecomposeComposites(graph, target);
  graph = FlattenTuples(graph);
  graph = DecomposeComplex(graph);
  return Rebuild(graph);  // simplifies, folds and shares, as does every pass below
}

ir::GraphPtr Optimize(ir::GraphPtr graph, const target::Target& target) {
  graph = ToPrimitives(std::move(graph), &target);
  graph = StridedScattersToSelects(graph);
  graph = SelectInsideUpdates(graph);
  graph = AddToStatesInPlace(graph);
  graph = ChooseLayouts(graph, target);
  graph = ChooseWinograd(graph, target);
  graph = ConvolutionsToDots(graph);
  graph = BlockBatches(graph, target);
  graph = SplitEnsembles(graph, target);
  graph = StreamLargeMatrices(graph, target);
  graph = LowerForSchedules(graph, target);
  graph = OptimizeLoops(graph, target);
  graph = PrecomputeSteps(graph, target);
  return AlternateBuffers(graph);
}

}  // namespace ingot::passes

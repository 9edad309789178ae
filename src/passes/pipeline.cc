#include "passes/pipeline.h"

#include "passes/decompose.h"
#include "passes/loops.h"
#include "passes/lower/lower.h"
#include "passes/structure.h"
#include "passes/updates.h"

namespace ingot::passes {

ir::GraphPtr Optimize(ir::GraphPtr graph, const kernel::Target& target) {
  graph = InlineCalls(graph);
  graph = DecomposeComposites(graph);
  graph = FlattenTuples(graph);
  graph = DecomposeComplex(graph);
  graph = Rebuild(graph);  // simplifies, folds and shares, as does every pass below
  graph = SelectInsideUpdates(graph);
  graph = ConvolutionsToDots(graph);
  graph = LowerForSchedules(graph, target);
  return OptimizeLoops(graph);
}

}  // namespace ingot::passes

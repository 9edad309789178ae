#include "transforms/transforms.h"

#include "transforms/derivatives.h"
#include "transforms/linearize.h"
#include "transforms/normalize.h"

namespace ingot::transforms {

GraphPtr JvpGraph(const GraphPtr& graph, const Mask& inputs, const Mask& outputs) {
  Differentiation job;
  return passes::Rebuild(WithTangents(job, Normalized(graph), inputs, outputs));
}

GraphPtr VjpGraph(const GraphPtr& graph, const Mask& inputs, const Mask& outputs, std::optional<int64> max_steps) {
  Differentiation job{.max_steps = max_steps};
  return WithCotangents(job, Normalized(graph), inputs, outputs);
}

}  // namespace ingot::transforms

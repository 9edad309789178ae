// The two sweeps of a loop's body or a branch cannot be one graph, since other work comes between them. The forward one
// hands the backward one some arrays, the residuals, and the backward one recomputes the rest of what it needs.
#pragma once

#include "transforms/derivatives.h"

namespace ingot::transforms {

// Both sweeps as one graph, as VjpGraph describes it.
GraphPtr WithCotangents(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs);

// What the backward sweep has of a parameter.
enum class Availability : std::uint8_t {
  kLost,       // nothing, unless it is a residual
  kAtHand,     // its value
  kInvariant,  // its value, and whatever is computed from such values alone is computed once for all steps
};

struct Linearization {
  GraphPtr forward;   // (parameters...) -> (results..., residuals...)
  GraphPtr backward;  // (parameters that are not lost..., residuals..., outputs' cotangents...) -> inputs' cotangents
  std::vector<Shape> residuals;
};

// The residuals are the fewest bytes from which only cheap ops need to be run again.
Linearization Linearize(Differentiation& job, const GraphPtr& graph, const Mask& inputs, const Mask& outputs,
                        const std::vector<Availability>& parameters);

}  // namespace ingot::transforms

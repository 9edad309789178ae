// The code of a factorization's stage, for every back end.
#pragma once

#include "backends/emit/scope.h"
#include "backends/linalg/team.h"

namespace ingot::linalg {

// For one item of the batch: a matrix, or one for each lane.
void EmitFactorization(emit::Scope& scope, const plan::Stage& stage, const schedule::Factoring& form, Value item,
                       Services& services);

}  // namespace ingot::linalg

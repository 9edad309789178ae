// The work that the padding of bounded axes does not need.
#pragma once

#include "plan/stage.h"

namespace ingot::plan {

// Follows back from the results and from the masks which elements nothing reads, and notes that in the stages.
void FindIdleMargins(GraphPlan& plan);

}  // namespace ingot::plan

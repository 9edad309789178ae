// Keeps a loop of small steps inside one of a GPU's kernels.
#pragma once

#include "schedule/schedule.h"

namespace ingot::schedule {

// The loop's steps are in `schedule` as they would be launched. If one kernel is faster, this gives its time, sets the
// loop's residence, and schedules the steps anew.
std::optional<double> ChooseResidence(const plan::ProgramPlan& plan, const plan::Step& loop,
                                      const target::Target& target, Schedule& schedule, StepSchedule& scheduled);

}  // namespace ingot::schedule

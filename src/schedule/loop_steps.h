// What the schedules of loops need to know of them.
#pragma once

#include <set>

#include "schedule/schedule.h"

namespace ingot::schedule {

// Nothing for a loop whose bound has no limit.
std::optional<double> KnownSteps(const ir::Node& loop);
inline double StepsOf(const ir::Node& loop) { return KnownSteps(loop).value_or(1); }

// The buffers that are no use outside one step: all but constants and states, and in independent steps the counter.
std::set<int> PrivateBuffers(const plan::ProgramPlan& plan, const plan::Step& loop, bool are_independent);

// Gives the bytes that the buffers take together, and adds their offsets.
int64 PlaceBuffers(const plan::ProgramPlan& plan, const std::set<int>& numbers, std::map<int, int64>& offsets);

}  // namespace ingot::schedule

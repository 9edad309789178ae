// What the schedules of loops need to know of them.
#pragma once

#include <set>

#include "schedule/schedule.h"

namespace ingot::schedule {

// A loop of unknown length counts once, unless its bound has a limit.
double StepsOf(const ir::Node& loop);

// The buffers that are no use outside one step: all but constants and states, and in independent steps the counter.
std::set<int> PrivateBuffers(const plan::ProgramPlan& plan, const plan::Step& loop, bool are_independent);

// Gives the bytes that the buffers take together, and adds their offsets.
int64 PlaceBuffers(const plan::ProgramPlan& plan, const std::set<int>& numbers, std::map<int, int64>& offsets);

}  // namespace ingot::schedule

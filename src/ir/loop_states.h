// What a While does with each of its states, once tuples are flat.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot::ir {

// Those that something needs: one of the loop's `users`, its condition, an effect, or another needed state.
std::vector<bool> NeededStates(const Graph& condition, const Graph& body, const Values& users);

// Those that each step updates with a DynamicUpdateSlice and nothing in the loop reads, such as a scan's stacked
// results.
std::vector<bool> WriteOnlyStates(const Node& loop);

// Those of them that the steps together overwrite whole, so that their initial values do not matter.
std::vector<bool> FilledStates(const Node& loop);

// Whether the loop counts a constant number of steps that only write, each to places of its own.
bool HasIndependentSteps(const Node& loop);

}  // namespace ingot::ir

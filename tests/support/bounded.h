// Runs a program with bounded axes at one of its sizes, with random bits in all padding.
#pragma once

#include "passes/bounded.h"
#include "support/compare.h"

namespace ingot::testing {

// On random arguments. The result is still padded.
Literal RunPadded(const passes::BoundedGraph& bounded, const ir::GraphPtr& graph, const Options& options);

// Empty if both tiers give what the interpreter gives for `graph`, and otherwise the first difference.
std::string CompareBounded(const passes::BoundedGraph& bounded, const ir::GraphPtr& graph, Options options,
                           uint64 seed = 1);

}  // namespace ingot::testing

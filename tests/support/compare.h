// Runs a graph on a back end and judges the result; see support/oracle.h for what counts as right.
#pragma once

#include <string>
#include <vector>

#include "base/options.h"
#include "ingot/status.h"
#include "ir/graph.h"
#include "support/random_data.h"

namespace ingot::testing {

// Besides the built-in back ends, Options may name this one: the interpreter on the graph after inlining, flattening
// and decomposition. It may also name those of support/linked.h.
inline constexpr const char* kDecomposed = "decomposed";
// And this one: the CPU, with arrays blocked at random (passes/blocking.h).
inline constexpr const char* kBlocked = "blocked";

// Says why a back end cannot run here, if it cannot.
Status FindDevice(const std::string& backend);

// Every argument, result and the scratch touches an inaccessible page: with its end, or else with its start.
// Arguments are read-only, and have their parameters' layouts. A device's memory cannot be guarded.
Literal RunGuarded(const ir::GraphPtr& graph, const std::vector<Literal>& arguments, const Options& options,
                   bool guard_ends = true);

// On the CPU these run both tiers, which must agree. Both give an empty string if the back end is right, and otherwise
// the first difference.
std::string Compare(const ir::GraphPtr& graph, const std::vector<Literal>& arguments, const Options& options = {});
std::string CompareOnRandomInputs(const ir::GraphPtr& graph, const Options& options = {}, Flavor flavor = Flavor::kTame,
                                  uint64 seed = 1);

}  // namespace ingot::testing

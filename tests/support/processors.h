#pragma once

#include <string>
#include <vector>

#include "codegen/machine.h"

namespace ingot::testing {

// This processor, and the older ones whose code it can run.
inline std::vector<std::string> Processors() {
  std::vector<std::string> names = {"", "baseline"};
  if (codegen::IsHostArchitecture("x86_64") && codegen::DescribeMachine("haswell").runs_here)
    names.emplace_back("haswell");
  return names;
}

}  // namespace ingot::testing

// A planned program as kernel IR: its kernels, each kept once, and the function that runs them.
#pragma once

#include "driver/generator.h"
#include "kernel/ir.h"

namespace ingot::cpu {

inline constexpr const char* kEntryName = "ingot_main";

struct ProgramModule {
  kernel::Module code;
  std::map<int64, double> seconds;  // predicted for each function in one run; infinite if one call may take any time
  std::vector<int64> tables;        // follow the plan's constants, at `tables_offset`
  int64 tables_offset = 0;
  int64 scratch_bytes = 0;
  int threads = 1;  // the most that a kernel uses
  std::vector<ir::HostCallSite> host_calls;
  std::vector<runtime::KernelReport> reports;

  int64 tables_end() const { return tables_offset + static_cast<int64>(std::span(tables).size_bytes()); }
};

// Its tables follow the plan's constants, or else the first `constant_bytes`.
ProgramModule BuildModule(const driver::Choices& choices, bool profile, int64 constant_bytes = 0);

// The bytes that Context::constants points to.
std::vector<std::string_view> ConstantsOf(const plan::ProgramPlan& plan, std::span<const ProgramModule> modules);

}  // namespace ingot::cpu

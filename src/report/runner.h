// Times a compiled program.
#pragma once

#include <functional>
#include <vector>

#include "driver/compiled_graph.h"

namespace ingot::report {

// The time of each run after a first one, sorted. There are at least three.
std::vector<double> TimeRuns(const std::function<void()>& run, double seconds);

// Runs a program as an application would: inputs and scratch are kept, and results are allocated each time.
class Runner {
 public:
  Runner(const driver::CompiledGraph& compiled, const std::vector<Literal>& arguments, ir::Host* host);

  void RunOnce();
  std::vector<double> Time(double seconds) {
    return TimeRuns([this] { RunOnce(); }, seconds);
  }

 private:
  void AddInput(std::span<const std::byte> bytes);

  const driver::CompiledGraph& compiled_;
  const runtime::Memory& memory_;
  ir::Host* host_;
  runtime::Allocation scratch_;
  std::vector<runtime::Allocation> inputs_;
  std::vector<runtime::Allocation> results_;
  std::vector<int64> result_sizes_;
  std::vector<const void*> input_pointers_;
  std::vector<void*> result_pointers_;
};

}  // namespace ingot::report

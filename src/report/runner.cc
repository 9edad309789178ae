#include "report/runner.h"

#include "base/machine.h"

namespace ingot::report {

std::vector<double> TimeRuns(const std::function<void()>& run, double seconds) {
  constexpr size_t kFewestRuns = 3;
  constexpr size_t kMostRuns = 10'000'000;
  run();
  std::vector<double> times;
  const runtime::Clock::time_point start = runtime::Clock::now();
  while (times.size() < kFewestRuns || (runtime::SecondsSince(start) < seconds && times.size() < kMostRuns)) {
    const runtime::Clock::time_point before = runtime::Clock::now();
    run();
    times.push_back(runtime::SecondsSince(before));
  }
  std::ranges::sort(times);
  return times;
}

Runner::Runner(const driver::CompiledGraph& compiled, const std::vector<Literal>& arguments, ir::Host* host)
    : compiled_(compiled), memory_(compiled.memory()), host_(host) {
  const Shape& result = compiled.result_shape();
  if (memory_.is_host()) CheckFitsInMemory(ByteSize(result), "the program's result");
  scratch_ = runtime::Allocation(compiled.program().scratch_bytes(), "the program's scratch", memory_);
  for (const Literal& argument : arguments) {
    for (const Literal* array : Leaves(argument)) AddInput(array->bytes());
  }
  for (const Shape& array : Leaves(result)) result_sizes_.push_back(ByteSize(array));
  if (compiled.uses_rng()) {
    const driver::RngState state = {};
    AddInput(std::as_bytes(std::span(state)));
    result_sizes_.push_back(sizeof(state));
  }
  results_.reserve(result_sizes_.size());
  result_pointers_.resize(result_sizes_.size());
}

void Runner::RunOnce() {
  for (size_t i = 0; i < result_sizes_.size(); ++i)
    result_pointers_[i] = results_.emplace_back(result_sizes_[i], "a result", memory_).data();
  compiled_.program().Run(input_pointers_.data(), result_pointers_.data(), scratch_.data(), host_);
  results_.clear();
}

void Runner::AddInput(std::span<const std::byte> bytes) {
  const runtime::Allocation& buffer = inputs_.emplace_back(std::ssize(bytes), "an argument", memory_);
  buffer.Write(bytes.data());
  input_pointers_.push_back(buffer.data());
}

}  // namespace ingot::report

#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "cli/commands.h"
#include "cli/host.h"
#include "cli/remote.h"
#include "client/remote.h"
#include "ir/builder.h"
#include "runtime/buffer.h"
#include "runtime/execute.h"
#include "runtime/phases.h"

namespace ingot::cli {
namespace {

using runtime::Clock;
using runtime::SecondsSince;

struct Report {
  double compile_seconds = 0;
  std::vector<runtime::PhaseTime> phases;
  std::vector<double> run_seconds;  // sorted
  int64 temp_bytes = 0;
  std::vector<runtime::KernelReport> kernels;
  int64 kernel_count = 0;
  int64 profiled_runs = 0;

  double median() const { return run_seconds[run_seconds.size() / 2]; }
};

// The time of each run after a first one, sorted.
template <class Function>
std::vector<double> TimeRuns(const Function& run, double seconds) {
  constexpr size_t kFewestRuns = 3;
  constexpr size_t kMostRuns = 10'000'000;
  run();
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  while (times.size() < kFewestRuns || (SecondsSince(start) < seconds && times.size() < kMostRuns)) {
    const Clock::time_point before = Clock::now();
    run();
    times.push_back(SecondsSince(before));
  }
  std::ranges::sort(times);
  return times;
}

// Runs a program as an application would: inputs and scratch are kept, and results are allocated each time.
class Runner {
 public:
  Runner(const runtime::CompiledGraph& compiled, const std::vector<Literal>& arguments)
      : compiled_(compiled), memory_(compiled.memory()) {
    const Shape& result = compiled.result_shape();
    if (memory_.is_host()) CheckFitsInMemory(ByteSize(result), "the program's result");
    scratch_ = runtime::Buffer(compiled.program().scratch_bytes(), "the program's scratch", memory_);
    for (const Literal& argument : arguments) {
      for (const Literal* array : Leaves(argument)) AddInput(array->bytes());
    }
    for (const Shape& array : Leaves(result)) result_sizes_.push_back(ByteSize(array));
    if (compiled.uses_rng()) {
      const runtime::RngState state = {};
      AddInput(std::as_bytes(std::span(state)));
      result_sizes_.push_back(sizeof(state));
    }
    results_.reserve(result_sizes_.size());
    result_pointers_.resize(result_sizes_.size());
  }

  void RunOnce() {
    for (size_t i = 0; i < result_sizes_.size(); ++i)
      result_pointers_[i] = results_.emplace_back(result_sizes_[i], "a result", memory_).data();
    compiled_.program().Run(input_pointers_.data(), result_pointers_.data(), scratch_.data(), &host_);
    results_.clear();
  }

  std::vector<double> Time(double seconds) {
    return TimeRuns([this] { RunOnce(); }, seconds);
  }

 private:
  void AddInput(std::span<const std::byte> bytes) {
    const runtime::Buffer& buffer = inputs_.emplace_back(std::ssize(bytes), "an argument", memory_);
    buffer.Write(bytes.data());
    input_pointers_.push_back(buffer.data());
  }

  const runtime::CompiledGraph& compiled_;
  const runtime::Memory& memory_;
  CheckingHost host_;
  runtime::Buffer scratch_;
  std::vector<runtime::Buffer> inputs_;
  std::vector<runtime::Buffer> results_;
  std::vector<int64> result_sizes_;
  std::vector<const void*> input_pointers_;
  std::vector<void*> result_pointers_;
};

// The first compilation in a process also initializes the back end, which is not the cost of any one program.
void WarmUp(Options options) {
  options.dump_folder.clear();
  ir::Builder b("warm_up");
  const ir::Value x = b.Parameter(ArrayShape(F32, {64}));
  const runtime::CompiledGraph compiled(b.Finish(b.Unary(ir::Op::kSin, x)), options);
}

Report Measure(const Request& request) {
  const std::string text = ReadProgramText(request);
  Options options = request.options;
  options.profile = false;
  WarmUp(options);

  Clock::time_point start = Clock::now();
  const ir::GraphPtr graph = ParseProgram(request, text);
  const double read_seconds = SecondsSince(start);
  const std::vector<Literal> arguments = ReadInputs(*graph, request.inputs);
  start = Clock::now();
  const runtime::CompiledGraph compiled(graph, options);
  Report report{.compile_seconds = read_seconds + SecondsSince(start),
                .phases = Joined({{"read", read_seconds}}, compiled.program().compile_phases())};
  report.run_seconds = Runner(compiled, arguments).Time(request.seconds);
  report.temp_bytes = compiled.program().scratch_bytes();
  report.kernel_count = std::ssize(compiled.program().kernels());

  // Timing each kernel slows the whole, so that is done in runs of its own.
  if (request.options.profile) {
    const runtime::CompiledGraph profiled(graph, request.options);
    report.profiled_runs = 1 + std::ssize(Runner(profiled, arguments).Time(request.seconds));
    report.kernels = profiled.program().kernels();
    std::ranges::stable_sort(report.kernels, std::greater(), &runtime::KernelReport::seconds);
  }
  return report;
}

// Both times include the round trip. Arguments and results stay on the server.
Report MeasureOn(Client& server, const Request& request) {
  const ir::GraphPtr graph = ParseProgram(request, ReadProgramText(request));
  const RemoteRun run(server, graph, ReadInputs(*graph, request.inputs));
  const Clock::time_point start = Clock::now();
  const internal::RemoteCompilation compiled = internal::CompileAfresh(server, run.computation());
  const double seconds = SecondsSince(start);
  return {.compile_seconds = seconds,
          .phases = {{"server", seconds}},
          .run_seconds = TimeRuns([&] { run.LeaveResultThere(); }, request.seconds),
          .temp_bytes = compiled.scratch_bytes,
          .kernel_count = compiled.kernels};
}

std::string JsonString(std::string_view text) {
  std::string quoted;
  for (const char c : text) {
    const bool plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    quoted += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return '"' + quoted + '"';
}

void PrintJson(const Report& report) {
  fmt::print(R"({{"compile_seconds": {}, "median_seconds": {}, "min_seconds": {}, "runs": {}, "temp_bytes": {}, )"
             R"("kernels": {}, "compile_phases": {{)",
             report.compile_seconds, report.median(), report.run_seconds.front(), report.run_seconds.size(),
             report.temp_bytes, report.kernel_count);
  for (const runtime::PhaseTime& phase : report.phases) {
    fmt::print("{}{}: {}", &phase == report.phases.data() ? "" : ", ", JsonString(phase.name), phase.seconds);
  }
  fmt::print("}}");
  if (report.profiled_runs > 0) {
    fmt::print(R"(, "profile": [)");
    for (const runtime::KernelReport& kernel : report.kernels) {
      fmt::print(
          R"({}{{"name": {}, "operations": {}, "location": {}, "calls": {}, "seconds": {}, "flops": {}, "bytes": {}}})",
          &kernel == report.kernels.data() ? "" : ", ", JsonString(kernel.name), JsonString(kernel.operations),
          JsonString(kernel.location), kernel.calls / report.profiled_runs,
          kernel.seconds / static_cast<double>(report.profiled_runs), kernel.flops, kernel.bytes);
    }
    fmt::print("]");
  }
  fmt::print("}}\n");
}

void PrintProfile(const Report& report) {
  double total = 0;
  for (const runtime::KernelReport& kernel : report.kernels) total += kernel.seconds;
  fmt::print("\n{:>9} {:>6} {:>6} {:>8} {:>7}  kernel\n", "time/run", "share", "calls", "GFLOP/s", "GB/s");
  for (const runtime::KernelReport& kernel : report.kernels) {
    const double calls_per_nanosecond =
        kernel.seconds > 0 ? static_cast<double>(kernel.calls) / kernel.seconds * 1e-9 : 0;
    fmt::print("{:>9} {:>5.1f}% {:>6} {:>8.1f} {:>7.1f}  {}: {} ({})\n",
               Duration(kernel.seconds / static_cast<double>(report.profiled_runs)),
               total > 0 ? 100 * kernel.seconds / total : 0, kernel.calls / report.profiled_runs,
               static_cast<double>(kernel.flops) * calls_per_nanosecond,
               static_cast<double>(kernel.bytes) * calls_per_nanosecond, kernel.name, kernel.operations,
               kernel.location);
  }
}

void PrintText(const Report& report) {
  std::string phases;
  for (const runtime::PhaseTime& phase : report.phases) {
    phases += fmt::format("{}{} {}", phases.empty() ? "" : ", ", phase.name, Duration(phase.seconds));
  }
  fmt::print("compile_seconds  {:<11.4g} {}\n", report.compile_seconds, phases);
  fmt::print("median_seconds   {:<11.4g} {} over {} runs, the fastest {}\n", report.median(), Duration(report.median()),
             report.run_seconds.size(), Duration(report.run_seconds.front()));
  fmt::print("temp_bytes       {}\n", report.temp_bytes);
  fmt::print("kernels          {}\n", report.kernel_count);
  if (report.profiled_runs > 0) PrintProfile(report);
}

}  // namespace

void Bench(const Request& request) {
  const std::unique_ptr<Client> remote = Connect(request);
  const Report report = remote ? MeasureOn(*remote, request) : Measure(request);
  request.json ? PrintJson(report) : PrintText(report);
}

}  // namespace ingot::cli

#include "report/measurement.h"

#include <fmt/core.h>

#include <set>

#include "report/json.h"

namespace ingot::report {
namespace {

class TraceWriter {
 public:
  void NameTrack(int64 track, const std::string& name) {
    if (!named_.insert(track).second) return;
    events_.push_back({{"ph", "M"}, {"pid", 1}, {"tid", track}, {"name", "thread_name"}, {"args", {{"name", name}}}});
  }

  // In whole nanoseconds, so that rounding cannot make neighbours overlap.
  void Add(int64 track, const std::string& name, double start, double end, Json details = Json::object()) {
    const double first = std::round(start * 1e9);
    events_.push_back({{"ph", "X"},
                       {"pid", 1},
                       {"tid", track},
                       {"name", name},
                       {"ts", first / 1e3},
                       {"dur", (std::round(end * 1e9) - first) / 1e3},
                       {"args", std::move(details)}});
  }

  std::string Finish() { return Dump({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events_)}}) + "\n"; }

 private:
  Json events_ = Json::array({{{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", {{"name", "ingot"}}}}});
  std::set<int64> named_;
};

}  // namespace

std::vector<runtime::KernelReport> Measurement::SlowestFirst() const {
  std::vector<runtime::KernelReport> sorted = kernels;
  std::ranges::stable_sort(sorted, std::greater(), &runtime::KernelReport::seconds);
  return sorted;
}

std::string ToJson(const Measurement& m) {
  Json json = {{"compile_seconds", m.compile_seconds}, {"median_seconds", m.median()},
               {"min_seconds", m.run_seconds.front()}, {"runs", m.run_seconds.size()},
               {"temp_bytes", m.temp_bytes},           {"kernels", m.kernel_count},
               {"compile_phases", Json::object()}};
  for (const runtime::PhaseTime& phase : m.phases) json["compile_phases"][phase.name] = phase.seconds;
  if (m.profiled_runs > 0) json["profile"] = Json::array();
  for (const runtime::KernelReport& kernel : m.SlowestFirst()) {
    json["profile"].push_back({{"name", kernel.name},
                               {"operations", kernel.operations},
                               {"location", kernel.location},
                               {"calls", kernel.calls / m.profiled_runs},
                               {"seconds", m.PerRun(kernel.seconds)},
                               {"flops", kernel.flops},
                               {"bytes", kernel.bytes}});
  }
  return Dump(json) + "\n";
}

std::string ToTrace(const Measurement& m) {
  constexpr int64 kCompilerTrack = 2;  // a track with the process's number would count as its main thread
  constexpr int64 kProgramTrack = 3;
  TraceWriter trace;
  trace.NameTrack(kCompilerTrack, "compiler");
  double compiled = 0;
  for (const runtime::PhaseTime& phase : m.phases) {
    trace.Add(kCompilerTrack, phase.name, compiled, compiled + phase.seconds);
    compiled += phase.seconds;
  }
  const auto time_of = [&](runtime::Clock::time_point time) {
    return compiled + runtime::Seconds(time - m.last_run.start);
  };
  trace.NameTrack(kProgramTrack, "program");
  trace.Add(kProgramTrack,
            m.spans.size() < runtime::Profile::kMaxSpans ? "run" : "run (only its first kernels are shown)", compiled,
            time_of(m.last_run.end));
  for (const runtime::Span& span : m.spans) {
    const runtime::KernelReport& kernel = m.kernels[span.kernel];
    const int64 track = kProgramTrack + 1 + span.worker;
    Json details = Json::object();
    if (span.worker == runtime::Span::kWholeCall) {
      details = {
          {"code", kernel.name}, {"location", kernel.location}, {"flops", kernel.flops}, {"bytes", kernel.bytes}};
    } else {
      trace.NameTrack(track, fmt::format("worker {}", span.worker));
    }
    trace.Add(track, kernel.operations, time_of(span.start), time_of(span.end), std::move(details));
  }
  return trace.Finish();
}

}  // namespace ingot::report

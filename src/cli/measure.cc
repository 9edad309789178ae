#include "cli/measure.h"

#include "cli/host.h"
#include "cli/invocation.h"
#include "cli/remote.h"
#include "client/remote.h"
#include "ir/builder.h"
#include "report/runner.h"

namespace ingot::cli {
namespace {

using report::Measurement;
using runtime::Clock;
using runtime::SecondsSince;

// The first compilation in a process also initializes the back end, which is not the cost of any one program.
void WarmUp(Options options) {
  options.dump_folder.clear();
  ir::Builder b("warm_up");
  const ir::Value x = b.Parameter(ArrayShape(F32, {64}));
  const driver::CompiledGraph compiled(b.Finish(b.Unary(ir::Op::kSin, x)), options);
  compiled.program().Optimize();
}

void AddProfile(const driver::CompiledGraph& profiled, report::Runner runner, double seconds, Measurement& m) {
  runtime::Profile& profile = profiled.program().profile();
  const auto run = [&] {
    profile.TakeSpans();
    m.last_run.start = Clock::now();
    runner.RunOnce();
    m.last_run.end = Clock::now();
    ++m.profiled_runs;
  };
  report::TimeRuns(run, seconds);
  m.spans = profile.TakeSpans();
  m.kernels = profile.kernels();
  m.choices = profiled.program().choices();
}

Measurement MeasureHere(const Request& request, std::string_view text, Progress& progress) {
  Options options = request.options;
  options.profile = false;
  WarmUp(options);

  const auto [graph, arguments, read_seconds] = ReadInvocation(request, text);
  progress.Set("compiling");
  const Clock::time_point start = Clock::now();
  const driver::CompiledGraph compiled(graph, options);
  Measurement m{.compile_seconds = read_seconds + SecondsSince(start),
                .phases = Joined({{"read", read_seconds}}, compiled.program().compile_phases()),
                .temp_bytes = compiled.program().scratch_bytes(),
                .kernel_count = std::ssize(compiled.program().profile().kernels())};
  compiled.program().Optimize();
  CheckingHost host;
  progress.Set(fmt::format("timing runs for at least {} s", request.seconds));
  m.run_seconds = report::Runner(compiled, arguments, &host).Time(request.seconds);
  if (!request.options.profile) return m;

  progress.Set("timing each kernel");
  const driver::CompiledGraph profiled(graph, request.options);
  AddProfile(profiled, {profiled, arguments, &host}, request.seconds, m);
  return m;
}

// Both times include the round trip. Arguments and results stay on the server.
Measurement MeasureOn(Client& server, const Request& request, std::string_view text, Progress& progress) {
  const Invocation invocation = ReadInvocation(request, text);
  const RemoteRun run(server, invocation.graph, invocation.arguments);
  progress.Set("compiling on the server");
  const Clock::time_point start = Clock::now();
  const internal::RemoteCompilation compiled = internal::CompileAfresh(server, run.computation());
  const double seconds = SecondsSince(start);
  progress.Set("timing runs on the server");
  return {.compile_seconds = seconds,
          .phases = {{"server", seconds}},
          .run_seconds = report::TimeRuns([&] { run.LeaveResultThere(); }, request.seconds),
          .temp_bytes = compiled.scratch_bytes,
          .kernel_count = compiled.kernels};
}

}  // namespace

Measurement Measure(const Request& request, std::string_view text, Progress& progress) {
  const std::unique_ptr<Client> remote = Connect(request);
  return remote ? MeasureOn(*remote, request, text, progress) : MeasureHere(request, text, progress);
}

}  // namespace ingot::cli

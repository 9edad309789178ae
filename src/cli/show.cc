// `ingot show` and `ingot report`.
#include "base/error.h"
#include "cli/measure.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "report/diagrams.h"
#include "report/page.h"
#include "runtime/execute.h"
#include "runtime/prepare.h"
#include "runtime/registry.h"

namespace ingot::cli {
namespace {

// Nothing is run, so any custom call will do.
ir::GraphPtr AsRead(const Request& request, std::string_view text) {
  return formats::ReadProgram(text, DisplayName(request.program), request.entry, formats::CustomCalls::kKeep);
}

runtime::PlanPtr PlanOf(const ir::GraphPtr& graph, const Options& options) {
  runtime::PlanPtr plan = runtime::FindBackend(options.backend).Plan(runtime::Prepare(graph), options);
  if (!plan)
    Unsupported("the back end '{}' does not use Ingot's fusion and memory plan, so there is none to draw",
                options.backend);
  return plan;
}

std::string DotOf(const ir::GraphPtr& graph, const Request& request) {
  if (request.stage == "graph") return ToDot(report::DrawOperations(*graph));
  const runtime::PlanPtr plan = PlanOf(graph, request.options);
  const report::KernelList kernels(*plan);
  return ToDot(request.stage == "optimized" ? DrawOperations(*plan->graphs.front().graph, &kernels)
                                            : DrawKernels(*plan, kernels));
}

std::string TextOf(const ir::GraphPtr& graph, const Request& request) {
  const int64 number = std::ranges::find(StageNames(), request.stage) - StageNames().begin();
  if (number == 0) return formats::PrintHlo(*graph);
  return runtime::Show(graph, request.options, static_cast<runtime::Stage>(number - 1));
}

std::string DeviceOf(const Request& request) {
  const Options& options = request.options;
  if (!request.runs) return options.backend;
  const std::vector<std::string> devices = runtime::FindBackend(options.backend).Devices();
  return fmt::format("{}{}{}", options.backend, devices.size() == 1 ? ": " + devices[0] : "",
                     options.threads > 0 ? fmt::format("; run with --threads {}", options.threads) : "");
}

}  // namespace

const std::vector<std::string>& StageNames() {
  static const std::vector<std::string> names = {"graph", "optimized", "memory", "kernels", "llvm", "asm"};
  return names;
}

void Show(const Request& request) {
  const std::string text = ReadProgramText(request);
  const std::string shown = [&] {
    const Progress progress("compiling");
    return request.dot ? DotOf(AsRead(request, text), request) : TextOf(AsRead(request, text), request);
  }();
  fmt::print("{}", shown);
}

void Report(Request request) {
  report::Subject subject{DisplayName(request.program), ReadProgramText(request)};
  Progress progress("planning");
  subject.graph = AsRead(request, subject.text);
  subject.plan = PlanOf(subject.graph, request.options);  // refuses a back end without plans before the long run
  subject.device = DeviceOf(request);
  if (request.runs) {
    request.options.profile = true;
    request.inputs.random = request.inputs.random || request.inputs.words.empty();
    try {
      subject.measurement = Measure(request, subject.text, progress);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}\n(--no-run makes the report without times)", error.what()));
    }
    subject.plan = subject.measurement->plan;
    progress.Set("measuring the machine's limits");
    subject.roofline = report::MeasureRoofline(request.options);
  }
  progress.Set("writing");
  formats::WriteFile(request.output, ToPage(subject));
}

}  // namespace ingot::cli

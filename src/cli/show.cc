// `ingot show`, `ingot estimate` and `ingot report`.
#include "base/error.h"
#include "cli/invocation.h"
#include "cli/measure.h"
#include "driver/compiled_graph.h"
#include "driver/generator.h"
#include "driver/prepare.h"
#include "driver/registry.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "formats/onnx/model.h"
#include "formats/program.h"
#include "report/diagrams.h"
#include "report/json.h"
#include "report/page.h"

namespace ingot::cli {
namespace {

// Nothing is run, so any custom call will do.
formats::DeviceProgram AsRead(const Request& request, std::string_view text) {
  return formats::ReadWithSignature(text, DisplayName(request.program), request.entry, formats::CustomCalls::kKeep,
                                    request.axes);
}

driver::ChoicesPtr ChoicesFor(const ir::GraphPtr& graph, const Options& options) {
  return driver::Generator::Of(options).Choose(driver::Prepare(graph), options);
}

std::string DotOf(const ir::GraphPtr& graph, const Request& request) {
  if (request.stage == "graph") return ToDot(report::DrawOperations(*graph));
  const driver::ChoicesPtr choices = ChoicesFor(graph, request.options);
  const plan::ProgramPlan& plan = choices->plan;
  const report::KernelList kernels(plan);
  return ToDot(request.stage == "optimized" ? DrawOperations(*plan.graphs.front().graph, &kernels)
                                            : DrawKernels(plan, kernels));
}

std::string TextOf(const ir::GraphPtr& graph, const Request& request) {
  return driver::Show(graph, request.options, std::ranges::find(driver::kListings, request.stage, [](const auto& each) {
                                                return std::string(each.name);
                                              })->listing);
}

std::string DeviceOf(const Request& request) {
  const Options& options = request.options;
  if (!request.runs) return options.backend;
  const std::vector<std::string> devices = driver::FindBackend(options.backend).Devices();
  return fmt::format("{}{}{}", options.backend, devices.size() == 1 ? ": " + devices[0] : "",
                     options.threads > 0 ? fmt::format("; run with --threads {}", options.threads) : "");
}

}  // namespace

const std::vector<std::string>& StageNames() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all = {"graph"};
    for (const driver::ListingName& each : driver::kListings) all.emplace_back(each.name);
    return all;
  }();
  return names;
}

void Show(const Request& request) {
  const std::string text = ReadProgramText(request);
  const std::string shown = [&] {
    const Progress progress("compiling");
    const formats::DeviceProgram read = AsRead(request, text);
    if (request.dot) return DotOf(read.graph, request);
    return request.stage == "graph" ? formats::PrintHlo(*read.graph, read.donations) : TextOf(read.graph, request);
  }();
  fmt::print("{}", shown);
}

void Estimate(const Request& request) {
  const driver::ChoicesPtr choices = ChoicesFor(AsRead(request, ReadProgramText(request)).graph, request.options);
  const driver::Needs needs = driver::Generator::Of(request.options).NeedsOf(*choices);
  const double seconds = choices->schedule.seconds;
  if (request.json) {
    const report::Json figures = {
        {"seconds", seconds}, {"temp_bytes", needs.scratch_bytes}, {"launches", needs.launches}};
    return fmt::print("{}\n", figures.dump(2));
  }
  fmt::print("seconds     {:<11.4g} {}, predicted\n", seconds, schedule::Duration(seconds));
  fmt::print("temp_bytes  {}\nlaunches    {}\n", needs.scratch_bytes, needs.launches);
}

void Report(Request request) {
  report::Subject subject{DisplayName(request.program), ReadProgramText(request)};
  Progress progress("planning");
  request.inputs.random = request.inputs.random || request.inputs.words.empty();
  const bool follows_inputs = formats::onnx::IsModel(subject.text) && (request.runs || !request.inputs.words.empty());
  subject.graph = follows_inputs ? ReadInvocation(request, subject.text).graph : AsRead(request, subject.text).graph;
  subject.choices = ChoicesFor(subject.graph, request.options);  // refuses a back end without plans before the long run
  subject.device = DeviceOf(request);
  if (request.runs) {
    request.options.profile = true;
    try {
      subject.measurement = Measure(request, subject.text, progress);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}\n(--no-run makes the report without times)", error.what()));
    }
    subject.choices = subject.measurement->choices;
    progress.Set("measuring the machine's limits");
    subject.roofline = report::MeasureRoofline(request.options);
  }
  progress.Set("writing");
  formats::WriteFile(request.output, ToPage(subject));
}

}  // namespace ingot::cli

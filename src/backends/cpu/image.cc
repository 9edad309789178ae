#include "backends/cpu/image.h"

#include <cstring>
#include <limits>
#include <utility>

#include "backends/cpu/module.h"
#include "base/machine.h"
#include "ir/rewrite.h"
#include "runtime/phases.h"
#include "runtime/record.h"

namespace ingot::cpu {
namespace {

int64 PlannedBytes(const plan::ProgramPlan& plan) {
  int64 total = plan.arena_bytes;
  for (const plan::Buffer& buffer : plan.buffers) {
    if (buffer.space != plan::Space::kArena && __builtin_add_overflow(total, buffer.bytes, &total))
      return std::numeric_limits<int64>::max();
  }
  return total;
}

std::vector<ir::HostCallSite> SitesOf(const ir::Graph& graph) {
  std::vector<ir::HostCallSite> sites;
  ir::AnyNode(graph, [&](const ir::Node& node) {
    if (node.op == ir::Op::kHostCall) sites.push_back(node.Get<ir::HostCallSpec>().site);
    return false;
  });
  return sites;
}

}  // namespace

codegen::Machine MachineOf(const Options& options) {
  codegen::Machine machine = codegen::DescribeMachine(options.cpu, options.target);
  machine.target.hardware.cores = DefaultThreadCount();
  const target::Hardware hardware = driver::DescribedHardware(machine.target.hardware, options);
  if (hardware.is_gpu()) Fail("the machine '{}' is a GPU, which needs the back end cuda", options.machine);
  const bool is_elsewhere = !hardware.triple.empty() && !codegen::IsHostArchitecture(hardware.triple);
  // This processor keeps the features that it really has, and --cpu and --target outrank a description.
  if (options.cpu.empty() && (is_elsewhere || hardware.cpu != machine.target.hardware.cpu))
    machine = codegen::DescribeMachine(hardware.cpu,
                                       options.target.empty() && is_elsewhere ? hardware.triple : options.target);
  machine.target.hardware = hardware;
  machine.target.fast_math = options.fast_math;
  return machine;
}

// The target's own code, where it can run, gives math functions the bits that they would have had.
Options OptionsForWeights(Options options) {
  options.profile = false;
  return MachineOf(options).runs_here ? options : Options{.fast_math = options.fast_math, .tier = options.tier};
}

Image BuildImage(const driver::ChoicesPtr& choices, const Options& options, runtime::PhaseTimer& timer) {
  const codegen::Machine machine = MachineOf(options);
  if (!machine.runs_here) {
    Fail("code for '{}' cannot run here: this processor lacks some of its instructions",
         options.cpu.empty() ? options.machine : options.cpu);
  }
  const plan::ProgramPlan& plan = choices->plan;
  Image image;
  image.planned_bytes = PlannedBytes(plan);
  CheckFitsInMemory(image.planned_bytes, "the program's memory plan");
  timer.Begin("kernels");
  ProgramModule module = BuildModule(*choices, options.profile);
  image.constants.reserve(module.tables_end());
  for (const std::string_view piece : ConstantsOf(plan, {&module, 1})) image.constants += piece;
  image.scratch_bytes = module.scratch_bytes;
  const int threads = driver::ThreadsFor(machine.target, options);
  image.threads = module.threads > 1 ? threads : 1;
  image.host_calls = std::move(module.host_calls);
  image.reports = std::move(module.reports);
  image.sources = SourcesOf(module, machine, options.tier);
  image.seconds = choices->schedule.seconds;
  for (const Literal* constant : plan.linked) image.linked.push_back(constant->bytes().data());
  image.argument_count = plan.argument_count - std::ssize(plan.linked);
  image.owners = {plan.linked.empty() ? nullptr : choices->graph, choices->shared};
  if (options.profile) image.choices = choices;
  return image;
}

std::string Save(const Image& image, const ir::Graph& graph) {
  runtime::RecordWriter writer;
  for (const int64 number : {image.scratch_bytes, image.planned_bytes, int64{image.threads}}) writer.Add(number);
  writer.Add(image.constants);
  writer.Add(std::bit_cast<int64>(image.seconds));
  writer.Add(std::ssize(image.sources));
  for (const Source& source : image.sources) Write(writer, source);
  const std::vector<ir::HostCallSite> sites = SitesOf(graph);
  writer.Add(std::ssize(image.host_calls));
  for (const ir::HostCallSite& site : image.host_calls) {
    const auto found = std::ranges::find(sites, site);
    Require(found != sites.end(), "a pass changed a host call's site");
    writer.Add(found - sites.begin());
  }
  writer.Add(std::ssize(image.reports));
  for (const runtime::KernelReport& report : image.reports) {
    for (const std::string* text : {&report.name, &report.operations, &report.location}) writer.Add(*text);
    for (const int64 number : {report.flops, report.bytes}) writer.Add(number);
  }
  return writer.Take();
}

Image Restore(std::string_view saved, const ir::Graph& graph) {
  runtime::RecordReader reader(saved);
  const auto text = [&] { return std::string(reader.Text()); };
  Image image;
  image.scratch_bytes = reader.Number();
  image.planned_bytes = reader.Number();
  image.threads = static_cast<int>(reader.Number());
  image.constants = text();
  image.seconds = std::bit_cast<double>(reader.Number());
  for (int64 left = reader.Number(); left > 0; --left) image.sources.push_back(ReadSource(reader));
  const std::vector<ir::HostCallSite> sites = SitesOf(graph);
  for (int64 left = reader.Number(); left > 0; --left) image.host_calls.push_back(sites.at(reader.Number()));
  for (int64 left = reader.Number(); left > 0; --left)
    image.reports.push_back({text(), text(), text(), reader.Number(), reader.Number()});
  CheckFitsInMemory(image.planned_bytes, "the program's memory plan");
  return image;
}

}  // namespace ingot::cpu

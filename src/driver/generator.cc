#include "driver/generator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "base/error.h"
#include "driver/registry.h"
#include "driver/weights/passes.h"
#include "formats/encodings.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "ir/rewrite.h"
#include "passes/pipeline.h"
#include "target/machines.h"

namespace ingot::driver {

std::vector<ChoicesPtr> ChooseTogether(Graphs graphs, const target::Target& target, int threads,
                                       runtime::PhaseTimer& timer, Precomputation* precomputation) {
  // Passes and fusion decide the order of sums, so they see only the instruction set.
  const target::Target reference = target::ReferenceOf(target);

  timer.Begin("passes");
  if (precomputation != nullptr) graphs = ShieldConstants(std::move(graphs), *precomputation);
  for (ir::GraphPtr& graph : graphs) graph = passes::Optimize(std::move(graph), reference);

  Weights shared;
  if (precomputation != nullptr) {
    timer.Begin("weights");
    graphs = FoldConstants(std::move(graphs), *precomputation);
    graphs = PrepackConstants(std::move(graphs), target, *precomputation);
    shared = precomputation->Finish(graphs);
  }

  std::vector<ChoicesPtr> all;
  for (ir::GraphPtr& graph : graphs) {
    const auto choices =
        std::make_shared<Choices>(Choices{.target = target, .graph = std::move(graph), .shared = shared});
    timer.Begin("plan");
    choices->plan = plan::PlanProgram(choices->graph, reference, all.empty() ? nullptr : &all.back()->plan,
                                      precomputation != nullptr && precomputation->shares());

    timer.Begin("schedules");
    choices->schedule = schedule::ChooseSchedule(choices->plan, target, threads);
    all.push_back(choices);
  }
  return all;
}

ChoicesPtr Choose(ir::GraphPtr graph, const target::Target& target, int threads, runtime::PhaseTimer& timer) {
  return ChooseTogether({std::move(graph)}, target, threads, timer, nullptr)[0];
}

bool HasWeights(const ir::Graph& graph) {
  constexpr int64 kLeastBytes = 1 << 20;
  int64 bytes = 0;
  return ir::AnyNode(graph, [&](const ir::Node& node) {
    return node.op == ir::Op::kConstant && (bytes += ByteSize(node.shape)) > kLeastBytes;
  });
}

const Generator& Generator::Of(const Options& options) {
  const auto* generator = dynamic_cast<const Generator*>(&FindBackend(options.backend));
  if (generator == nullptr)
    Unsupported("the back end '{}' does not use Ingot's fusion, memory plan and schedules", options.backend);
  return *generator;
}

std::unique_ptr<Program> Generator::Compile(const ir::GraphPtr& graph, const Options& options) const {
  runtime::PhaseTimer timer;
  return Load(Choose(graph, options, timer), options, timer);
}

ChoicesPtr Generator::Choose(const ir::GraphPtr& graph, const Options& options) const {
  runtime::PhaseTimer timer;
  return Choose(graph, options, timer);
}

ChoicesPtr Generator::Choose(const ir::GraphPtr& graph, const Options& options, runtime::PhaseTimer& timer) const {
  const target::Target target = TargetFor(options);
  const std::optional<Options> own =
      graph->name() != kPrecomputation && HasWeights(*graph) ? OptionsForWeights(options) : std::nullopt;
  if (!own) return driver::Choose(graph, target, ThreadsFor(target, options), timer);
  Precomputation precomputation(*this, *own, true);
  return ChooseTogether({graph}, target, ThreadsFor(target, options), timer, &precomputation)[0];
}

std::string Generator::Show(const ir::GraphPtr& graph, const Options& options, Listing listing) const {
  const ChoicesPtr choices = Choose(graph, options);
  switch (listing) {
    case Listing::kOptimized: return formats::PrintHlo(*choices->graph);
    case Listing::kMemory: return ToString(choices->plan);
    case Listing::kSchedule: return ToString(choices->schedule, choices->plan);
    default: return CodeText(*choices, options, listing);
  }
}

target::Hardware DescribedHardware(target::Hardware hardware, const Options& options) {
  constexpr int64 kMaxBytes = 1 << 20;
  const std::string& name = options.machine;
  if (name.empty()) return hardware;
  if (const std::optional<target::Hardware> known = target::FindMachine(name)) return *known;
  if (std::error_code ignored; !std::filesystem::exists(name, ignored))
    Fail("the machine '{}' is neither a file nor one of {}", name, fmt::join(target::MachineNames(), ", "));
  const std::string bytes = formats::ReadFile(name, kMaxBytes, "the limit of 1 MiB for a machine's description");
  std::string storage;
  return target::WithOverrides(std::move(hardware), formats::AsUtf8(bytes, name, storage), name);
}

int ThreadsFor(const target::Target& target, const Options& options) {
  return options.threads > 0 ? options.threads : static_cast<int>(target.hardware.cores);
}

}  // namespace ingot::driver

#include "driver/compiled_graph.h"

#include <unistd.h>

#include <deque>

#include "base/error.h"
#include "base/machine.h"
#include "driver/cache.h"
#include "driver/prepare.h"
#include "driver/registry.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "ir/builder.h"
#include "runtime/allocation.h"
#include "runtime/host.h"

namespace ingot::driver {
namespace {

// Stage by stage, so that those before a failure are there to look at.
void Dump(const ir::GraphPtr& graph, const Options& options) {
  static std::atomic<int> count = 0;
  std::string name = graph->name().substr(0, 64);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  const std::string stem = fmt::format("{}/{}-{}-{}.", options.dump_folder, getpid(), count++, name);
  formats::WriteFile(stem + "graph.hlo", formats::PrintHlo(*graph));
  ir::Verify(*graph);
  for (const ListingName& each : kListings) {
    try {
      formats::WriteFile(stem + each.suffix, Show(graph, options, each.listing));
    } catch (const Error& refusal) {
      if (refusal.code() != StatusCode::kUnimplemented) throw;  // a back end need not have every stage
    }
  }
}

}  // namespace

std::string Show(const ir::GraphPtr& graph, const Options& options, Listing listing) {
  return FindBackend(options.backend).Show(Prepare(graph), options, listing);
}

CompiledGraph::CompiledGraph(ir::GraphPtr graph, const Options& options)
    : graph_(std::move(graph)), parameter_shapes_(ParameterShapes(*graph_)), uses_rng_(UsesRng(*graph_)) {
  const Backend& backend = FindBackend(options.backend);
  if (!options.dump_folder.empty()) Dump(graph_, options);
  memory_ = &backend.memory();
  program_ = CompileCached(backend, Prepare(graph_), options);
}

CompiledGraph::CompiledGraph(ir::GraphPtr graph, const Options& options, std::string_view saved)
    : graph_(std::move(graph)), parameter_shapes_(ParameterShapes(*graph_)), uses_rng_(UsesRng(*graph_)) {
  const Backend& backend = FindBackend(options.backend);
  memory_ = &backend.memory();
  program_ = backend.Restore(Prepare(graph_), options, saved);
}

Literal CompiledGraph::Run(const std::vector<Literal>& arguments, ir::Host* host, RngState* rng) const {
  std::vector<Shape> shapes;
  shapes.reserve(arguments.size());
  for (const Literal& argument : arguments) shapes.push_back(argument.shape());
  CheckArguments(*graph_, shapes);
  CheckFitsInMemory(
      std::min(ByteSize(result_shape()), int64{1} << 62) + (memory_->is_host() ? program_->scratch_bytes() : 0),
      "running the program");

  std::deque<Literal> rearranged;
  std::vector<const void*> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::vector<const Literal*> given = Leaves(arguments[i]);
    const std::vector<Shape> expected = Leaves(parameter_shapes_[i]);
    for (size_t leaf = 0; leaf < given.size(); ++leaf) {
      const bool fits = given[leaf]->shape() == expected[leaf];
      inputs.push_back(
          (fits ? *given[leaf] : rearranged.emplace_back(StoredAs(*given[leaf], expected[leaf]))).bytes().data());
    }
  }
  std::vector<Literal> results;
  std::vector<void*> outputs;
  for (const Shape& shape : Leaves(result_shape())) outputs.push_back(results.emplace_back(shape).bytes().data());
  const RngState before = rng != nullptr ? *rng : RngState{};
  RngState after = before;
  inputs.push_back(before.data());
  outputs.push_back(after.data());

  runtime::DefaultHost default_host;
  RunOnHostArrays(inputs.data(), outputs.data(), host != nullptr ? host : &default_host);
  if (rng != nullptr) *rng = after;
  return FromLeaves(result_shape(), std::move(results));
}

void CompiledGraph::RunOnHostArrays(const void* const* arguments, void* const* results, ir::Host* host) const {
  const runtime::Allocation scratch(program_->scratch_bytes(), "the program's scratch", *memory_);
  if (memory_->is_host()) return program_->Run(arguments, results, scratch.data(), host);

  const auto allocate = [&](const Shape& shape, std::string_view what) {
    std::vector<runtime::Allocation> buffers;
    for (const Shape& array : Leaves(shape)) buffers.emplace_back(ByteSize(array), what, *memory_);
    if (uses_rng_) buffers.emplace_back(sizeof(RngState), "the random state", *memory_);
    return buffers;
  };
  const std::vector<runtime::Allocation> inputs = allocate(ShapeUtil::MakeTupleShape(parameter_shapes_), "an argument");
  const std::vector<runtime::Allocation> outputs = allocate(result_shape(), "a result");
  std::vector<void*> handles;
  handles.reserve(inputs.size() + outputs.size());
  for (const runtime::Allocation& input : inputs) {
    input.Write(*arguments++);
    handles.push_back(input.data());
  }
  for (const runtime::Allocation& output : outputs) handles.push_back(output.data());
  program_->Run(handles.data(), handles.data() + inputs.size(), scratch.data(), host);
  for (const runtime::Allocation& output : outputs) output.Read(*results++);
}

std::vector<runtime::Allocation> CompiledGraph::RunOnDevice(std::vector<const void*> arguments, uint64 seed,
                                                            ir::Host* host, decltype(&Program::Run) run) const {
  if (memory_->is_host()) {
    CheckFitsInMemory(ByteSize(result_shape()), "the result");
    CheckFitsInMemory(ByteSize(result_shape()) + program_->scratch_bytes(), "running the computation");
  }
  std::vector<runtime::Allocation> results;
  std::vector<void*> outputs;
  for (const Shape& array : Leaves(result_shape()))
    outputs.push_back(results.emplace_back(ByteSize(array), "a result", *memory_).data());
  std::vector<runtime::Allocation> states;
  if (uses_rng_) {
    arguments.push_back(states.emplace_back(sizeof(RngState), "the random state", *memory_).data());
    states[0].Write(RngState{seed, 0}.data());
    outputs.push_back(states.emplace_back(sizeof(RngState), "the random state", *memory_).data());
  }
  const runtime::Allocation scratch(program_->scratch_bytes(), "the program's scratch", *memory_);
  std::invoke(run, *program_, arguments.data(), outputs.data(), scratch.data(), host);
  return results;
}

}  // namespace ingot::driver

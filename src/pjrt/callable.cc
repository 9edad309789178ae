#include "pjrt/callable.h"

#include <deque>
#include <utility>

#include "base/error.h"
#include "pjrt/interrupts.h"

namespace ingot::pjrt {
namespace {

void RunProgram(const LoadedProgram& program, std::vector<const void*> inputs, const std::vector<void*>& outputs,
                bool are_on_device, const ir::OpenMp* openmp) {
  const driver::CompiledGraph& code = program.code();
  std::deque<runtime::Allocation> arguments;
  std::deque<runtime::Allocation> results;
  std::vector<void*> written = outputs;
  if (!code.memory().is_host() && !are_on_device) {
    for (const Shape& array : Leaves(ShapeUtil::MakeTupleShape(code.parameter_shapes()))) {
      const void*& input = inputs[arguments.size()];
      arguments.emplace_back(ByteSize(array), "an argument", code.memory()).Write(input);
      input = arguments.back().data();
    }
    for (const Shape& array : Leaves(code.result_shape())) {
      void*& output = written[results.size()];
      output = results.emplace_back(ByteSize(array), "a result", code.memory()).data();
    }
  }
  std::atomic<int32> cancel = 0;
  std::optional<Interruptible> interruptible;
  if (program.has_loops()) {
    interruptible.emplace([&] { cancel = 1; });
    interruptible->Start(/*is_awaited=*/true);
  }
  program.Run(std::move(inputs), std::move(written),
              {.cancel = &cancel, .seed = program.SeedForRun(), .openmp = openmp});
  for (size_t i = 0; i < results.size(); ++i) results[i].Read(outputs[i]);
}

}  // namespace

Family::Family(const ir::GraphPtr& bound, const ir::GraphPtr& probe, const Options& options) : graph(bound, probe) {
  if (options.backend != "cpu") Unsupported("only the cpu back end passes over padding");
  program = std::make_unique<LoadedProgram>(graph.graph(), options);
}

Callable::Callable(const ir::GraphPtr& graph, const Options& options)
    : parameters_(ir::ShapesOf(graph->parameters())), result_(graph->root()->shape) {
  Compile(graph, options);
}

Callable::Callable(std::shared_ptr<const Family> family, passes::BoundedGraph::Binding binding)
    : parameters_(binding.parameters),
      result_(binding.result),
      family_(std::move(family)),
      binding_(std::move(binding)) {}

void Callable::Compile(const ir::GraphPtr& graph, const Options& options) {
  program_ = std::make_unique<LoadedProgram>(WithRowMajorParameters(graph), options);
  own_.store(program_.get(), std::memory_order_release);
}

void Callable::Specialize(ir::GraphPtr graph) {
  if (family_ == nullptr || is_specialized_.exchange(true)) return;
  graph_ = std::move(graph);
  Schedule(Clock::now());
}

bool Callable::Step() {
  Options options = family_->program->options();
  if (options.tier == Tier::kAdaptive) options.tier = Tier::kOptimized;
  Compile(std::exchange(graph_, nullptr), options);
  return false;
}

void Callable::Run(std::vector<const void*> inputs, const std::vector<void*>& outputs, bool are_on_device,
                   const ir::OpenMp* openmp) const {
  const LoadedProgram* program = own();
  program != nullptr ? RunProgram(*program, std::move(inputs), outputs, are_on_device, openmp)
                     : RunPadded(std::move(inputs), outputs, openmp);
}

void Callable::RunPadded(std::vector<const void*> inputs, const std::vector<void*>& outputs,
                         const ir::OpenMp* openmp) const {
  const std::vector<passes::Padding>& arguments = family_->graph.arguments();
  const std::vector<passes::Padding>& results = family_->graph.results();
  std::deque<runtime::Allocation> padded;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_padded()) continue;
    arguments[i].Pad(binding_.extents, inputs[i], padded.emplace_back(arguments[i].bytes(), "an argument").data());
    inputs[i] = padded.back().data();
  }
  for (const Literal& hidden : binding_.hidden) inputs.push_back(hidden.bytes().data());
  std::vector<void*> written = outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_padded()) written[i] = padded.emplace_back(results[i].bytes(), "a result").data();
  }
  RunProgram(*family_->program, std::move(inputs), written, false, openmp);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_padded()) results[i].Unpad(binding_.extents, written[i], outputs[i]);
  }
}

}  // namespace ingot::pjrt

#include "pjrt/callable.h"

#include <deque>

#include "base/error.h"
#include "pjrt/interrupts.h"

namespace ingot::pjrt {
namespace {

// Code for one size gains little, so it must have been run for several times what compiling takes.
constexpr int64 kRunsBeforeCompiling = 4;
constexpr int64 kCompileTimesBeforeCompiling = 8;

void RunProgram(const LoadedProgram& program, std::vector<const void*> inputs, const std::vector<void*>& outputs,
                bool are_on_device, const ir::OpenMp* openmp) {
  const driver::CompiledGraph& code = program.code();
  std::deque<runtime::Buffer> arguments;
  std::deque<runtime::Buffer> results;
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
  const auto start = BackgroundJob::Clock::now();
  program = std::make_unique<LoadedProgram>(graph.graph(), options);
  compile_time = BackgroundJob::Clock::now() - start;
}

Callable::Callable(ir::GraphPtr graph, const Options& options) : graph_(std::move(graph)) { Compile(options); }

Callable::Callable(ir::GraphPtr graph, std::shared_ptr<const Family> family, passes::BoundedGraph::Binding binding)
    : graph_(std::move(graph)), family_(std::move(family)), binding_(std::move(binding)) {}

void Callable::Compile(const Options& options) {
  program_ = std::make_unique<LoadedProgram>(WithRowMajorParameters(graph_), options);
  own_.store(program_.get(), std::memory_order_release);
}

bool Callable::Step() {
  Options options = family_->program->options();
  if (options.tier == Tier::kAdaptive) options.tier = Tier::kOptimized;
  if (!has_tried_.exchange(true)) Compile(options);
  return false;
}

void Callable::Run(std::vector<const void*> inputs, const std::vector<void*>& outputs, bool are_on_device,
                   const ir::OpenMp* openmp) {
  if (const LoadedProgram* program = own())
    return RunProgram(*program, std::move(inputs), outputs, are_on_device, openmp);
  const Clock::time_point start = Clock::now();
  RunPadded(std::move(inputs), outputs, openmp);
  const Clock::time_point now = Clock::now();
  const bool is_hot = (spent_ += (now - start).count()) >= kCompileTimesBeforeCompiling * family_->compile_time.count();
  if (++runs_ >= kRunsBeforeCompiling && is_hot && !has_tried_) static_cast<void>(Guard([&] { Schedule(now); }));
}

void Callable::RunPadded(std::vector<const void*> inputs, const std::vector<void*>& outputs,
                         const ir::OpenMp* openmp) const {
  const std::vector<passes::Padding>& arguments = family_->graph.arguments();
  const std::vector<passes::Padding>& results = family_->graph.results();
  std::deque<runtime::Buffer> padded;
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

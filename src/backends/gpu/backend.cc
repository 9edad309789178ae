#include "backends/gpu/backend.h"

#include "backends/gpu/program.h"
#include "base/error.h"
#include "formats/hlo_printer.h"
#include "passes/pipeline.h"
#include "runtime/phases.h"

namespace ingot::gpu {

namespace {

std::unique_ptr<runtime::Program> CompileFor(const Device& gpu, const ir::GraphPtr& graph, const Options& options,
                                             bool uses_library) {
  Module module{gpu.target()};
  module.target.fast_math = options.fast_math;
  runtime::PhaseTimer timer;
  timer.Begin("passes");
  module.graph = passes::Optimize(graph, module.target, [&](const ir::GraphPtr& simplified) {
    return uses_library ? ExtractMatrixProducts(simplified, module.products) : simplified;
  });
  timer.Begin("plan");
  const auto plan = std::make_shared<plan::ProgramPlan>(plan::PlanProgram(module.graph, module.target));
  timer.Begin("schedules");
  BuildModule(*plan, options.profile, module);
  if (options.profile) module.plan = plan;
  return LoadProgram(gpu, std::move(module), timer);
}

}  // namespace

std::unique_ptr<runtime::Program> Backend::Compile(const ir::GraphPtr& graph, const Options& options) const {
  try {
    if (device().has_matrix_library()) return CompileFor(device(), graph, options, true);
  } catch (const Error& refusal) {
    if (refusal.code() != StatusCode::kUnimplemented) throw;  // the library may lack an algorithm for some product
  }
  return CompileFor(device(), graph, options, false);
}

runtime::PlanPtr Backend::Plan(const ir::GraphPtr& graph, const Options& options) const {
  kernel::Target target = TypicalTarget();
  target.fast_math = options.fast_math;
  return std::make_shared<plan::ProgramPlan>(plan::PlanProgram(passes::Optimize(graph, target), target));
}

std::string Backend::Show(const ir::GraphPtr& graph, const Options& options, runtime::Stage stage) const {
  Module module{TypicalTarget()};
  module.target.fast_math = options.fast_math;
  module.graph = passes::Optimize(graph, module.target);
  if (stage == runtime::Stage::kOptimized) return formats::PrintHlo(*module.graph);
  const plan::ProgramPlan plan = plan::PlanProgram(module.graph, module.target);
  if (stage == runtime::Stage::kMemory) return ToString(plan);
  BuildModule(plan, false, module);
  return stage == runtime::Stage::kKernels ? ToString(module.code) : Source(module, stage);
}

}  // namespace ingot::gpu

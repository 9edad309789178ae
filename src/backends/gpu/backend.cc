#include "backends/gpu/backend.h"

#include "backends/gpu/program.h"
#include "formats/hlo_printer.h"
#include "passes/pipeline.h"
#include "runtime/phases.h"

namespace ingot::gpu {

std::unique_ptr<runtime::Program> Backend::Compile(const ir::GraphPtr& graph, const Options& options) const {
  const Device& gpu = device();
  Module module{gpu.target()};
  module.target.fast_math = options.fast_math;
  runtime::PhaseTimer timer;
  module.graph = passes::Optimize(graph, module.target, [&](const ir::GraphPtr& simplified) {
    return gpu.has_matrix_library() ? ExtractMatrixProducts(simplified, module.products) : simplified;
  });
  timer.Finish("passes");
  const plan::ProgramPlan plan = plan::PlanProgram(module.graph, module.target);
  timer.Finish("plan");
  BuildModule(plan, options.profile, module);
  timer.Finish("schedules");
  return LoadProgram(gpu, std::move(module), timer.phases());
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

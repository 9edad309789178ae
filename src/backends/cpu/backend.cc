#include "backends/cpu/backend.h"

#include <utility>

#include "backends/cpu/abi.h"
#include "backends/cpu/image.h"
#include "backends/cpu/module.h"
#include "base/error.h"
#include "base/machine.h"
#include "codegen/compile.h"
#include "codegen/jit.h"
#include "formats/hlo_printer.h"
#include "passes/pipeline.h"
#include "runtime/buffer.h"
#include "runtime/phases.h"
#include "runtime/thread_pool.h"

namespace ingot::cpu {
namespace {

using runtime::Clock;
using runtime::SecondsSince;

class CpuProgram : public runtime::Program {
 public:
  explicit CpuProgram(Image image) : Program(std::move(image.reports)), image_(std::move(image)) {
    CheckFitsInMemory(image_.scratch_bytes, "the program's scratch memory");
    const Clock::time_point start = Clock::now();
    code_ = std::make_unique<codegen::LoadedCode>(std::exchange(image_.objects, {}), kEntryName);
    const std::string constants = std::move(image_.constants);
    constants_ = runtime::Buffer(std::ssize(constants), "the program's constants");
    std::ranges::copy(std::as_bytes(std::span(constants)), constants_.data());
    for (const ir::HostCallSite& site : image_.host_calls) {
      operand_counts_.push_back(std::ssize(Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes))));
    }
    image_.phases.push_back({"link", SecondsSince(start)});
  }

  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    static const int32 never = 0;
    const void* flag = host != nullptr ? host->cancel_flag() : nullptr;
    Execution execution{
        {constants_.data(), flag != nullptr ? flag : &never, image_.plan ? RunTimedTasks : RunTasks, CallHost, Tick},
        this,
        host};
    if (image_.threads > 1) execution.pool = &runtime::ThreadPool::Shared(image_.threads);
    if (reinterpret_cast<EntryPoint>(code_->entry())(arguments, results, scratch, &execution) == 0) return;
    if (execution.error) std::rethrow_exception(execution.error);
    throw Error(StatusCode::kCancelled, "the execution was cancelled");
  }

  int64 scratch_bytes() const override { return image_.scratch_bytes; }
  std::vector<runtime::PhaseTime> compile_phases() const override { return image_.phases; }
  runtime::PlanPtr plan() const override { return image_.plan; }

 private:
  struct Execution : Context {
    const CpuProgram* program;
    ir::Host* host;
    runtime::ThreadPool* pool = nullptr;
    std::exception_ptr error = nullptr;
    Clock::time_point kernel_start = {};
    std::vector<runtime::Span> parts = {};  // of the kernel that is being timed, by worker
  };

  static int32 RunTasks(Context* context, runtime::ThreadPool::Task task, void* frame) {
    static_cast<Execution*>(context)->pool->Run(task, frame);
    return 0;
  }

  static int32 RunTimedTasks(Context* context, runtime::ThreadPool::Task task, void* frame) {
    auto& execution = *static_cast<Execution*>(context);
    execution.parts.resize(execution.program->image_.threads);
    auto timed = [&](int64 worker) {
      const Clock::time_point start = Clock::now();
      const int32 status = task(frame, worker);
      execution.parts[worker] = {0, worker, start, Clock::now()};
      return status;
    };
    return RunTasks(
        context, [](void* self, int64 worker) { return (*static_cast<decltype(timed)*>(self))(worker); }, &timed);
  }

  // An exception cannot pass through generated code, so it is carried around it.
  static int32 CallHost(Context* context, int64 number, void* const* arrays) {
    auto& execution = *static_cast<Execution*>(context);
    try {
      const ir::HostCallSite& site = execution.program->image_.host_calls[number];
      if (execution.host == nullptr) Fail("the program calls '{}', but there is no host to serve it", site.name);
      execution.host->Call(site, arrays, arrays + execution.program->operand_counts_[number]);
      return 0;
    } catch (...) {
      execution.error = std::current_exception();
      return -1;
    }
  }

  static int32 Tick(Context* context, int64 kernel) {
    auto& execution = *static_cast<Execution*>(context);
    if (kernel < 0) {
      execution.kernel_start = Clock::now();
      return 0;
    }
    runtime::Profile& profile = execution.program->profile();
    profile.Record({kernel, runtime::Span::kWholeCall, execution.kernel_start, Clock::now()});
    for (const runtime::Span& part : execution.parts) profile.Record({kernel, part.worker, part.start, part.end});
    execution.parts.clear();
    return 0;
  }

  Image image_;
  Dims operand_counts_;  // by host call
  runtime::Buffer constants_;
  std::unique_ptr<codegen::LoadedCode> code_;
};

class CpuBackend : public runtime::Backend {
 public:
  std::vector<std::string> Devices() const override {
    const codegen::Machine machine = codegen::DescribeMachine("");
    return {fmt::format("{}, {} threads, {}-bit vectors", machine.cpu, DefaultThreadCount(),
                        8 * machine.target.vector_bytes)};
  }

  std::unique_ptr<runtime::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    return std::make_unique<CpuProgram>(CompileImage(graph, options));
  }

  std::string CacheKey(const Options& options) const override {
    const codegen::Machine machine = MachineOf(options);
    if (!machine.runs_here || options.profile) return "";
    return fmt::format("{} {} {} {} {} {} {}", machine.triple, machine.cpu, machine.features, machine.target.l1_bytes,
                       machine.target.l2_bytes, ThreadsOf(options), options.fast_math);
  }

  std::unique_ptr<runtime::Program> CompileAndSave(const ir::GraphPtr& graph, const Options& options,
                                                   std::string& saved) const override {
    Image image = CompileImage(graph, options);
    saved = Save(image, *graph);
    return std::make_unique<CpuProgram>(std::move(image));
  }

  std::unique_ptr<runtime::Program> Restore(const ir::GraphPtr& graph, const Options& /*options*/,
                                            std::string_view saved) const override {
    return std::make_unique<CpuProgram>(cpu::Restore(saved, *graph));
  }

  runtime::PlanPtr Plan(const ir::GraphPtr& graph, const Options& options) const override {
    const kernel::Target target = MachineOf(options).target;
    return std::make_shared<plan::ProgramPlan>(plan::PlanProgram(passes::Optimize(graph, target), target));
  }

  std::string Show(const ir::GraphPtr& graph, const Options& options, runtime::Stage stage) const override {
    const codegen::Machine machine = MachineOf(options);
    const ir::GraphPtr optimized = passes::Optimize(graph, machine.target);
    if (stage == runtime::Stage::kOptimized) return formats::PrintHlo(*optimized);
    const plan::ProgramPlan plan = plan::PlanProgram(optimized, machine.target);
    if (stage == runtime::Stage::kMemory) return ToString(plan);
    const kernel::Module code = BuildModule(plan, machine.target, ThreadsOf(options), options.profile).code;
    if (stage == runtime::Stage::kLlvm) return LlvmText(code, machine);
    if (stage == runtime::Stage::kAssembly) return AssemblyText(code, machine);
    return ToString(code);
  }
};

}  // namespace

const runtime::Backend& GetBackend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace ingot::cpu

#include "backends/cpu/backend.h"

#include <chrono>
#include <cstring>
#include <mutex>

#include "backends/cpu/abi.h"
#include "backends/cpu/module.h"
#include "base/error.h"
#include "base/machine.h"
#include "codegen/compile.h"
#include "codegen/jit.h"
#include "formats/hlo_printer.h"
#include "passes/pipeline.h"
#include "runtime/buffer.h"
#include "runtime/thread_pool.h"

namespace ingot::cpu {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

int ThreadsOf(const Options& options) { return options.threads > 0 ? options.threads : DefaultThreadCount(); }

codegen::Machine MachineOf(const Options& options) {
  codegen::Machine machine = codegen::DescribeMachine(options.cpu);
  machine.target.fast_math = options.fast_math;
  return machine;
}

class CpuProgram : public runtime::Program {
 public:
  CpuProgram(const ir::GraphPtr& graph, const Options& options) : threads_(ThreadsOf(options)) {
    const codegen::Machine machine = MachineOf(options);
    if (!machine.runs_here)
      Fail("code for '{}' cannot run here: this processor lacks some of its instructions", options.cpu);
    Clock::time_point start = Clock::now();
    const auto finish_phase = [&](const char* name) {
      phases_.push_back({name, SecondsSince(start)});
      start = Clock::now();
    };
    const ir::GraphPtr optimized = passes::Optimize(graph, machine.target);
    finish_phase("passes");
    const plan::ProgramPlan plan = plan::PlanProgram(optimized, machine.target);
    CheckPlanFits(plan);
    finish_phase("plan");
    module_ = BuildModule(plan, machine.target, threads_, options.profile);
    CheckFitsInMemory(module_.scratch_bytes, "the program's scratch memory");
    finish_phase("schedules");
    const std::vector<std::string> objects =
        CompileToObjects(module_.code, machine, std::min(threads_, DefaultThreadCount()));
    module_.code = {};
    finish_phase("llvm");
    code_ = std::make_unique<codegen::LoadedCode>(objects, kEntryName);
    LoadConstants(plan);
    finish_phase("link");
  }

  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    static const int32 never = 0;
    const void* flag = host != nullptr ? host->cancel_flag() : nullptr;
    Execution execution{{constants_.data(), flag != nullptr ? flag : &never, RunTasks, CallHost, Tick}, this, host};
    if (module_.uses_threads) execution.pool = &runtime::ThreadPool::Shared(threads_);
    if (reinterpret_cast<EntryPoint>(code_->entry())(arguments, results, scratch, &execution) == 0) return;
    if (execution.error) std::rethrow_exception(execution.error);
    throw Error(StatusCode::kCancelled, "the execution was cancelled");
  }

  int64 scratch_bytes() const override { return module_.scratch_bytes; }
  std::vector<runtime::PhaseTime> compile_phases() const override { return phases_; }
  std::vector<runtime::KernelReport> kernels() const override {
    const std::lock_guard lock(reports_mutex_);
    return module_.reports;
  }

 private:
  struct Execution : Context {
    const CpuProgram* program;
    ir::Host* host;
    runtime::ThreadPool* pool = nullptr;
    std::exception_ptr error = nullptr;
    Clock::time_point kernel_start = {};
  };

  static int32 RunTasks(Context* context, runtime::ThreadPool::Task task, void* frame) {
    static_cast<Execution*>(context)->pool->Run(task, frame);
    return 0;
  }

  // An exception cannot pass through generated code, so it is carried around it.
  static int32 CallHost(Context* context, int64 number, void* const* arrays) {
    auto& execution = *static_cast<Execution*>(context);
    try {
      const ir::HostCallSite& site = execution.program->module_.host_calls[number];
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
    const double seconds = SecondsSince(execution.kernel_start);
    const std::lock_guard lock(execution.program->reports_mutex_);
    runtime::KernelReport& report = execution.program->module_.reports[kernel];
    ++report.calls;
    report.seconds += seconds;
    return 0;
  }

  static void CheckPlanFits(const plan::ProgramPlan& plan) {
    int64 total = plan.arena_bytes;
    for (const plan::Buffer& buffer : plan.buffers) {
      CheckFitsInMemory(total, "the program's memory plan");
      if (buffer.space != plan::Space::kArena && __builtin_add_overflow(total, buffer.bytes, &total))
        total = buffer.bytes;
    }
    CheckFitsInMemory(total, "the program's memory plan");
  }

  void LoadConstants(const plan::ProgramPlan& plan) {
    const std::span<const std::byte> tables = std::as_bytes(std::span(module_.tables));
    constants_ = runtime::Buffer(module_.tables_offset + std::ssize(tables), "the program's constants");
    for (const auto& [offset, literal] : plan.constants)
      std::ranges::copy(literal->bytes(), constants_.data() + offset);
    std::ranges::copy(tables, constants_.data() + module_.tables_offset);
    for (const ir::HostCallSite& site : module_.host_calls) {
      operand_counts_.push_back(std::ssize(Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes))));
    }
  }

  int threads_;
  mutable ProgramModule module_;  // its reports gather the profile
  mutable std::mutex reports_mutex_;
  Dims operand_counts_;  // by host call
  runtime::Buffer constants_;
  std::unique_ptr<codegen::LoadedCode> code_;
  std::vector<runtime::PhaseTime> phases_;
};

class CpuBackend : public runtime::Backend {
 public:
  std::vector<std::string> Devices() const override {
    const codegen::Machine machine = codegen::DescribeMachine("");
    return {fmt::format("{}, {} threads, {}-bit vectors", machine.cpu, DefaultThreadCount(),
                        8 * machine.target.vector_bytes)};
  }

  std::unique_ptr<runtime::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    return std::make_unique<CpuProgram>(graph, options);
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
    std::string text;
    for (size_t i = 0; i < code.functions.size(); ++i) text += ToString(code.functions[i], code.names[i]);
    return text;
  }
};

}  // namespace

const runtime::Backend& GetBackend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace ingot::cpu

#include "backends/cpu/backend.h"

#include <utility>

#include "backends/cpu/abi.h"
#include "backends/cpu/image.h"
#include "backends/cpu/jit/tiers.h"
#include "backends/cpu/module.h"
#include "base/error.h"
#include "base/machine.h"
#include "codegen/compile.h"
#include "runtime/allocation.h"
#include "runtime/lapack.h"
#include "runtime/phases.h"
#include "runtime/thread_pool.h"
#include "target/machines.h"

namespace ingot::cpu {
namespace {

using runtime::Clock;

class CpuProgram : public driver::Program {
 public:
  CpuProgram(Image image, const Options& options, runtime::PhaseTimer& timer)
      : Program(std::move(image.reports)), image_(std::move(image)), float_mode_(options.float_mode()) {
    CheckFitsInMemory(image_.scratch_bytes, "the program's scratch memory");
    code_ = std::make_shared<TieredCode>(std::move(image_.sources), image_.seconds, MachineOf(options), options, timer);
    phases_ = timer.Finish();
    const std::string constants = std::move(image_.constants);
    constants_ = runtime::Allocation(std::ssize(constants), "the program's constants");
    std::ranges::copy(std::as_bytes(std::span(constants)), constants_.data());
    for (const ir::HostCallSite& site : image_.host_calls) {
      operand_counts_.push_back(std::ssize(Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes))));
    }
  }

  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    static const int32 never = 0;
    const void* flag = host != nullptr ? host->cancel_flag() : nullptr;
    Execution execution{{constants_.data(), flag != nullptr ? flag : &never, image_.choices ? RunTimedTasks : RunTasks,
                         CallHost, Tick, CallLapack},
                        this,
                        host};
    std::vector<const void*> all;
    if (!image_.linked.empty()) {
      all = Joined(std::vector<const void*>(arguments, arguments + image_.argument_count), image_.linked);
      arguments = all.data();
    }
    if (host != nullptr) execution.openmp = host->openmp();
    if (image_.threads > 1 && execution.openmp == nullptr)
      execution.pool = &runtime::ThreadPool::Shared(image_.threads);
    const TieredCode::Running running(*code_);
    const ScopedFloatMode mode(float_mode_);
    if (reinterpret_cast<EntryPoint>(code_->entry())(arguments, results, scratch, &execution) == 0) return;
    if (execution.error) std::rethrow_exception(execution.error);
    throw Error(StatusCode::kCancelled, "the execution was cancelled");
  }

  void Optimize() const override { code_->Finish(); }
  int64 scratch_bytes() const override { return image_.scratch_bytes; }
  std::vector<runtime::PhaseTime> compile_phases() const override { return phases_; }
  driver::ChoicesPtr choices() const override { return image_.choices; }

 private:
  struct Execution : Context {
    const CpuProgram* program;
    ir::Host* host;
    runtime::ThreadPool* pool = nullptr;
    const ir::OpenMp* openmp = nullptr;
    std::exception_ptr error = nullptr;
    bool is_in_tasks = false;
    std::vector<runtime::Span> parts = {};  // of the kernel that is being timed, by worker
  };

  static int32 RunTasks(Context* context, runtime::ThreadPool::Task task, void* frame, int64 threads) {
    const auto& execution = *static_cast<Execution*>(context);
    if (execution.openmp == nullptr) {
      execution.pool->Run(task, frame, static_cast<int>(threads));
      return 0;
    }
    // The whole team is asked for, since a runtime may end the workers that a smaller one leaves out.
    auto work = [&] {
      const ScopedFloatMode mode(execution.program->float_mode_);
      if (const int number = execution.openmp->thread_number(); number < threads) task(frame, number);
    };
    execution.openmp->parallel([](void* self) { (*static_cast<decltype(work)*>(self))(); }, &work,
                               execution.program->image_.threads, 0);
    return 0;
  }

  static int32 RunTimedTasks(Context* context, runtime::ThreadPool::Task task, void* frame, int64 threads) {
    auto& execution = *static_cast<Execution*>(context);
    execution.parts.resize(threads);
    auto timed = [&](int64 worker) {
      const Clock::time_point start = Clock::now();
      const int32 status = task(frame, worker);
      execution.parts[worker] = {0, worker, start, Clock::now()};
      return status;
    };
    execution.is_in_tasks = true;
    RunTasks(
        context, [](void* self, int64 worker) { return (*static_cast<decltype(timed)*>(self))(worker); }, &timed,
        threads);
    execution.is_in_tasks = false;
    return 0;
  }

  // An exception cannot pass through generated code, so it is carried around it.
  static int32 CallHost(Context* context, int64 number, void* const* arrays) {
    auto& execution = *static_cast<Execution*>(context);
    try {
      const ScopedFloatMode ieee;
      const ir::HostCallSite& site = execution.program->image_.host_calls[number];
      if (execution.host == nullptr) Fail("the program calls '{}', but there is no host to serve it", site.name);
      execution.host->Call(site, arrays, arrays + execution.program->operand_counts_[number]);
      return 0;
    } catch (...) {
      execution.error = std::current_exception();
      return -1;
    }
  }

  static int32 CallLapack(const void* request) {
    return runtime::SolveByLapack(*static_cast<const runtime::LapackRequest*>(request)) ? 0 : 1;
  }

  // Several threads tick at once in a loop whose steps run side by side, and then no kernel has parts.
  static int32 Tick(Context* context, int64 kernel) {
    thread_local Clock::time_point start;
    auto& execution = *static_cast<Execution*>(context);
    if (kernel < 0) {
      start = Clock::now();
      return 0;
    }
    runtime::Profile& profile = execution.program->profile();
    profile.Record({kernel, runtime::Span::kWholeCall, start, Clock::now()});
    if (execution.is_in_tasks) return 0;
    for (const runtime::Span& part : execution.parts) {
      if (part.start >= start) profile.Record({kernel, part.worker, part.start, part.end});
    }
    return 0;
  }

  Image image_;
  FloatMode float_mode_;
  Dims operand_counts_;  // by host call
  runtime::Allocation constants_;
  std::shared_ptr<TieredCode> code_;
  std::vector<runtime::PhaseTime> phases_;
};

class CpuBackend : public driver::Generator {
 public:
  std::vector<std::string> Devices() const override {
    const codegen::Machine machine = codegen::DescribeMachine("");
    return {fmt::format("{}, {} threads, {}-bit vectors", machine.cpu, DefaultThreadCount(),
                        8 * machine.target.vector_bytes)};
  }

  std::string CacheKey(const Options& options) const override {
    const codegen::Machine machine = MachineOf(options);
    if (!machine.runs_here || options.profile) return "";
    return fmt::format("{} {} {} {} {} {} {}", machine.triple, machine.cpu, machine.features,
                       ToJson(machine.target.hardware), options.threads, options.fast_math,
                       static_cast<int>(options.tier));
  }

  std::unique_ptr<driver::Program> CompileAndSave(const ir::GraphPtr& graph, const Options& options,
                                                  std::string& saved) const override {
    const target::Target target = TargetFor(options);
    runtime::PhaseTimer timer;
    Image image = BuildImage(driver::Choose(graph, target, driver::ThreadsFor(target, options), timer), options, timer);
    // Whoever restores it then needs no LLVM.
    if (options.tier == Tier::kOptimized && options.cache_folder.empty())
      OptimizeAll(image.sources, MachineOf(options), DefaultThreadCount());
    saved = Save(image, *graph);
    return std::make_unique<CpuProgram>(std::move(image), options, timer);
  }

  std::unique_ptr<driver::Program> Restore(const ir::GraphPtr& graph, const Options& options,
                                           std::string_view saved) const override {
    runtime::PhaseTimer timer;
    return std::make_unique<CpuProgram>(cpu::Restore(saved, *graph), options, timer);
  }

  driver::Needs NeedsOf(const driver::Choices& choices) const override {
    return {BuildModule(choices, false).scratch_bytes, choices.schedule.launches};
  }

 private:
  target::Target TargetFor(const Options& options) const override {
    target::Target target = MachineOf(options).target;
    target.may_open_lapack = true;
    return target;
  }

  std::optional<Options> OptionsForWeights(const Options& options) const override {
    return cpu::OptionsForWeights(options);
  }

  std::unique_ptr<driver::Program> Load(const driver::ChoicesPtr& choices, const Options& options,
                                        runtime::PhaseTimer& timer) const override {
    return std::make_unique<CpuProgram>(BuildImage(choices, options, timer), options, timer);
  }

  std::string CodeText(const driver::Choices& choices, const Options& options, driver::Listing listing) const override {
    const codegen::Machine machine = MachineOf(options);
    const kernel::Module code = BuildModule(choices, options.profile).code;
    if (listing == driver::Listing::kLlvm) return LlvmText(code, machine);
    if (listing == driver::Listing::kAssembly) return AssemblyText(code, machine);
    return ToString(code);
  }
};

}  // namespace

const driver::Backend& GetBackend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace ingot::cpu

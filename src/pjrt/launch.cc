// One call of an executable: takes its arguments, allocates its results, and queues a run on each device.
#include <future>
#include <optional>

#include "pjrt/array.h"
#include "pjrt/compilation.h"
#include "pjrt/interrupts.h"
#include "pjrt/profiler.h"
#include "runtime/thread_pool.h"

namespace ingot::pjrt {
namespace {

// Handing a run to another thread and waiting for it costs about a tenth of this.
constexpr std::chrono::microseconds kMaxQuickTime{1000};

// What one device's run reads and writes.
struct Part {
  Device* device;
  std::vector<SharedMemory> arguments = {};
  std::vector<SharedMemory> results = {};
  std::vector<CompletionPtr> after = {};  // those that had not succeeded at the call
  CompletionPtr completion = std::make_shared<Completion>();
};

bool MayTakeLong(const Compilation& compilation) {
  return compilation.communicates || compilation.program->has_loops();
}

class Run {
 public:
  // `demand` is null unless the run, or one that it waits for, can be cancelled.
  Run(std::shared_ptr<const Compilation> compilation, const std::shared_ptr<Demand>& demand)
      : compilation_(std::move(compilation)), seed_(compilation_->program->SeedForRun()), demand_(demand) {
    if (compilation_->communicates) exchange_.emplace(compilation_->members, compilation_->network, cancel_);
    if (MayTakeLong(*compilation_)) interruptible_.emplace([this] { Cancel(); }, demand);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    if (const std::shared_ptr<Demand> demand = demand_.lock()) demand->inputs.clear();
  }

  // Also stops the other devices and processes, which may be waiting for this one.
  void Cancel() {
    cancel_ = 1;
    if (compilation_->network != nullptr) compilation_->network->Close();
  }

  void RunPart(size_t index, bool is_awaited) {
    if (interruptible_) interruptible_->Start(is_awaited && compilation_->donated.empty());
    Part part = std::move(parts[index]);
    const int64 number = compilation_->local_numbers[index];
    try {
      for (const CompletionPtr& completion : part.after) AwaitSuccess(completion);
      Compute(part, number);
      if (exchange_) exchange_->Leave(number);
    } catch (const std::exception&) {
      GiveUp();
    }
  }

  std::vector<Part> parts;

 private:
  void Compute(const Part& part, int64 number) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    inputs.reserve(part.arguments.size());
    outputs.reserve(part.results.size());
    for (const SharedMemory& argument : part.arguments) inputs.push_back(argument->data());
    for (const SharedMemory& result : part.results) {
      // The code always finds a donated argument in its result's memory.
      if (const int64 donor = compilation_->donors[outputs.size()]; donor >= 0 && part.arguments[donor] != result) {
        Copy(*part.arguments[donor], *result);
        inputs[donor] = result->data();
      }
      outputs.push_back(result->data());
    }
    const LoadedProgram* timed = IsTracing() ? &compilation_->TimedProgram(number) : nullptr;
    (timed != nullptr ? *timed : *compilation_->program)
        .Run(std::move(inputs), std::move(outputs), {&cancel_, seed_, exchange_ ? &*exchange_ : nullptr, number});
    if (timed != nullptr) AddToTrace(timed->code(), part.device->id);
    compilation_->is_quick.store(std::chrono::steady_clock::now() - start < kMaxQuickTime, std::memory_order_relaxed);
  }

  // All devices report the first failure.
  [[noreturn]] void GiveUp() {
    std::call_once(failed_, [&] { failure_ = std::current_exception(); });
    if (exchange_) Cancel();
    std::rethrow_exception(failure_);
  }

  std::shared_ptr<const Compilation> compilation_;
  uint64 seed_;
  std::weak_ptr<Demand> demand_;
  std::atomic<int32> cancel_ = 0;
  std::optional<runtime::Exchange> exchange_;
  std::optional<Interruptible> interruptible_;
  std::once_flag failed_;
  std::exception_ptr failure_;
};

bool MayDonate(const ExecuteOptions& options, int64 argument) {
  return !Contains({options.non_donatable_input_indices.data, options.non_donatable_input_indices.size}, argument);
}

// Changes nothing, so that a refused call loses no array.
void Gather(Part& part, const Compilation& compilation, std::span<DeviceArray* const> arguments,
            const ExecuteOptions& options, const Lock& lock) {
  const std::vector<Shape>& parameters = compilation.program->code().parameter_shapes();
  part.arguments.reserve(arguments.size());
  for (DeviceArray* argument : arguments) {
    const size_t i = part.arguments.size();
    if (!ShapeUtil::Compatible(argument->shape, parameters[i]))
      Fail("argument {} is {}, expected {}", i, ToString(argument->shape), ToString(parameters[i]));
    if (&argument->device != part.device)
      Fail("argument {} is on {}, expected {}", i, argument->device.name, part.device->name);
    part.arguments.push_back(argument->Bytes(lock));
    const CompletionPtr& written = argument->written;
    if (written && (!written->done() || !written->Wait().ok()) && (part.after.empty() || part.after.back() != written))
      part.after.push_back(written);
    argument->uses = 0;
  }
  for (DeviceArray* argument : arguments) ++argument->uses;

  // Earlier jobs that read a donor will have ended. Views, other arguments and runs beside the queue will not.
  part.results.reserve(compilation.results.size());
  for (const int64 donor : compilation.donors) {
    const bool takes_over = donor >= 0 && arguments[donor]->views == 0 && !arguments[donor]->is_borrowed &&
                            arguments[donor]->uses == 1 && MayDonate(options, donor) && part.device->unqueued_runs == 0;
    const Shape& shape = compilation.results[part.results.size()];
    part.results.push_back(takes_over ? part.arguments[donor] : part.device->Allocate(ByteSize(shape), "a result"));
  }
}

// A Python function may wait for another thread that uses the devices, so its program leaves their queues free.
void RunBesideQueues(Run& run, Lock& lock) {
  std::vector<Device*> devices;
  for (const Part& part : run.parts) ++devices.emplace_back(part.device)->unqueued_runs;
  lock.unlock();
  const auto run_part = [&](size_t i, const CompletionPtr& completion) {
    runtime::ThreadPool::JoinTeam(devices[i]->local_id);
    completion->Finish(Guard([&] { run.RunPart(i, /*is_awaited=*/true); }));
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < devices.size(); ++i) {
    const CompletionPtr completion = run.parts[i].completion;
    const Status started = Guard([&] { others.push_back(std::async(std::launch::async, run_part, i, completion)); });
    if (started.ok()) continue;
    run.Cancel();
    completion->Finish(started);
  }
  run_part(0, CompletionPtr(run.parts[0].completion));
  others.clear();
  lock.lock();
  for (Device* device : devices) --device->unqueued_runs;
  lock.unlock();
}

}  // namespace

void Launch(const std::shared_ptr<const Compilation>& compilation, const LoadedExecutable_Execute& call) {
  const size_t count = compilation->local_devices.size();
  const size_t parameters = compilation->program->code().parameter_shapes().size();
  if (call.num_devices != count)
    Fail("the program runs on {} devices here, but is given arguments for {}", count, call.num_devices);
  if (call.num_args != parameters) Fail("expected {} arguments, found {}", parameters, call.num_args);
  const auto arguments = [&](size_t i) {
    return std::span(parameters > 0 ? call.argument_lists[i] : nullptr, parameters);
  };
  const bool is_alone = compilation->members.size() == 1;
  // Python functions are not left to run behind the interpreter's back, which may be shutting down by then.
  const bool calls_python = compilation->program->calls_python();
  std::optional<Handover> handover;
  if (!compilation->donated.empty()) handover.emplace();
  std::vector<Part> parts;
  for (Device* device : compilation->local_devices)
    parts.push_back({is_alone && call.execute_device != nullptr ? call.execute_device : device});

  Lock lock = LockDevices();
  const auto is_idle = [](const Part& part) { return part.device->queue.IsIdle(); };
  for (const Part& part : parts) part.device->queue.WaitForRoom(lock);
  if (calls_python) Queue::WaitUntil(lock, [&] { return std::ranges::all_of(parts, is_idle); });
  std::shared_ptr<Demand> demand = MayTakeLong(*compilation) ? std::make_shared<Demand>() : nullptr;
  for (size_t i = 0; i < count; ++i) {
    Gather(parts[i], *compilation, arguments(i), *call.options, lock);
    for (const DeviceArray* argument : arguments(i)) {
      if (!argument->demand || argument->written->done()) continue;
      if (!demand) demand = std::make_shared<Demand>();
      demand->inputs.push_back(argument->demand);
    }
  }
  const bool runs_here =
      calls_python || (is_alone && compilation->is_quick && is_idle(parts[0]) && parts[0].after.empty());
  const auto run = std::make_shared<Run>(compilation, demand);
  run->parts = std::move(parts);

  std::vector<CompletionPtr> completions;
  for (size_t i = 0; i < count; ++i) {
    const Part& part = run->parts[i];
    for (const int64 donated : compilation->donated) {
      if (!MayDonate(*call.options, donated)) continue;
      arguments(i)[donated]->allocation.reset();  // never the last owner, since the part is one
      arguments(i)[donated]->demand.reset();
    }
    for (size_t k = 0; k < part.results.size(); ++k) {
      call.output_lists[i][k] =
          new DeviceArray{compilation->results[k], *part.device,    compilation->result_memories[k],
                          part.completion,         part.results[k], demand};
    }
    if (call.device_complete_events != nullptr) call.device_complete_events[i] = NewEvent(part.completion);
    completions.push_back(part.completion);
    if (!runs_here) part.device->queue.Push(lock, {[run, i] { run->RunPart(i, false); }, part.completion});
  }
  if (!runs_here || count == 0) return;
  if (calls_python) {
    RunBesideQueues(*run, lock);
  } else {
    run->parts[0].device->queue.RunHere(lock, {[&] { run->RunPart(0, true); }, completions[0]});
  }

  // The call itself raises the failure, so that its caller keeps the arguments, and sees a callback's exception.
  const auto failed = std::ranges::find_if(completions, [](const CompletionPtr& ended) { return !ended->Wait().ok(); });
  if (failed == completions.end()) return;
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < compilation->results.size(); ++k) delete call.output_lists[i][k];
    if (call.device_complete_events != nullptr) delete call.device_complete_events[i];
  }
  AwaitSuccess(*failed);
}

}  // namespace ingot::pjrt

// One call of an executable: takes its arguments, allocates its results, and queues a run on each device.
#include <optional>

#include "pjrt/buffer.h"
#include "pjrt/compilation.h"
#include "pjrt/interrupts.h"

namespace ingot::pjrt {
namespace {

// Handing a run to another thread and waiting for it costs about a tenth of this.
constexpr std::chrono::microseconds kMaxQuickTime{1000};

// What one device's run reads and writes.
struct Part {
  Device* device;
  std::vector<Allocation> arguments = {};
  std::vector<Allocation> results = {};
  std::vector<CompletionPtr> after = {};  // those that had not succeeded at the call
  CompletionPtr completion = std::make_shared<Completion>();
};

class Run {
 public:
  explicit Run(std::shared_ptr<const Compilation> compilation)
      : compilation_(std::move(compilation)), seed_(compilation_->program->NextSeed()) {
    if (compilation_->communicates) exchange_.emplace(compilation_->members, compilation_->network, cancel_);
    if (compilation_->communicates || compilation_->program->has_loops()) interruptible_.emplace(cancel_);
  }

  void RunPart(size_t index) {
    Part part = std::move(parts[index]);
    const int64 number = compilation_->local_numbers[index];
    try {
      for (const CompletionPtr& completion : part.after) AwaitSuccess(completion);
      Compute(part, number);
      if (exchange_) exchange_->Leave(number);
    } catch (const std::exception&) {
      Abandon();
    }
  }

  std::vector<Part> parts;

 private:
  void Compute(const Part& part, int64 number) {
    if (interruptible_) interruptible_->Start();
    const auto start = std::chrono::steady_clock::now();
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    inputs.reserve(part.arguments.size());
    outputs.reserve(part.results.size());
    for (const Allocation& argument : part.arguments) inputs.push_back(argument->data());
    for (const Allocation& result : part.results) {
      // The code always finds a donated argument in its result's memory.
      if (const int64 donor = compilation_->donors[outputs.size()]; donor >= 0 && part.arguments[donor] != result) {
        Copy(*part.arguments[donor], *result);
        inputs[donor] = result->data();
      }
      outputs.push_back(result->data());
    }
    compilation_->program->Run(std::move(inputs), std::move(outputs),
                               {&cancel_, seed_, exchange_ ? &*exchange_ : nullptr, number});
    compilation_->is_quick.store(std::chrono::steady_clock::now() - start < kMaxQuickTime, std::memory_order_relaxed);
  }

  // Stops the other devices and processes, which may be waiting for this one. All report the first failure.
  [[noreturn]] void Abandon() {
    std::call_once(failed_, [&] { failure_ = std::current_exception(); });
    if (exchange_) cancel_ = 1;
    if (compilation_->network != nullptr) compilation_->network->Close();
    std::rethrow_exception(failure_);
  }

  std::shared_ptr<const Compilation> compilation_;
  uint64 seed_;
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
void Gather(Part& part, const Compilation& compilation, std::span<Buffer* const> arguments,
            const ExecuteOptions& options, const Lock& lock) {
  const std::vector<Shape>& parameters = compilation.program->code().parameter_shapes();
  part.arguments.reserve(arguments.size());
  for (Buffer* argument : arguments) {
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
  for (Buffer* argument : arguments) ++argument->uses;

  // Earlier jobs that read a donor will have ended. Views, other arguments and an enclosing job will not.
  part.results.reserve(compilation.results.size());
  for (const int64 donor : compilation.donors) {
    const bool takes_over = donor >= 0 && arguments[donor]->views == 0 && arguments[donor]->uses == 1 &&
                            MayDonate(options, donor) && !IsInsideJob();
    const Shape& shape = compilation.results[part.results.size()];
    part.results.push_back(takes_over ? part.arguments[donor] : part.device->Allocate(ByteSize(shape), "a result"));
  }
}

}  // namespace

void Launch(const std::shared_ptr<const Compilation>& compilation, const LoadedExecutable_Execute& call) {
  const size_t count = compilation->local_devices.size();
  const size_t parameters = compilation->program->code().parameter_shapes().size();
  if (call.num_devices != count)
    Fail("the program runs on {} devices here, but is given arguments for {}", count, call.num_devices);
  if (call.num_args != parameters) Fail("expected {} arguments, found {}", parameters, call.num_args);
  const bool is_alone = compilation->members.size() == 1;
  if (!is_alone && IsInsideJob()) Unsupported("a callback cannot run a program on several devices");
  // Python functions are not left to run behind the interpreter's back, which may be shutting down by then.
  const bool waits = compilation->program->calls_python() || IsInsideJob();

  const auto run = std::make_shared<Run>(compilation);
  for (Device* device : compilation->local_devices)
    run->parts.push_back({is_alone && call.execute_device != nullptr ? call.execute_device : device});
  Lock lock = LockDevices();
  for (const Part& part : run->parts) part.device->queue.WaitForRoom(lock);
  if (is_alone && waits) run->parts[0].device->queue.WaitUntilIdle(lock);
  const auto arguments = [&](size_t i) {
    return std::span(parameters > 0 ? call.argument_lists[i] : nullptr, parameters);
  };
  for (size_t i = 0; i < count; ++i) Gather(run->parts[i], *compilation, arguments(i), *call.options, lock);

  std::vector<CompletionPtr> completions;
  for (size_t i = 0; i < count; ++i) {
    const Part& part = run->parts[i];
    for (const int64 donated : compilation->donated) {
      if (MayDonate(*call.options, donated)) arguments(i)[donated]->allocation.reset();
    }
    for (size_t k = 0; k < part.results.size(); ++k)
      call.output_lists[i][k] = new Buffer{compilation->results[k], *part.device, part.completion, part.results[k]};
    if (call.device_complete_events != nullptr) call.device_complete_events[i] = NewEvent(part.completion);
    Queue::Job job{[run, i] { run->RunPart(i); }, completions.emplace_back(part.completion)};
    Queue& queue = part.device->queue;
    if (is_alone && (waits || (compilation->is_quick && queue.IsIdle() && part.after.empty()))) {
      queue.RunHere(lock, std::move(job));
      break;
    }
    queue.Push(lock, std::move(job));
  }
  if (lock) lock.unlock();
  if (!waits) return;

  // A callback's exception is raised by the call, even if nobody looks at the results.
  for (const CompletionPtr& completion : completions) completion->Wait();
  const auto failed = std::ranges::find_if(completions, [](const CompletionPtr& ended) { return !ended->Wait().ok(); });
  if (failed == completions.end()) return;
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < compilation->results.size(); ++k) delete call.output_lists[i][k];
    if (call.device_complete_events != nullptr) delete call.device_complete_events[i];
  }
  AwaitSuccess(*failed);
}

}  // namespace ingot::pjrt

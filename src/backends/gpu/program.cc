#include "backends/gpu/program.h"

#include "base/error.h"
#include "runtime/phases.h"

namespace ingot::gpu {
namespace {

using runtime::Clock;

// The host runs at most this many steps ahead of the device, so that cancelling takes effect soon.
constexpr int64 kStepsAhead = 1024;

class GpuProgram : public driver::Program {
 public:
  GpuProgram(const Device& device, Module module, const std::string& text, runtime::PhaseTimer& timer)
      : Program(std::move(module.reports)),
        device_(device),
        module_(std::move(module)),
        constants_(std::ssize(module_.constants), "the program's constants", device) {
    timer.Begin("device");
    constants_.Write(module_.constants.data());
    module_.constants = std::string();
    code_ = device.Load(module_, text);
    phases_ = timer.Finish();
  }

  // Its kernels may still be running.
  ~GpuProgram() override {
    static_cast<void>(Guard([&] { device_.Wait(); }));
  }

  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    Start(arguments, results, scratch, host);
    device_.Wait();
  }

  void Start(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    Execution execution{{static_cast<std::byte*>(scratch), constants_.data(), device_.ClearFlag()}, host};
    for (int64 i = 0; i < module_.argument_count; ++i)
      execution.allocations.push_back(static_cast<std::byte*>(const_cast<void*>(arguments[i])));
    for (int64 i = 0; i < module_.result_count; ++i)
      execution.allocations.push_back(static_cast<std::byte*>(results[i]));
    try {
      Follow(module_.commands, execution);
    } catch (...) {
      // The caller is about to free what the device may still be using, and the first error is the one to report.
      static_cast<void>(Guard([&] { device_.Wait(); }));
      throw;
    }
  }

  int64 scratch_bytes() const override { return module_.scratch_bytes; }
  std::vector<runtime::PhaseTime> compile_phases() const override { return phases_; }
  driver::ChoicesPtr choices() const override { return module_.choices; }

 private:
  struct Execution {
    std::vector<std::byte*> allocations;
    ir::Host* host;
    int64 steps = 0;
  };

  Literal Fetch(const Shape& shape, const Place& place, const Execution& execution) const {
    Literal value(shape);
    device_.Read(execution.allocations[place.allocation], place.offset, value.bytes().data(),
                 std::ssize(value.bytes()));
    return value;
  }

  static const std::atomic<int32>* CancelFlag(const Execution& execution) {
    return execution.host != nullptr ? execution.host->cancel_flag() : nullptr;
  }
  static void ThrowIfCancelled(const Execution& execution) {
    const std::atomic<int32>* flag = CancelFlag(execution);
    if (flag != nullptr && *flag != 0) throw Error(StatusCode::kCancelled, "the execution was cancelled");
  }

  // For work that looks at the cancel flag.
  void Watched(const Execution& execution, const std::function<void(std::span<std::byte* const>)>& enqueue) const {
    if (CancelFlag(execution) == nullptr) return enqueue(execution.allocations);
    device_.Watch(*CancelFlag(execution), [&](std::byte* flag) {
      std::vector<std::byte*> allocations = execution.allocations;
      allocations[kCancelFlag] = flag;
      enqueue(allocations);
    });
    ThrowIfCancelled(execution);
  }

  void Enqueue(int64 batch, const Execution& execution) const {
    if (!module_.batches[batch].polls) return code_->Enqueue(batch, execution.allocations);
    Watched(execution, [&](std::span<std::byte* const> allocations) { code_->Enqueue(batch, allocations); });
  }

  void Issue(int64 batch, const Execution& execution) const {
    const int64 report = module_.batches[batch].report;
    if (report < 0) return Enqueue(batch, execution);
    device_.Wait();
    const Clock::time_point start = Clock::now();
    Enqueue(batch, execution);
    device_.Wait();
    profile().Record({report, runtime::Span::kWholeCall, start, Clock::now()});
  }

  void Step(const std::vector<Command>& body, Execution& execution) const {
    Follow(body, execution);
    if (++execution.steps % kStepsAhead == 0) device_.Wait();
    ThrowIfCancelled(execution);
  }

  std::optional<int64> CountSteps(const Command& command, const Execution& execution) const {
    if (!command.loop) return std::nullopt;
    const ir::Node& bound = *command.loop->bound;
    return command.loop->Steps(Fetch(bound.shape, command.places[1], execution),
                               bound.op == ir::Op::kConstant ? *bound.Get<ir::ConstantValue>().literal
                                                             : Fetch(bound.shape, command.places[2], execution));
  }

  // Leaves the remaining steps of a loop to the device, if it has only straight runs of work.
  bool HandOver(const Command& loop, const Execution& execution) const {
    Dims batches;
    for (const int block : {1, 0}) {
      for (const Command& command : loop.blocks[block]) {
        if (command.kind != Command::Kind::kBatch || module_.batches[command.number].report >= 0) return false;
        batches.push_back(command.number);
      }
    }
    bool is_taken = false;
    Watched(execution, [&](std::span<std::byte* const> allocations) {
      is_taken = code_->Repeat(batches, loop.places[0], allocations);
    });
    return is_taken;
  }

  void While(const Command& command, Execution& execution) const {
    const std::optional<int64> steps = CountSteps(command, execution);
    const auto holds = [&] {
      Follow(command.blocks[0], execution);
      return ElementAsInteger(Fetch(ArrayShape(PRED), command.places[0], execution), 0) != 0;
    };
    for (int64 step = 0; steps ? step < *steps : holds(); ++step) {
      // The first step has loaded its kernels, and shown that the loop is worth recording.
      if (!steps && step == 1 && HandOver(command, execution)) return;
      Step(command.blocks[1], execution);
    }
  }

  void Conditional(const Command& command, Execution& execution) const {
    const Shape& shape = command.node->operands[0]->shape;
    const int64 selector = ElementAsInteger(Fetch(shape, command.places[0], execution), 0);
    const int64 last = std::ssize(command.blocks) - 1;
    const int64 branch = shape.element_type() == PRED ? (selector != 0 ? 0 : 1)
                         : selector < 0               ? last
                                                      : std::min(selector, last);
    Follow(command.blocks[branch], execution);
  }

  void CallHost(const Command& command, const Execution& execution) const {
    const ir::Node& node = *command.node;
    const ir::HostCallSite& site = node.Get<ir::HostCallSpec>().site;
    if (execution.host == nullptr) Fail("the program calls '{}', but there is no host to serve it", site.name);
    std::vector<Literal> values;
    for (ir::Value operand : node.operands)
      values.push_back(Fetch(operand->shape, command.places[values.size()], execution));
    for (const Shape& shape : Leaves(node.shape)) values.emplace_back(shape);
    std::vector<void*> arrays;
    arrays.reserve(values.size());
    for (Literal& value : values) arrays.push_back(value.bytes().data());
    execution.host->Call(site, arrays.data(), arrays.data() + node.operands.size());
    for (size_t i = node.operands.size(); i < values.size(); ++i) {
      const Place& place = command.places[i];
      device_.Write(execution.allocations[place.allocation], place.offset, arrays[i], std::ssize(values[i].bytes()));
    }
  }

  void Follow(const std::vector<Command>& commands, Execution& execution) const {
    for (const Command& command : commands) {
      switch (command.kind) {
        case Command::Kind::kBatch: Issue(command.number, execution); break;
        case Command::Kind::kRepeat:
          for (int64 step = 0; step < command.number; ++step) Step(command.blocks[0], execution);
          break;
        case Command::Kind::kWhile: While(command, execution); break;
        case Command::Kind::kConditional: Conditional(command, execution); break;
        case Command::Kind::kHostCall: CallHost(command, execution); break;
      }
    }
  }

  const Device& device_;
  Module module_;
  std::vector<runtime::PhaseTime> phases_;
  runtime::Allocation constants_;
  std::unique_ptr<Code> code_;
};

}  // namespace

std::unique_ptr<driver::Program> LoadProgram(const Device& device, Module module, const std::string& text,
                                             runtime::PhaseTimer& timer) {
  return std::make_unique<GpuProgram>(device, std::move(module), text, timer);
}

}  // namespace ingot::gpu

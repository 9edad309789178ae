#include "backends/cpu/module.h"

#include <cstddef>
#include <set>
#include <unordered_map>
#include <utility>

#include "backends/cpu/abi.h"
#include "backends/cpu/functions.h"
#include "backends/cpu/stages.h"
#include "base/error.h"
#include "ir/counted_loop.h"
#include "kernel/elementwise.h"
#include "plan/inlining.h"
#include "schedule/loop_steps.h"

namespace ingot::cpu {
namespace {

using emit::ReportOf;
using plan::Space;
using plan::Step;
constexpr Scalar kPointer = Scalar::kPointer;

// A longer run of calls is a loop over a table, so that the program's function stays small.
constexpr int64 kMaxDirectCalls = 12;

bool IsCall(const Step& step) { return step.kind == Step::Kind::kKernel && !step.inlined; }

using Callee = Functions::Callee;

// Writes steps into one function: the program's own, or a task that threads share.
class FlowEmitter {
 public:
  FlowEmitter(Functions& functions, const std::vector<Scalar>& parameters, bool profile)
      : functions_(functions),
        plan_(functions.choices().plan),
        schedule_(functions.choices().schedule),
        module_(functions.module()),
        profile_(profile),
        b_(functions.choices().target, parameters) {}

  void WriteProgram() {
    arguments_ = b_.Argument(0);
    results_ = b_.Argument(1);
    arena_ = b_.Argument(2);
    context_ = b_.Argument(3);
    AddCallees(plan_.steps, false);
    module_.scratch_bytes = plan_.arena_bytes + std::max(worker_bytes_ * threads_, lone_bytes_);
    module_.threads = static_cast<int>(std::max(threads_, forked_));
    if (!callees_.empty() || !tasks_.empty()) FillFrame();
    DeclareRegisters();
    EmitSteps(plan_.steps);
    module_.seconds[std::ssize(module_.code.functions)] = seconds_;
    module_.code.functions.push_back(b_.Finish());
    module_.code.names.emplace_back(kEntryName);
  }

 private:
  // For a loop, or for the run of kernels that starts with the step. Each worker has a frame of its own.
  Callee WriteTask(const Step& step) {
    const schedule::StepSchedule& scheduled = schedule_.steps.at(&step);
    const std::span<const Step> steps =
        IsCall(step) ? std::span(&step, scheduled.division.items) : std::span(step.blocks[1]);
    private_offsets_ = scheduled.private_offsets;
    AddCallees(steps, true);
    const Value shared = b_.Argument(0);
    const auto read = [&](int64 entry) { return b_.Read({kPointer}, Entry(shared, entry)); };
    arguments_ = Entry(shared, kFirstArgumentEntry);
    results_ = Entry(arguments_, plan_.argument_count);
    arena_ = read(kArenaEntry);
    context_ = read(kContextEntry);
    private_ = Bytes(WorkerMemory(shared, b_.Argument(1)), kCounterBytes);
    frame_ = b_.Local(FrameBytes());
    b_.Copy(frame_, shared, FrameBytes());
    b_.Store(Entry(frame_, kPrivateEntry), private_);
    b_.Store(Entry(frame_, kWorkersEntry), Bytes(private_, scheduled.private_bytes));
    if (IsCall(step)) {
      const std::function<void(Value)> call = CallByNumber(steps);
      ShareItems(shared, b_.Argument(1), scheduled.division, [&](const Index& item) { call(EmitIndex(b_, item)); });
    } else {
      DeclareRegisters();
      ShareItems(shared, b_.Argument(1), scheduled.division, [&](const Index& item) {
        SetCounter(step, EmitIndex(b_, item));
        EmitSteps(step.blocks[1]);
        ReturnIfCancelled();
      });
    }
    const int64 function = functions_.Add(b_.Finish());
    module_.seconds[function] += seconds_;
    return {function, scheduled.division.threads, kCounterBytes + scheduled.private_bytes + worker_bytes_};
  }

  // To its value after this many steps.
  void SetCounter(const Step& loop, Value steps) {
    const ir::CountedLoop counted = ir::AsCountedLoop(*loop.node->regions[0], *loop.node->regions[1]).value();
    const ir::Node& start = *loop.node->operands[counted.counter];
    const Value count = steps * counted.stride + ElementAsInteger(*start.Get<ir::ConstantValue>().literal, 0);
    b_.Store(AddressOf(loop.states[counted.counter]), Convert(count, kernel::ScalarOf(start.type())));
  }

  void AddCallees(std::span<const Step> steps, bool is_in_task) {
    for (size_t at = 0; at < steps.size(); ++at) {
      const Step& step = steps[at];
      const schedule::Division& division = schedule_.steps.at(&step).division;
      const bool is_task = division.threads > 1 && !is_in_task;
      if (!is_task && !IsCall(step)) {
        for (const std::vector<Step>& block : step.blocks) AddCallees(block, is_in_task);
        continue;
      }
      const Callee& callee = is_task ? tasks_[&step] =
                                           FlowEmitter(functions_, {kPointer, Scalar::kI64}, profile_).WriteTask(step)
                                     : callees_[&step] = functions_.KernelOf(step);
      threads_ = std::max(threads_, callee.threads);
      forked_ = std::max(forked_, callee.forked);
      int64& bytes = callee.threads == 1 && !is_in_task ? lone_bytes_ : worker_bytes_;
      bytes = std::max(bytes, callee.worker_bytes);
      if (is_task && IsCall(step)) at += division.items - 1;
    }
  }

  Value Entry(Value array, int64 number) { return b_.Offset(array, b_.Int(number), kEntryBytes); }
  Value Bytes(Value pointer, int64 offset) { return b_.Offset(pointer, b_.Int(offset), 1); }
  // Loaded afresh, since keeping it would tie up a register across every call.
  Value FromContext(size_t offset) { return b_.Load({kPointer}, Bytes(context_, static_cast<int64>(offset))); }
  Value workers() { return Bytes(arena_, plan_.arena_bytes); }

  int64 FrameBytes() const { return (kFirstArgumentEntry + plan_.argument_count + plan_.result_count) * kEntryBytes; }

  void FillFrame() {
    frame_ = b_.Local(FrameBytes());
    b_.Store(Entry(frame_, kContextEntry), context_);
    b_.Store(Entry(frame_, kArenaEntry), arena_);
    b_.Store(Entry(frame_, kConstantsEntry), FromContext(offsetof(Context, constants)));
    b_.Store(Entry(frame_, kWorkersEntry), workers());
    b_.Store(Entry(frame_, kWorkerBytesEntry), b_.Int(worker_bytes_));
    b_.Copy(Entry(frame_, kFirstArgumentEntry), arguments_, plan_.argument_count * kEntryBytes);
    b_.Copy(Entry(frame_, kFirstArgumentEntry + plan_.argument_count), results_, plan_.result_count * kEntryBytes);
  }

  void DeclareRegisters() {
    for (int number = 0; number < std::ssize(plan_.buffers); ++number) {
      const Shape* shape = plan_.buffers[number].in_vectors;
      if (shape == nullptr) continue;
      registers_.try_emplace(number, b_, kernel::ScalarOf(shape->element_type()), ElementCount(*shape),
                             plan::RowInVectors(shape->dimensions()));
    }
  }

  const kernel::Registers* RegistersOf(int number) const {
    const auto found = registers_.find(number);
    return found == registers_.end() ? nullptr : &found->second;
  }

  Value AddressOf(int number) {
    if (const auto own = private_offsets_.find(number); own != private_offsets_.end())
      return Bytes(b_.Pin(private_), own->second);
    const plan::Buffer& buffer = plan_.buffers[number];
    switch (buffer.space) {
      case Space::kArena: return Bytes(b_.Pin(arena_), buffer.offset);
      case Space::kConstant: return Bytes(FromContext(offsetof(Context, constants)), buffer.offset);
      case Space::kArgument: return b_.Load({kPointer}, Entry(arguments_, buffer.number));
      case Space::kResult: return Bytes(b_.Load({kPointer}, Entry(results_, buffer.number)), buffer.offset);
      default: {
        Value& local = locals_[number];
        if (!local) local = b_.Local(std::max<int64>(buffer.bytes, 1));
        return local;
      }
    }
  }

  // The frame's entry, and the offset from it.
  std::pair<int64, int64> PlaceOf(int number) const {
    if (const auto own = private_offsets_.find(number); own != private_offsets_.end())
      return {kPrivateEntry, own->second};
    const plan::Buffer& buffer = plan_.buffers[number];
    if (buffer.space == Space::kArena) return {kArenaEntry, buffer.offset};
    if (buffer.space == Space::kConstant) return {kConstantsEntry, buffer.offset};
    return {kFirstArgumentEntry + buffer.number + (buffer.space == Space::kResult ? plan_.argument_count : 0),
            buffer.offset};
  }

  Value Constants(Value offset) { return b_.Offset(FromContext(offsetof(Context, constants)), offset, 1); }

  void RunOnThreads(Value function, Value threads) {
    b_.For(b_.Int(0), threads, 1,
           [&](Value worker) { b_.Store(b_.Offset(workers(), worker, worker_bytes_), b_.Int(Scalar::kI32, 0)); });
    b_.Call(FromContext(offsetof(Context, run_tasks)), {context_, function, frame_, threads});
  }

  void EmitCall(Value function, Value threads, Value table, Value report) {
    const auto tick = [&](Value kernel) {
      if (profile_) b_.Call(FromContext(offsetof(Context, tick)), {context_, kernel});
    };
    b_.Store(Entry(frame_, kTableEntry), Constants(table));
    tick(b_.Int(-1));
    const auto alone = [&] { b_.Call(function, {frame_, b_.Int(0)}); };
    threads_ == 1 ? alone()
                  : b_.If(
                        threads > 1, [&] { RunOnThreads(function, threads); }, alone);
    tick(report);
  }

  // Gives the function, its threads, its table and its report.
  Dims AddCall(const Step& step) {
    const Callee& callee = callees_.at(&step);
    module_.seconds[callee.function] += SecondsOf(step);
    Dims places;
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      const auto [entry, offset] = PlaceOf(step.buffers[i]);
      places.insert(places.end(), {entry, offset + callee.shifts[i]});
    }
    module_.reports.push_back(ReportOf(step, module_.code.names[callee.function]));
    return {callee.function, callee.threads, functions_.AddTable(places), std::ssize(module_.reports) - 1};
  }

  // Gives what writes the call of one of the steps.
  std::function<void(Value number)> CallByNumber(std::span<const Step> steps) {
    Dims calls;
    std::set<int64> used;
    for (const Step& step : steps) {
      calls = Joined(std::move(calls), AddCall(step));
      used.insert(callees_.at(&step).function);
    }
    // The addresses are put on the stack, since constants that held them would need relocating.
    if (!addresses_) addresses_ = b_.Local(std::ssize(module_.code.functions) * kEntryBytes);
    for (int64 function : used) {
      EndLongBlock();
      b_.Store(Entry(addresses_, function), b_.FunctionAddress(function));
    }
    return [this, table = functions_.AddTable(calls), fields = std::ssize(calls) / std::ssize(steps)](Value number) {
      std::vector<Value> call;
      for (int64 i = 0; i < fields; ++i)
        call.push_back(b_.Load({Scalar::kI64}, Constants((number * fields + i) * kEntryBytes + table)));
      EmitCall(b_.Load({kPointer}, b_.Offset(addresses_, call[0], kEntryBytes)), call[1], call[2], call[3]);
    };
  }

  void EmitCalls(std::span<const Step> steps) {
    if (std::ssize(steps) > kMaxDirectCalls) return b_.For(std::ssize(steps), CallByNumber(steps));
    for (const Step& step : steps) {
      const Dims call = AddCall(step);
      EmitCall(b_.FunctionAddress(call[0]), b_.Int(call[1]), b_.Int(call[2]), b_.Int(call[3]));
    }
  }

  // Gives the number of steps that it covers.
  int64 EmitTask(const Step& step) {
    const Callee& task = tasks_.at(&step);
    const int64 items = schedule_.steps.at(&step).division.items;
    RunOnThreads(b_.FunctionAddress(task.function), b_.Int(task.threads));
    if (!IsCall(step)) SetCounter(step, b_.Int(items));
    ReturnIfCancelled();
    return IsCall(step) ? items : 1;
  }

  double SecondsOf(const Step& step) const {
    return schedule_.steps.at(&step).calls * schedule_.steps.at(&step).seconds;
  }

  void EmitInlined(const Step& step) {
    seconds_ += SecondsOf(step);
    Scope scope(b_, *step.graph, {}, {});
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      const int array = step.kernel->arrays[i];
      if (const kernel::Registers* registers = RegistersOf(step.buffers[i])) {
        scope.Bind(array, *registers);
      } else {
        scope.Bind(array, b_.Pin(AddressOf(step.buffers[i])), step.graph->arrays.ShapeOf(array).dimensions());
      }
    }
    const plan::Stage& stage = step.kernel->stages[0];
    b_.Confined([&] {
      EmitStage(scope, {stage, Box::Whole(stage.domain), schedule_.steps.at(&step).kernel->stages[0]});
    });
    module_.reports.push_back(ReportOf(step, "inlined"));
  }

  void EmitCopy(int to, int from) {
    const int64 bytes = plan_.buffers[to].bytes;
    const kernel::Registers* registers = RegistersOf(RegistersOf(to) != nullptr ? to : from);
    if (registers == nullptr) return b_.Copy(AddressOf(to), AddressOf(from), bytes);
    const auto open = [&](int number) {
      const Value pointer = RegistersOf(number) == nullptr ? AddressOf(number) : Value();
      return MemRef{pointer, registers->scalar(), {bytes / BytesOf(registers->scalar())}, {},
                    true,    RegistersOf(number)};
    };
    const MemRef source = open(from);
    const Indices parts = registers->Parts();
    std::vector<Value> values;
    for (const Index& part : parts) values.push_back(source.Read(part));
    open(to).Write(parts, values);
  }

  void EmitHostCall(const Step& step) {
    const Value arrays = b_.Local(std::max<int64>(std::ssize(step.buffers), 1) * kEntryBytes);
    for (int64 i = 0; i < std::ssize(step.buffers); ++i) b_.Store(Entry(arrays, i), AddressOf(step.buffers[i]));
    const Value status =
        b_.Call(FromContext(offsetof(Context, call_host)), {context_, b_.Int(std::ssize(module_.host_calls)), arrays});
    b_.ReturnIf(Ne(status, 0), status);
    module_.host_calls.push_back(step.node->Get<ir::HostCallSpec>().site);
  }

  void EmitConditional(const Step& step) {
    const PrimitiveType type = step.node->operands[0]->type();
    const Value selector = b_.Load({kernel::ScalarOf(type)}, AddressOf(step.buffers[0]));
    const int64 last = std::ssize(step.blocks) - 1;
    const Value branch =
        type == PRED ? UConvert(~selector, Scalar::kI32) : Apply(kernel::Opcode::kUMin, {selector, last});
    const std::function<void(int64, int64)> choose = [&](int64 low, int64 high) {
      if (low == high) return EmitSteps(step.blocks[low]);
      const int64 middle = (low + high) / 2;
      b_.If(
          branch <= middle, [&] { choose(low, middle); }, [&] { choose(middle + 1, high); });
    };
    choose(0, last);
  }

  void ReturnIfCancelled() {
    b_.ReturnIf(Ne(b_.Poll(FromContext(offsetof(Context, cancel_flag))), 0), b_.Int(Scalar::kI32, kCancelledStatus));
  }

  void EmitWhile(const Step& step) {
    // A call that has begun keeps its code, however long it takes.
    if (!schedule::KnownSteps(*step.node)) seconds_ = HUGE_VAL;
    const Value cancel_flag = FromContext(offsetof(Context, cancel_flag));
    b_.Loop([&] {
      EmitSteps(step.blocks[0]);
      b_.BreakIf(~b_.Load({Scalar::kBool}, AddressOf(step.buffers[0])));
      EmitSteps(step.blocks[1]);
      b_.ReturnIf(Ne(b_.Poll(cancel_flag), 0), b_.Int(Scalar::kI32, kCancelledStatus));
    });
  }

  // LLVM's time is superlinear in the length of a block, so a long one is cut by a poll of the cancel flag.
  void EndLongBlock() {
    constexpr int64 kInstructionsPerBlock = 600;
    if (b_.size() - block_start_ <= kInstructionsPerBlock) return;
    ReturnIfCancelled();
    block_start_ = b_.size();
  }

  void EmitSteps(const std::vector<Step>& steps) {
    block_start_ = b_.size();
    for (auto at = steps.begin(); at != steps.end();) {
      const Step& step = *at;
      if (!step.inlined) EndLongBlock();
      if (tasks_.contains(&step)) {
        at += EmitTask(step);
        continue;
      }
      if (IsCall(step)) {
        const auto end = std::find_if_not(at, steps.end(), [&](const Step& next) { return callees_.contains(&next); });
        EmitCalls({std::exchange(at, end), end});
        continue;
      }
      ++at;
      switch (step.kind) {
        case Step::Kind::kKernel: EmitInlined(step); break;
        case Step::Kind::kCopy: EmitCopy(step.buffers[0], step.buffers[1]); break;
        case Step::Kind::kWhile: EmitWhile(step); break;
        case Step::Kind::kConditional: EmitConditional(step); break;
        case Step::Kind::kHostCall: EmitHostCall(step); break;
      }
    }
  }

  Functions& functions_;
  const plan::ProgramPlan& plan_;
  const schedule::Schedule& schedule_;
  ProgramModule& module_;
  const bool profile_;
  kernel::Builder b_;
  int64 threads_ = 1;  // the most that a callee uses
  int64 forked_ = 1;
  int64 worker_bytes_ = 0;
  int64 lone_bytes_ = 0;  // for a kernel that runs by itself, and so may use all workers' memory
  int64 block_start_ = 0;
  double seconds_ = 0;  // of this function itself
  Value arguments_;
  Value results_;
  Value arena_;
  Value context_;
  Value private_;
  Value frame_;
  Value addresses_;  // of the functions
  std::unordered_map<const Step*, Callee> callees_;
  std::unordered_map<const Step*, Callee> tasks_;
  std::map<int, int64> private_offsets_;  // by buffer
  std::unordered_map<int, Value> locals_;
  std::unordered_map<int, kernel::Registers> registers_;
};

}  // namespace

ProgramModule BuildModule(const driver::Choices& choices, bool profile, int64 constant_bytes) {
  Functions functions(choices);
  functions.module().tables_offset = RoundUp(std::max(constant_bytes, choices.plan.constant_bytes), kEntryBytes);
  FlowEmitter(functions, {kPointer, kPointer, kPointer, kPointer}, profile).WriteProgram();
  return std::move(functions.module());
}

std::vector<std::string_view> ConstantsOf(const plan::ProgramPlan& plan, std::span<const ProgramModule> modules) {
  static constexpr std::array<char, 64> kPadding = {};
  std::vector<std::string_view> pieces;
  int64 end = 0;
  const auto add = [&](int64 offset, std::span<const std::byte> bytes) {
    for (; end < offset; end += std::ssize(pieces.back()))
      pieces.emplace_back(kPadding.data(), std::min(offset - end, std::ssize(kPadding)));
    pieces.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    end += std::ssize(bytes);
  };
  for (const auto& [offset, literal] : plan.constants) add(offset, literal->bytes());
  for (const ProgramModule& module : modules) add(module.tables_offset, std::as_bytes(std::span(module.tables)));
  return pieces;
}

}  // namespace ingot::cpu

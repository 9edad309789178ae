#include "backends/cpu/scope.h"

#include "backends/cpu/abi.h"
#include "base/error.h"

namespace ingot::cpu {

Scope::Scope(kernel::Builder& builder, const plan::GraphPlan& plan, Value frame, Value worker,
             emit::FunctionSet* functions)
    : emit::Scope(builder, plan), builder_(builder), frame_(frame), worker_(worker), functions_(functions) {}

Value Scope::context() const {
  return builder_.Read({Scalar::kPointer}, builder_.Offset(frame_, builder_.Int(kContextEntry), kEntryBytes));
}

Value Scope::ScalarArgument(int64 number) const {
  const Value entry = builder_.Offset(frame_, builder_.Int(kFirstArgumentEntry + number), kEntryBytes);
  return builder_.Read({Scalar::kI64}, builder_.Read({Scalar::kPointer}, entry));
}

MemRef Scope::Scratch(Scalar scalar, const Dims& dims, const void* key) {
  Require(!is_inlined(), "an inlined kernel needs memory of its own");
  const int64 bytes = RoundUp(Product(dims) * BytesOf(scalar), 64);
  auto& [offset, held] = scratch_[key];
  if (key == nullptr || held < bytes) {
    offset = scratch_bytes_;
    held = bytes;
    scratch_bytes_ += bytes;
  }
  return {
      builder_.Offset(WorkerMemory(frame_, worker_), builder_.Int(kCounterBytes + offset), 1), scalar, dims, {}, true};
}

void Scope::ForEachItem(const schedule::Division& division, const std::function<void(const Index&)>& body) const {
  division.threads == 1 ? ForIndex(builder_, division.items, body) : ShareItems(frame_, worker_, division, body);
}

Value WorkerMemory(Value frame, Value worker) {
  kernel::Builder& b = frame.builder();
  const auto entry = [&](Scalar scalar, int number) {
    return b.Read({scalar}, b.Offset(frame, b.Int(number), kEntryBytes));
  };
  return b.Offset(entry(Scalar::kPointer, kWorkersEntry), worker * entry(Scalar::kI64, kWorkerBytesEntry), 1);
}

void ShareItems(Value frame, Value worker, const schedule::Division& division,
                const std::function<void(const Index&)>& body) {
  kernel::Builder& b = frame.builder();
  const int64 count = division.items;
  const int64 threads = division.threads;
  const int64 grain = division.grain;
  const int64 tasks = division.tasks();
  // A worker starts on its own share, which it is likely to have in cache, and then helps the others.
  b.For(threads, [&](Value turn) {
    const Value owner = Apply(kernel::Opcode::kURem, {worker + turn, threads});
    const Value first = Apply(kernel::Opcode::kUDiv, {owner * tasks, threads});
    const Value last = Apply(kernel::Opcode::kUDiv, {(owner + 1) * tasks, threads});
    const Value counter = WorkerMemory(frame, owner);
    b.Loop([&] {
      b.BreakIf(first + Convert(b.Poll(counter), Scalar::kI64) >= last);
      const Value task = first + Convert(b.FetchAdd(counter, b.Int(Scalar::kI32, 1)), Scalar::kI64);
      b.BreakIf(task >= last);
      if (grain == 1) return body(kernel::AsIndex(task, 0, count - 1));
      ForIndex(b, task * grain, Min((task + 1) * grain, count), count, body);
    });
  });
}

}  // namespace ingot::cpu

#include "backends/cpu/scope.h"

#include <utility>

#include "backends/cpu/abi.h"
#include "base/error.h"

namespace ingot::cpu {
namespace {

// Handing work over costs about a microsecond, and the data then sits in another core's cache.
constexpr double kCyclesPerThread = 8000;
constexpr double kCyclesPerTask = 4000;
constexpr int64 kTasksPerThread = 32;

}  // namespace

Scope::Scope(kernel::Builder& builder, const plan::GraphPlan& plan, Value frame, Value worker, int threads)
    : schedule::Scope(builder, plan), builder_(builder), frame_(frame), worker_(worker), threads_(threads) {}

Value Scope::WorkerMemory(Value worker) const {
  Require(!is_inlined(), "an inlined kernel needs memory of its own");
  const auto entry = [&](Scalar scalar, int number) {
    return builder_.Read({scalar}, builder_.Offset(frame_, builder_.Int(number), kEntryBytes));
  };
  return builder_.Offset(entry(Scalar::kPointer, kWorkersEntry), worker * entry(Scalar::kI64, kWorkerBytesEntry), 1);
}

Buffer Scope::Scratch(Scalar scalar, const Dims& dims, const void* key) {
  const int64 bytes = RoundUp(Product(dims) * BytesOf(scalar), 64);
  auto& [offset, held] = scratch_[key];
  if (key == nullptr || held < bytes) {
    offset = scratch_bytes_;
    held = bytes;
    scratch_bytes_ += bytes;
  }
  return {builder_.Offset(WorkerMemory(worker_), builder_.Int(kCounterBytes + offset), 1), scalar, dims, {}, true};
}

int Scope::ThreadsFor(double cycles) const { return cycles < 2 * kCyclesPerThread ? 1 : threads_; }

void Scope::ForEachItem(int64 count, double cycles, const std::function<void(const Index&)>& body) {
  const bool is_serial = count == 1 || ThreadsFor(cycles) == 1;
  const int64 threads = std::exchange(threads_, 1);
  if (is_serial) return ForIndex(builder_, count, body);
  is_parallel_ = true;
  const auto most =
      static_cast<int64>(std::min(cycles / kCyclesPerTask, static_cast<double>(kTasksPerThread * threads)));
  const int64 grain = CeilDiv(count, std::min(count, most));
  const int64 tasks = CeilDiv(count, grain);
  // A worker starts on its own share, which it is likely to have in cache, and then helps the others.
  builder_.For(threads, [&](Value turn) {
    const Value owner = Apply(kernel::Opcode::kURem, {worker_ + turn, threads});
    const Value first = Apply(kernel::Opcode::kUDiv, {owner * tasks, threads});
    const Value last = Apply(kernel::Opcode::kUDiv, {(owner + 1) * tasks, threads});
    const Value counter = WorkerMemory(owner);
    builder_.Loop([&] {
      builder_.BreakIf(first + Convert(builder_.Poll(counter), Scalar::kI64) >= last);
      const Value task = first + Convert(builder_.FetchAdd(counter, builder_.Int(Scalar::kI32, 1)), Scalar::kI64);
      builder_.BreakIf(task >= last);
      if (grain == 1) return body(kernel::AsIndex(task, 0, count - 1));
      ForIndex(builder_, task * grain, Min((task + 1) * grain, count), count, body);
    });
  });
}

int VectorWidth(const plan::Stage& stage, const kernel::Target& target) {
  const auto& costs = stage.cost_by_width;
  const int64 total = costs[0] + costs[1] + costs[2] + costs[3];
  int widest = 3;
  while (widest > 0 && 4 * costs[widest] <= total) --widest;
  return target.vector_bytes >> (total == 0 ? 2 : widest);
}

int Widening(const plan::Stage& stage, const kernel::Target& target) {
  constexpr int64 kMinCost = 20;
  constexpr int64 kMaxWidenedCost = 1200;
  constexpr int kMaxLanes = 64;  // what a mask holds
  constexpr double kCyclesForEachRegister = 10000;
  const double cycles = EstimateCycles(stage, stage.domain, target);
  int factor = stage.cost < kMinCost ? 1 : target.vector_registers / 8;
  while (factor > 1 && (factor * stage.cost > kMaxWidenedCost || factor * VectorWidth(stage, target) > kMaxLanes ||
                        factor * factor * kCyclesForEachRegister > 4 * cycles))
    factor /= 2;
  return factor;
}

double EstimateCycles(const plan::Stage& stage, const Dims& extents, const kernel::Target& target) {
  double points = 1;
  for (int64 extent : extents) points *= static_cast<double>(extent);
  if (stage.kind == plan::StageKind::kContraction) {
    const int64 lanes = target.vector_bytes / ByteWidth(stage.anchor()->type());
    const double outputs = points / static_cast<double>(Product(Pick(extents, stage.reduced)));
    const double used = static_cast<double>(std::min(lanes, stage.anchor()->dims().back()));
    // With few rows the time is that of reading the other operand.
    const double reading =
        static_cast<double>(stage.anchor()->operands[1]->size()) * points / static_cast<double>(stage.points());
    return (points / 2 + outputs * static_cast<double>(stage.cost) + 3 * reading) / used;
  }
  const auto streams = static_cast<double>(stage.reads.size() + stage.writes.size());
  return points * (static_cast<double>(stage.cost) / 2 + 2 * streams) / VectorWidth(stage, target);
}

}  // namespace ingot::cpu

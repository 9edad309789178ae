#include "backends/cpu/functions.h"

#include "backends/cpu/abi.h"
#include "backends/cpu/stages.h"

namespace ingot::cpu {
namespace {

// By array, the first element that a kernel touches. With that in its table of addresses, kernels that differ only in
// which rows they take, as the steps of an unrolled loop do, have the same code.
std::unordered_map<int, int64> FirstElements(const plan::Kernel& kernel) {
  std::unordered_map<int, int64> firsts;
  for (const plan::Stage& stage : kernel.stages) {
    for (const auto* accesses : {&stage.reads, &stage.writes}) {
      for (const plan::Access& access : *accesses) {
        const int64 first = std::max<int64>(access.offset.min(), 0);
        int64& least = firsts.try_emplace(access.array, first).first->second;
        least = std::min(least, first);
      }
    }
  }
  return firsts;
}

}  // namespace

const Functions::Callee& Functions::KernelOf(const plan::Step& caller) {
  const schedule::KernelSchedule& schedule = *choices_.schedule.steps.at(&caller).kernel;
  if (const auto known = kernels_.find(&schedule); known != kernels_.end()) return known->second;
  const plan::Step& step = *schedule.step;
  constexpr Scalar kPointer = Scalar::kPointer;
  kernel::Builder b(choices_.target, {kPointer, Scalar::kI64});
  const auto entry = [&](Scalar scalar, Value array, Value number) {
    return b.Read({scalar}, b.Offset(array, number, kEntryBytes));
  };
  const Value frame = b.Argument(0);
  const Value table = entry(kPointer, frame, b.Int(kTableEntry));
  std::vector<Value> pointers;
  for (int64 i = 0; i < std::ssize(step.buffers); ++i) {
    const Value base = entry(kPointer, frame, entry(Scalar::kI64, table, b.Int(2 * i)));
    pointers.push_back(b.Offset(base, entry(Scalar::kI64, table, b.Int(2 * i + 1)), 1));
  }
  Scope scope(b, *step.graph, frame, b.Argument(1), &set_);
  std::unordered_map<int, int64> firsts = FirstElements(*step.kernel);
  Dims shifts;
  for (const int array : step.kernel->arrays) {
    scope.Shift(array, firsts[array]);
    shifts.push_back(firsts[array] * ByteWidth(step.graph->arrays.ShapeOf(array).element_type()));
  }
  EmitKernel(scope, schedule, pointers);
  const auto* factoring = std::get_if<schedule::Factoring>(&schedule.stages[0].form);
  const int64 forked = factoring != nullptr ? factoring->threads : 1;
  const int64 threads = forked > 1 ? 1 : schedule.division.threads;
  const int64 worker_bytes = threads > 1 || scope.scratch_bytes() > 0 ? kCounterBytes + scope.scratch_bytes() : 0;
  return kernels_[&schedule] = {Add(b.Finish()), threads, worker_bytes, std::move(shifts), forked};
}

int64 Functions::AddTable(const Dims& entries) {
  const int64 offset = module_.tables_offset + std::ssize(module_.tables) * kEntryBytes;
  module_.tables.insert(module_.tables.end(), entries.begin(), entries.end());
  return offset;
}

}  // namespace ingot::cpu

#include "runtime/host.h"

#include <condition_variable>
#include <cstdio>
#include <map>
#include <mutex>

#include "base/error.h"
#include "ir/graph.h"

namespace ingot::runtime {
namespace {

struct CustomCalls {
  std::mutex mutex;
  std::map<std::string, CustomCallTarget, std::less<>> targets;
};

CustomCalls& TheCustomCalls() {
  static auto* const calls = new CustomCalls;  // never destroyed, since other threads may outlive main
  return *calls;
}

// All queues share these, so that whoever cancels a wait need not know on which queue it is.
struct QueueLock {
  std::mutex mutex;
  std::condition_variable changed;
};

QueueLock& TheQueueLock() {
  static auto* const lock = new QueueLock;
  return *lock;
}

// The operands as one value.
Literal OperandValue(const ir::HostCallSite& site, const void* const* operands) {
  return ReadArrays(ir::PackedShape(site.operand_shapes), operands);
}

void CallTarget(const ir::HostCallSite& site, const void* const* operands, void* const* results) {
  if (DoesNothing(site)) return;
  const CustomCallTarget target = FindCustomCall(site.name);
  if (target == nullptr) Unsupported("no custom call target named '{}' is registered", site.name);
  if (site.result_shape.is_tuple()) {
    Unsupported("the custom call '{}' returns {}, expected one array", site.name, ToString(site.result_shape));
  }
  CallWithAlias(target, site, operands, results[0]);
}

}  // namespace

std::vector<const void*> InResultsMemory(const ir::HostCallSite& site, const void* const* operands,
                                         void* const* results) {
  if (site.aliases.empty()) return {};
  const std::vector<Shape> shapes = Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes));
  std::vector<const void*> inputs(operands, operands + shapes.size());
  for (size_t i = 0; i < site.aliases.size(); ++i) {
    const int64 operand = site.aliases[i];
    if (operand < 0 || std::exchange(inputs[operand], results[i]) == results[i]) continue;
    std::copy_n(static_cast<const std::byte*>(operands[operand]), ByteSize(shapes[operand]),
                static_cast<std::byte*>(results[i]));
  }
  return inputs;
}

void CallWithAlias(CustomCallTarget target, const ir::HostCallSite& site, const void* const* operands, void* result) {
  std::vector<const void*> aliased = InResultsMemory(site, operands, &result);
  target(result, aliased.empty() ? const_cast<const void**>(operands) : aliased.data());
}

void RegisterCustomCall(std::string_view name, CustomCallTarget target) {
  if (target == nullptr) Fail("the custom call target for '{}' is null", name);
  CustomCalls& calls = TheCustomCalls();
  const std::lock_guard lock(calls.mutex);
  if (!calls.targets.emplace(name, target).second) Fail("there already is a custom call target named '{}'", name);
}

CustomCallTarget FindCustomCall(std::string_view name) {
  CustomCalls& calls = TheCustomCalls();
  const std::lock_guard lock(calls.mutex);
  const auto found = calls.targets.find(name);
  return found == calls.targets.end() ? nullptr : found->second;
}

void LiteralQueue::Push(Literal item) {
  const std::lock_guard lock(TheQueueLock().mutex);
  items_.push_back(std::move(item));
  TheQueueLock().changed.notify_all();
}

Literal LiteralQueue::Pop(const std::atomic<int32>* cancel) {
  const auto cancelled = [&] { return cancel != nullptr && *cancel != 0; };
  std::unique_lock lock(TheQueueLock().mutex);
  TheQueueLock().changed.wait(lock, [&] { return cancelled() || !items_.empty(); });
  if (cancelled()) throw Error(StatusCode::kCancelled, "the wait for a queued item was cancelled");
  Literal item = std::move(items_.front());
  items_.pop_front();
  return item;
}

void LiteralQueue::WakeAll() {
  const std::lock_guard lock(TheQueueLock().mutex);
  TheQueueLock().changed.notify_all();
}

void DefaultHost::Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) {
  switch (site.kind) {
    case ir::HostCallKind::kInfeed: {
      if (infeed_ == nullptr) Unsupported("the program has an infeed, but nothing feeds it here");
      const Literal item = infeed_->Pop(cancel_);
      if (!ShapeUtil::Compatible(item.shape(), site.result_shape)) {
        Fail("infeed: the queue's next item is {}, expected {}", ToString(item.shape()), ToString(site.result_shape));
      }
      WriteArrays(item, results);
      break;
    }
    case ir::HostCallKind::kOutfeed:
      if (outfeed_ == nullptr) Unsupported("the program has an outfeed, but nothing reads it here");
      outfeed_->Push(OperandValue(site, operands));
      break;
    case ir::HostCallKind::kTrace:
      std::fputs(fmt::format("{}: {}\n", site.name, OperandValue(site, operands).ToString()).c_str(), stderr);
      break;
    case ir::HostCallKind::kAssert:
      if (*static_cast<const std::byte*>(operands[0]) == std::byte{0}) Fail("{}", site.config);
      break;
    case ir::HostCallKind::kCustomCall: CallTarget(site, operands, results); break;
    default: Unsupported("the program communicates with other devices, but runs on one");
  }
}

Literal ReadArrays(const Shape& shape, const void* const* arrays) {
  std::vector<Literal> leaves;
  for (const Shape& leaf : Leaves(WithDefaultLayout(shape))) {
    const std::span<std::byte> bytes = leaves.emplace_back(AllocateLiteral(leaf)).bytes();
    std::copy_n(static_cast<const std::byte*>(*arrays++), bytes.size(), bytes.data());
  }
  return FromLeaves(shape, std::move(leaves));
}

void WriteArrays(const Literal& value, void* const* arrays) {
  if (value.shape() != WithDefaultLayout(value.shape())) {
    WriteArrays(WithDefaultLayout(value), arrays);
    return;
  }
  for (const Literal* leaf : Leaves(value)) std::ranges::copy(leaf->bytes(), static_cast<std::byte*>(*arrays++));
}

}  // namespace ingot::runtime

// The usual host of a running program: traces, custom calls, infeed and outfeed.
#pragma once

#include <atomic>
#include <deque>
#include <string_view>

#include "ir/host.h"

namespace ingot::runtime {

using CustomCallTarget = void (*)(void* out, const void** in);

// Throws on null and on a name already taken.
void RegisterCustomCall(std::string_view name, CustomCallTarget target);
// Null if there is none.
CustomCallTarget FindCustomCall(std::string_view name);

// Copies each aliased operand to its result, and gives the operands with those in their places. Empty if there is none.
std::vector<const void*> InResultsMemory(const ir::HostCallSite& site, const void* const* operands,
                                         void* const* results);
// Calls a target, with an aliased operand in the result's memory.
void CallWithAlias(CustomCallTarget target, const ir::HostCallSite& site, const void* const* operands, void* result);

// First in, first out, and safe to share between threads.
class LiteralQueue {
 public:
  void Push(Literal item);
  // Waits for an item. Throws if `cancel` is set first; whoever sets it calls WakeAll afterwards.
  Literal Pop(const std::atomic<int32>* cancel);
  static void WakeAll();

 private:
  std::deque<Literal> items_;
};

// Without a queue, the op that needs it fails the run.
class DefaultHost : public ir::Host {
 public:
  explicit DefaultHost(LiteralQueue* infeed = nullptr, LiteralQueue* outfeed = nullptr,
                       const std::atomic<int32>* cancel = nullptr)
      : infeed_(infeed), outfeed_(outfeed), cancel_(cancel) {}

  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override;
  const std::atomic<int32>* cancel_flag() const override { return cancel_; }

 private:
  LiteralQueue* infeed_;
  LiteralQueue* outfeed_;
  const std::atomic<int32>* cancel_;
};

// Copies between a value and its arrays, depth first, dense and row-major: the form in which a Host sees it.
Literal ReadArrays(const Shape& shape, const void* const* arrays);
void WriteArrays(const Literal& value, void* const* arrays);

}  // namespace ingot::runtime

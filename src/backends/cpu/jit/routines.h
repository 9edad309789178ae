// The machine code of this process, a function at a time, shared by all programs.
#pragma once

#include <atomic>

#include "backends/cpu/jit/source.h"

namespace ingot::cpu {

// Callers read `entry` at each call, so its code can be replaced while they run. The old code stays as long as it does.
class Routine {
 public:
  using Ptr = std::shared_ptr<Routine>;

  Routine(std::string digest, std::vector<Ptr> callees) : digest_(std::move(digest)), callees_(std::move(callees)) {}
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  ~Routine();

  // The one with this digest that a program uses, or used lately. Otherwise a new one, without code.
  static Ptr Find(const Source& source, std::vector<Ptr> callees);

  const std::vector<Ptr>& callees() const { return callees_; }
  const std::string& digest() const { return digest_; }
  const void* slot() const { return &entry_; }
  void* entry() const { return entry_.load(std::memory_order_acquire); }
  bool is_optimized() const { return is_optimized_; }

  // `owner` keeps the code's memory. Nothing changes if it has code as good already.
  void Install(void* entry, std::shared_ptr<void> owner, bool is_optimized);

 private:
  friend class Routines;

  const std::string digest_;
  const std::vector<Ptr> callees_;
  std::atomic<void*> entry_ = nullptr;
  std::atomic<bool> is_optimized_ = false;
  std::vector<std::shared_ptr<void>> owners_;
  bool is_recent_ = false;
};

// How many there are.
int64 RoutineCount();

// Copies each piece to pages of its own that can be run, and gives what owns them.
std::vector<std::shared_ptr<void>> MapCode(std::span<const std::string> pieces);

}  // namespace ingot::cpu

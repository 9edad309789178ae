// Ctrl-C. Python's own handler only notes a SIGINT for later, which would leave a long loop running.
#pragma once

#include <atomic>
#include <chrono>

#include "ingot/types.h"

namespace ingot::pjrt {

// A run, from the moment that it is asked for. After a SIGINT that Python handles, it is cancelled once it has been
// running for half a second. Shorter ones finish, so that an interrupted training loop keeps its state.
class Interruptible {
 public:
  explicit Interruptible(std::atomic<int32>& cancel);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  void Start() { start_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  friend class Watcher;

  std::atomic<int32>& cancel_;
  int64 earlier_interrupts_;
  std::atomic<Clock::time_point> start_ = Clock::time_point::max();
};

// As a SIGINT does.
void Interrupt();

}  // namespace ingot::pjrt

// Workers that spin for a while after a job, since the next one usually follows at once, and then sleep.
#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "base/float_mode.h"
#include "ingot/types.h"

namespace ingot::runtime {

class ThreadPool {
 public:
  using Task = int32 (*)(void* closure, int64 number);

  // The process's pool of this size, started on first use. The caller counts as one of the threads.
  static ThreadPool& Shared(int threads);

  // Threads of different teams get different pools from Shared. Every thread starts in team 0.
  static void JoinTeam(int number);

  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Runs task(closure, n) for each n below `count`, at most the threads, and returns when all are done. The caller runs
  // those that no worker has taken, and all of them if another caller has the pool. All have its floating-point mode.
  void Run(Task task, void* closure, int count);

 private:
  enum State : uint32 { kIdle, kPosted, kRunning, kAsleep, kStopped };
  struct alignas(64) Mailbox {
    std::atomic<uint32> state = kIdle;
    Task task = nullptr;
    void* closure = nullptr;
    FloatMode mode = FloatMode::kIeee;
  };

  void Work(int number);

  bool spins_;
  std::vector<Mailbox> mailboxes_;
  std::vector<std::thread> workers_;
  std::atomic<bool> busy_ = false;
};

}  // namespace ingot::runtime

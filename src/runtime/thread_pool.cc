#include "runtime/thread_pool.h"

#include <unistd.h>

#include <chrono>
#include <map>
#include <mutex>
#include <system_error>

#include "base/fork.h"
#include "base/machine.h"

namespace ingot::runtime {
namespace {

// Waking a sleeping thread takes 50 microseconds or more, and the gaps between kernels are mostly shorter than this.
constexpr std::chrono::microseconds kSpinTime{1000};
constexpr int kSpinsPerCheck = 256;

thread_local int team = 0;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool& ThreadPool::Shared(int threads) {
  // Threads do not survive a fork, so a child gets pools of its own. None is destroyed: one may be in use at exit.
  static std::mutex mutex;
  static auto& pools = *new std::map<std::tuple<pid_t, int, int>, std::unique_ptr<ThreadPool>>;
  static std::once_flag protected_once;
  std::call_once(protected_once, [] { ProtectFromFork(mutex); });
  const std::lock_guard lock(mutex);
  std::unique_ptr<ThreadPool>& pool = pools[{getpid(), team, threads}];
  if (!pool) pool = std::make_unique<ThreadPool>(threads);
  return *pool;
}

void ThreadPool::JoinTeam(int number) { team = number; }

ThreadPool::ThreadPool(int threads) : spins_(threads <= DefaultThreadCount()), mailboxes_(threads) {
  try {
    for (int number = 1; number < threads; ++number) workers_.emplace_back([this, number] { Work(number); });
  } catch (const std::system_error&) {
    return;  // the caller runs the tasks of workers that could not start
  }
}

ThreadPool::~ThreadPool() {
  for (Mailbox& mailbox : mailboxes_) {
    mailbox.state = kStopped;
    mailbox.state.notify_one();
  }
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Work(int number) {
  Mailbox& mailbox = mailboxes_[number];
  auto idle_since = std::chrono::steady_clock::time_point::max();
  for (int spins = 1;; ++spins) {
    uint32 state = mailbox.state.load(std::memory_order_acquire);
    if (state == kStopped) return;
    if (state == kPosted && mailbox.state.compare_exchange_strong(state, kRunning)) {
      const ScopedFloatMode mode(mailbox.mode);
      mailbox.task(mailbox.closure, number);
      mailbox.state.store(kIdle, std::memory_order_release);
      idle_since = std::chrono::steady_clock::time_point::max();
      spins = 0;
    } else if (spins % kSpinsPerCheck != 0) {
      Pause();
    } else {
      spins = 0;
      const auto now = std::chrono::steady_clock::now();
      idle_since = std::min(idle_since, now);
      state = kIdle;
      if ((!spins_ || now - idle_since > kSpinTime) && mailbox.state.compare_exchange_strong(state, kAsleep)) {
        mailbox.state.wait(kAsleep);
        idle_since = std::chrono::steady_clock::time_point::max();
      } else {
        std::this_thread::yield();  // the caller may be waiting for this very processor
      }
    }
  }
}

void ThreadPool::Run(Task task, void* closure, int count) {
  if (busy_.exchange(true, std::memory_order_acquire)) {
    for (int number = 0; number < count; ++number) task(closure, number);
    return;
  }
  const FloatMode mode = ScopedFloatMode::Current();
  for (int number = 1; number < count; ++number) {
    Mailbox& mailbox = mailboxes_[number];
    mailbox.task = task;
    mailbox.closure = closure;
    mailbox.mode = mode;
    if (mailbox.state.exchange(kPosted) == kAsleep) mailbox.state.notify_one();
  }
  task(closure, 0);
  for (int number = 1; number < count; ++number) {
    std::atomic<uint32>& state = mailboxes_[number].state;
    if (uint32 posted = kPosted; state.load() == kPosted && state.compare_exchange_strong(posted, kIdle))
      task(closure, number);
    for (int spins = 1; state.load(std::memory_order_acquire) == kRunning; ++spins) {
      if (spins % kSpinsPerCheck == 0) std::this_thread::yield();
      Pause();
    }
  }
  busy_.store(false, std::memory_order_release);
}

}  // namespace ingot::runtime

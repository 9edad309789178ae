#include "pjrt/interrupts.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "base/fork.h"
#include "pjrt/python.h"

namespace ingot::pjrt {
namespace {

using Time = std::chrono::steady_clock::time_point;
using namespace std::chrono_literals;

// A shorter run is left to finish.
constexpr auto kGraceTime = 500ms;
// Launchers pass one Ctrl-C on several times.
constexpr auto kMinTimeToSecondSignal = 1s;
// Ample for JAX to get from Python into the plugin, or back.
constexpr auto kHandoverTime = 20ms;
constexpr auto kPollTime = 10ms;
constexpr Time kNever{};

// All that the signal's handler touches.
std::atomic<Time> last_signal = kNever;
std::atomic<Time> last_resent = kNever;
std::atomic<Time> hold_until = kNever;
std::atomic<bool> is_held = false;
std::atomic<void (*)(int)> next_handler = nullptr;
sem_t wake_watcher;

Time Now() { return std::chrono::steady_clock::now(); }

// Python runs its handlers on this thread alone.
bool IsMainThread() {
  static thread_local const bool is_main = syscall(SYS_gettid) == getpid();  // glibc 2.28 has no gettid
  return is_main;
}

void OnSignal(int number) {
  // A handler that was put over this one, and that this one was then put over, leads back here.
  static std::atomic<bool> is_handling = false;
  if (is_handling.exchange(true)) return;
  if (Now() - last_resent.exchange(kNever) > kGraceTime) last_signal = Now();
  if (Now() < hold_until.load()) {
    is_held = true;
  } else {
    next_handler.load()(number);
  }
  sem_post(&wake_watcher);
  is_handling = false;
}

}  // namespace

class Watcher {
 public:
  static Watcher& Get() {
    static auto* const watcher = new Watcher;  // never destroyed, since its thread never ends
    return *watcher;
  }

  // Makes sure of the thread and of the handler, which Python may have set anew.
  void Watch(Interruptible* run = nullptr) {
    const std::lock_guard lock(mutex_);
    if (!has_thread_) {
      std::thread([this] { Serve(); }).detach();
      has_thread_ = true;
    }
    if (run != nullptr) runs_.push_back(run);
    struct sigaction action = {};
    sigaction(SIGINT, nullptr, &action);
    if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        action.sa_handler == OnSignal) {
      return;
    }
    next_handler = action.sa_handler;
    action.sa_handler = OnSignal;
    sigaction(SIGINT, &action, nullptr);
  }

  void Remove(Interruptible* run) {
    const std::lock_guard lock(mutex_);
    std::erase(runs_, run);
  }

  std::atomic<Time> cancel_before = kNever;
  std::atomic<pthread_t> main_thread = {};

 private:
  Watcher() {
    sem_init(&wake_watcher, 0, 0);
    ProtectFromFork(mutex_, [this] {
      sem_init(&wake_watcher, 0, 0);
      runs_.clear();
      has_thread_ = false;
      hold_until = kNever;
      is_held = false;
    });
  }

  void Serve() {
    for (;;) {
      sem_wait(&wake_watcher);
      for (bool is_busy = true; is_busy; std::this_thread::sleep_for(kPollTime)) {
        // Sent again, since only a signal wakes a thread that sleeps or reads.
        if (Now() >= hold_until.load() && is_held.exchange(false)) {
          last_resent = Now();
          pthread_kill(main_thread, SIGINT);
        }
        const PythonHooks* python = python_is_exiting ? nullptr : python_hooks.load();
        is_busy = Review(IsAnyAwaited() && python != nullptr && python->interrupt_raises() != 0) || is_held;
      }
    }
  }

  // Asked apart from Review, since Python's lock cannot be waited for while holding this one.
  bool IsAnyAwaited() {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(runs_, [](Interruptible* run) { return run->interrupted_ && run->is_awaited_by_main_; });
  }

  // Returns whether any run is left that may yet have to be cancelled.
  bool Review(bool interrupt_raises) {
    const std::lock_guard lock(mutex_);
    const Time signal = last_signal;
    bool any = false;
    for (Interruptible* run : runs_) {
      const bool is_new = !run->interrupted_ && signal > run->asked_;
      if (is_new) run->interrupted_ = signal;
      const bool is_forced =
          run->asked_ < cancel_before.load() || signal - run->interrupted_.value_or(signal) >= kMinTimeToSecondSignal;
      any = any || run->interrupted_ || is_forced;
      if ((!run->interrupted_ && !is_forced) || is_new || Now() - kGraceTime < run->started_.load()) continue;
      if (is_forced || (run->demand_ && run->demand_->expired()) || (run->is_awaited_by_main_ && interrupt_raises)) {
        run->cancel_();
      } else if (Now() - *run->interrupted_ > kMinTimeToSecondSignal && !std::exchange(run->is_announced_, true)) {
        std::fputs("ingot: a call is still running. Ctrl-C again cancels it, and loses its results.\n", stderr);
      }
    }
    return any;
  }

  std::mutex mutex_;
  std::vector<Interruptible*> runs_;
  bool has_thread_ = false;
};

Interruptible::Interruptible(std::function<void()> cancel, const std::shared_ptr<Demand>& demand)
    : cancel_(std::move(cancel)), demand_(demand ? std::optional<std::weak_ptr<Demand>>(demand) : std::nullopt) {
  Watcher::Get().Watch(this);
}

Interruptible::~Interruptible() { Watcher::Get().Remove(this); }

void Interruptible::Start(bool is_awaited) {
  if (is_awaited && IsMainThread()) is_awaited_by_main_ = true;
  started_ = Now();
}

Handover::Handover() {
  if (!IsMainThread() || hold_until.load() == Time::max()) return;
  Watcher::Get().Watch();
  Watcher::Get().main_thread = pthread_self();
  is_outermost_ = true;
  hold_until = Time::max();
}

Handover::~Handover() {
  if (!is_outermost_) return;
  const PythonHooks* python = python_hooks;
  if (python != nullptr && !python_is_exiting && is_held.exchange(false)) python->interrupt_soon();
  hold_until = Now() + kHandoverTime;
}

void CancelLongRuns() {
  Watcher::Get().cancel_before = Now();
  sem_post(&wake_watcher);
}

}  // namespace ingot::pjrt

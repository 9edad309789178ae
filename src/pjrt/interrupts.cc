#include "pjrt/interrupts.h"

#include <semaphore.h>

#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

namespace ingot::pjrt {
namespace {

constexpr std::chrono::milliseconds kGraceTime{500};
constexpr std::chrono::milliseconds kPollTime{20};

// All that the signal's handler touches.
std::atomic<int64> interrupts = 0;
std::atomic<bool> is_watching = false;
std::atomic<void (*)(int)> next_handler = nullptr;
sem_t wake_watcher;

void OnSignal(int number) {
  // A handler that was put over this one, and that this one was then put over, leads back here.
  static std::atomic<bool> is_handling = false;
  if (is_handling.exchange(true)) return;
  Interrupt();
  next_handler.load()(number);
  is_handling = false;
}

// Python may have set a handler anew since the last run.
void InstallHandler() {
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

}  // namespace

class Watcher {
 public:
  static Watcher& Get() {
    static auto* const watcher = new Watcher;  // never destroyed, since its thread never ends
    return *watcher;
  }

  void Add(Interruptible* run) {
    const std::lock_guard lock(mutex_);
    InstallHandler();
    runs_.push_back(run);
  }

  void Remove(Interruptible* run) {
    const std::lock_guard lock(mutex_);
    std::erase(runs_, run);
  }

 private:
  Watcher() {
    sem_init(&wake_watcher, 0, 0);
    is_watching = true;
    std::thread([this] {
      for (;;) {
        sem_wait(&wake_watcher);
        while (CancelLongRuns()) std::this_thread::sleep_for(kPollTime);
      }
    }).detach();
  }

  // Returns whether any run from before the last interrupt is left.
  bool CancelLongRuns() {
    const std::lock_guard lock(mutex_);
    bool any = false;
    for (Interruptible* run : runs_) {
      if (run->earlier_interrupts_ == interrupts) continue;
      any = true;
      if (Interruptible::Clock::now() - kGraceTime > run->start_.load()) run->cancel_ = 1;
    }
    return any;
  }

  std::mutex mutex_;
  std::vector<Interruptible*> runs_;
};

Interruptible::Interruptible(std::atomic<int32>& cancel) : cancel_(cancel), earlier_interrupts_(interrupts) {
  Watcher::Get().Add(this);
}

Interruptible::~Interruptible() { Watcher::Get().Remove(this); }

void Interrupt() {
  ++interrupts;
  if (is_watching) sem_post(&wake_watcher);
}

}  // namespace ingot::pjrt

#include "base/background.h"

#include <pthread.h>

#include <condition_variable>
#include <map>
#include <thread>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/fork.h"

namespace ingot {
namespace {

enum class Activity : std::uint8_t { kIdle, kStepping, kExitedIdle, kExitedStepping };

std::atomic<Activity> activity = Activity::kIdle;
thread_local std::mutex* held_while_stepping = nullptr;

// Allows no further step. Gives whether none is under way.
bool CloseBackground() {
  for (Activity now = activity; now == Activity::kIdle || now == Activity::kStepping;)
    activity.compare_exchange_weak(now, now == Activity::kIdle ? Activity::kExitedIdle : Activity::kExitedStepping);
  return activity == Activity::kExitedIdle;
}

}  // namespace

class Background {
 public:
  using Clock = BackgroundJob::Clock;

  static Background& Get() {
    static auto* const background = new Background;  // never destroyed, since its thread outlives main
    return *background;
  }

  void Add(BackgroundJob& job, Clock::time_point due) {
    if (job.process_ == process_ && job.due_.load() <= due) return;
    const std::lock_guard lock(mutex_);
    if (!has_thread_) std::thread(&Background::Work, this).detach();
    has_thread_ = true;
    if (queue_.size() >= prune_at_) {  // a freed job holds memory until its entry goes, which may be long in coming
      std::erase_if(queue_, [](const auto& entry) { return entry.second.expired(); });
      prune_at_ = 2 * queue_.size() + 16;
    }
    queue_.emplace(due, job.weak_from_this());
    job.due_ = due;
    job.process_ = process_.load();
    wake_.notify_one();
  }

 private:
  Background() {
    ProtectFromFork(stepping_);
    ProtectFromFork(mutex_, [this] {
      Abandon(wake_);
      has_thread_ = false;
      queue_.clear();
      ++process_;
      activity = Activity::kIdle;
    });
  }

  std::pair<Clock::time_point, std::weak_ptr<BackgroundJob>> Next() {
    std::unique_lock lock(mutex_);
    for (;;) {
      if (queue_.empty()) {
        wake_.wait(lock);
      } else if (const Clock::time_point due = queue_.begin()->first; due > Clock::now()) {
        wake_.wait_until(lock, due);
      } else {
        return {due, std::move(queue_.extract(queue_.begin()).mapped())};
      }
    }
  }

  void Work() {
    const ScopedFloatMode ieee;
    pthread_setname_np(pthread_self(), "ingot-compiler");
    held_while_stepping = &stepping_;
    const auto change = [](Activity from, Activity to) { return activity.compare_exchange_strong(from, to); };
    for (;;) {
      const auto [due, next] = Next();
      const std::lock_guard lock(stepping_);
      for (bool has_more = true; has_more;) {
        PauseForFork();
        if (!change(Activity::kIdle, Activity::kStepping)) return;
        has_more = false;
        if (const std::shared_ptr<BackgroundJob> job = next.lock(); job != nullptr && job->due_.load() == due) {
          static_cast<void>(Guard([&] { has_more = job->Step(); }));
          if (!has_more) job->due_ = Clock::time_point::max();
        }
        change(Activity::kStepping, Activity::kIdle);
      }
    }
  }

  std::mutex mutex_;
  std::mutex stepping_;
  std::condition_variable wake_;
  std::multimap<Clock::time_point, std::weak_ptr<BackgroundJob>> queue_;
  size_t prune_at_ = 0;
  std::atomic<int> process_ = 0;
  bool has_thread_ = false;
};

void BackgroundJob::Schedule(Clock::time_point due) { Background::Get().Add(*this, due); }

void PauseForFork() {
  if (held_while_stepping != nullptr) YieldToFork(*held_while_stepping);
}

}  // namespace ingot

// A step that is under way at exit still needs this binary's static objects, LLVM's among them. Rather than wait for
// it, the exit leaves them alone. The linker sends here each registration of a destructor.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __real___cxa_atexit(void (*destroy)(void*), void* object, void* binary);
extern "C" int __wrap___cxa_atexit(void (*destroy)(void*), void* object, void* binary) {
  using Destructor = std::pair<void (*)(void*), void*>;
  const auto guarded = [](void* registered) {
    const std::unique_ptr<Destructor> destructor(static_cast<Destructor*>(registered));
    if (ingot::CloseBackground()) destructor->first(destructor->second);
  };
  return __real___cxa_atexit(guarded, new Destructor(destroy, object), binary);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

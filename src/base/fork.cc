#include "base/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>
#include <vector>

namespace ingot {
namespace {

struct ForkGuards {
  std::atomic<int> waiting = 0;
  std::mutex own;
  std::vector<std::mutex*> mutexes;
  std::vector<std::function<void()>> resets;
};

ForkGuards& TheForkGuards() {
  static auto* const guards = new ForkGuards;  // never destroyed, since other threads may outlive main
  return *guards;
}

// Threads take these in various orders, so it backs off rather than waits while it holds any.
void LockForFork() {
  ForkGuards& guards = TheForkGuards();
  ++guards.waiting;
  for (;; std::this_thread::yield()) {
    guards.own.lock();
    size_t held = 0;
    while (held < guards.mutexes.size() && guards.mutexes[held]->try_lock()) ++held;
    if (held == guards.mutexes.size()) return;
    while (held > 0) guards.mutexes[--held]->unlock();
    guards.own.unlock();
  }
}

void UnlockAfterFork() {
  for (std::mutex* mutex : TheForkGuards().mutexes) mutex->unlock();
  TheForkGuards().own.unlock();
  --TheForkGuards().waiting;
}

void ResetInChild() {
  UnlockAfterFork();
  TheForkGuards().waiting = 0;
  const std::vector<std::function<void()>> resets = TheForkGuards().resets;  // one may lead to another being added
  for (const std::function<void()>& reset : resets) reset();
}

}  // namespace

void YieldToFork(std::mutex& mutex) {
  if (TheForkGuards().waiting == 0) return;
  mutex.unlock();
  while (TheForkGuards().waiting > 0) std::this_thread::yield();
  mutex.lock();
}

void ProtectFromFork(std::mutex& mutex, std::function<void()> reset) {
  static const int registered = pthread_atfork(LockForFork, UnlockAfterFork, ResetInChild);
  static_cast<void>(registered);
  ForkGuards& guards = TheForkGuards();
  const std::lock_guard lock(guards.own);
  guards.mutexes.push_back(&mutex);
  if (reset) guards.resets.push_back(std::move(reset));
}

}  // namespace ingot

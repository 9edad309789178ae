// A child of fork() has one thread, so a mutex that another thread held would stay locked, and work that another thread
// was to do would never end.
#pragma once

#include <functional>
#include <mutex>

namespace ingot {

// From now on every fork waits for the mutex, which must never be destroyed, and the child then calls `reset`.
void ProtectFromFork(std::mutex& mutex, std::function<void()> reset = {});

// For a thread that holds such a mutex for long: lets go of it while a fork waits.
void YieldToFork(std::mutex& mutex);

// Makes anew an object whose state belongs to the parent's threads, such as a thread or a condition variable.
template <class T>
void Abandon(T& object) {
  new (&object) T();
}

}  // namespace ingot

// The outcome of work that may not have ended yet.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "ingot/status.h"

namespace ingot::pjrt {

class Completion {
 public:
  using Callback = std::function<void(const Status&)>;

  bool done() const { return done_.load(std::memory_order_acquire); }
  const Status& Wait() const {
    done_.wait(false, std::memory_order_acquire);
    return status_;
  }

  // Once only.
  void Finish(Status status) {
    std::unique_lock lock(mutex_);
    status_ = std::move(status);
    done_.store(true, std::memory_order_release);
    const std::vector<Callback> callbacks = std::move(callbacks_);
    lock.unlock();
    done_.notify_all();
    for (const Callback& callback : callbacks) callback(status_);
  }

  // Calls at once if it is done, and otherwise on the thread that finishes it.
  void Then(Callback callback) {
    std::unique_lock lock(mutex_);
    if (!done()) return callbacks_.push_back(std::move(callback));
    lock.unlock();
    callback(status_);
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> done_ = false;
  Status status_;
  std::vector<Callback> callbacks_;
};

using CompletionPtr = std::shared_ptr<Completion>;

}  // namespace ingot::pjrt

// The order in which a device does its work.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "pjrt/completion.h"

namespace ingot::pjrt {

// One mutex guards every queue and every buffer's state. So reading a call's arguments and queueing it on several
// devices is one step, and all devices see calls in the same order.
using Lock = std::unique_lock<std::mutex>;
Lock LockDevices();

// Whether this thread is inside a job, as the Python function of a callback is.
bool IsInsideJob();

// Jobs run one at a time and in order, on the queue's thread or on the caller's. So a job may overwrite an array that
// earlier ones read.
class Queue {
 public:
  struct Job {
    std::function<void()> work;  // may throw
    CompletionPtr completion;
  };

  explicit Queue(int number) : number_(number) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  // Waits for the jobs, but not for long loops.
  ~Queue();

  bool IsIdle() const { return !running_ && jobs_.empty(); }
  // These two let go of the lock while they wait. A bound on the jobs is a bound on the memory for their results.
  void WaitForRoom(Lock& lock);
  void WaitUntilIdle(Lock& lock);

  void Push(const Lock& lock, Job job);
  // Unlocks, and runs the job before it returns. The queue must be idle, unless the caller is inside a job.
  void RunHere(Lock& lock, Job job);

 private:
  void Serve();
  void Run(Lock& lock, Job job);

  int number_;
  std::deque<Job> jobs_;
  bool running_ = false;
  bool closing_ = false;
  std::condition_variable has_work_;
  std::thread thread_;
};

}  // namespace ingot::pjrt

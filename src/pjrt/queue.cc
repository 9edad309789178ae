#include "pjrt/queue.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "pjrt/interrupts.h"
#include "runtime/thread_pool.h"

namespace ingot::pjrt {
namespace {

constexpr size_t kMaxWaitingJobs = 8;
constexpr std::chrono::seconds kMaxWaitAtExit{10};

struct Shared {
  std::mutex mutex;
  std::condition_variable job_ended;
  int64 queued = 0;  // pushed and not yet finished, over all queues
};

Shared& TheShared() {
  static auto* const shared = new Shared;  // never destroyed, since other threads may outlive main
  return *shared;
}

thread_local bool is_inside_job = false;

// Jobs use objects that exit() is about to destroy, and other processes may be waiting for their collectives.
void FinishJobsAtExit() {
  static const pid_t owner = getpid();
  static const int registered = std::atexit([] {
    if (getpid() != owner) return;
    Interrupt();
    Lock lock = LockDevices();
    TheShared().job_ended.wait_for(lock, kMaxWaitAtExit, [] { return TheShared().queued == 0; });
  });
  static_cast<void>(registered);
}

}  // namespace

Lock LockDevices() { return Lock(TheShared().mutex); }
bool IsInsideJob() { return is_inside_job; }

Queue::~Queue() {
  if (!thread_.joinable()) return;
  Lock lock = LockDevices();
  if (!IsIdle()) Interrupt();
  closing_ = true;
  lock.unlock();
  has_work_.notify_one();
  thread_.join();
}

void Queue::WaitForRoom(Lock& lock) {
  TheShared().job_ended.wait(lock, [&] { return is_inside_job || jobs_.size() < kMaxWaitingJobs; });
}

void Queue::WaitUntilIdle(Lock& lock) {
  TheShared().job_ended.wait(lock, [&] { return is_inside_job || IsIdle(); });
}

void Queue::Push(const Lock& /*lock*/, Job job) {
  if (!thread_.joinable()) {
    FinishJobsAtExit();
    thread_ = std::thread([this] { Serve(); });
  }
  jobs_.push_back(std::move(job));
  ++TheShared().queued;
  has_work_.notify_one();
}

void Queue::RunHere(Lock& lock, Job job) {
  if (!is_inside_job) return Run(lock, std::move(job));
  lock.unlock();
  job.completion->Finish(Guard(job.work));
}

void Queue::Serve() {
  for (Lock lock = LockDevices();; TheShared().job_ended.notify_all()) {
    has_work_.wait(lock, [&] { return !running_ && (closing_ || !jobs_.empty()); });
    if (jobs_.empty()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    Run(lock, std::move(job));
    lock.lock();
    --TheShared().queued;
  }
}

// Whoever waits for the job finds its memory freed and the queue idle.
void Queue::Run(Lock& lock, Job job) {
  running_ = true;
  lock.unlock();
  runtime::ThreadPool::JoinTeam(number_);
  is_inside_job = true;
  Status status = Guard(std::exchange(job.work, nullptr));
  is_inside_job = false;
  lock.lock();
  running_ = false;
  if (closing_ || !jobs_.empty()) has_work_.notify_one();
  lock.unlock();
  job.completion->Finish(std::move(status));
  TheShared().job_ended.notify_all();
}

}  // namespace ingot::pjrt

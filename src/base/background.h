// One thread for work that nobody waits for. The process may exit or fork at any time while it runs.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>

namespace ingot {

class BackgroundJob : public std::enable_shared_from_this<BackgroundJob> {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~BackgroundJob() = default;

  // Has it start at that time, unless it is to start sooner. It is dropped when its last owner lets go.
  void Schedule(Clock::time_point due);

 private:
  friend class Background;

  // Does a short part of the work, and gives whether there is more. An exception ends the job.
  virtual bool Step() = 0;

  std::atomic<Clock::time_point> due_ = Clock::time_point::max();
  std::atomic<int> process_ = 0;  // how many forks lay behind the one that scheduled it
};

// A step that takes long calls this now and then, holding no lock, so that a fork need not wait for its end. On other
// threads it does nothing.
void PauseForFork();

}  // namespace ingot

// Times the phases of a compilation.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <vector>

namespace ingot::runtime {

using Clock = std::chrono::steady_clock;

inline double Seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }
inline double SecondsSince(Clock::time_point start) { return Seconds(Clock::now() - start); }

struct PhaseTime {
  std::string name;
  double seconds = 0;
};

class PhaseTimer {
 public:
  PhaseTimer() = default;
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { latest_ = ""; }

  // Ends the phase before it.
  void Begin(const char* name) {
    if (!phases_.empty()) phases_.back().seconds = SecondsSince(start_);
    start_ = Clock::now();
    phases_.push_back({name});
    latest_ = name;
  }

  std::vector<PhaseTime> Finish() {
    phases_.back().seconds = SecondsSince(start_);
    return std::move(phases_);
  }

  // The phase that a compilation in this process began last, or "" if that is over. For showing progress.
  static const char* Latest() { return latest_; }

 private:
  static inline std::atomic<const char*> latest_ = "";
  Clock::time_point start_;
  std::vector<PhaseTime> phases_;
};

}  // namespace ingot::runtime

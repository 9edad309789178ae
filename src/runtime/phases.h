// Times the phases of a compilation.
#pragma once

#include <chrono>
#include <utility>

#include "runtime/backend.h"

namespace ingot::runtime {

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class PhaseTimer {
 public:
  // Ends the phase that began with the timer, or when the last one ended.
  void Finish(const char* name) { phases_.push_back({name, SecondsSince(std::exchange(start_, Clock::now()))}); }
  const std::vector<PhaseTime>& phases() const { return phases_; }

 private:
  Clock::time_point start_ = Clock::now();
  std::vector<PhaseTime> phases_;
};

}  // namespace ingot::runtime

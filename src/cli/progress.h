// A line on the terminal that says what a long command is doing.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "runtime/phases.h"

namespace ingot::cli {

// It appears on standard error after half a second, if that is a terminal, and is wiped on destruction.
class Progress {
 public:
  explicit Progress(std::string activity);
  ~Progress();

  void Set(std::string activity);
  // Prints on standard output, above the line.
  void Print(const std::string& text);

 private:
  void Redraw();
  void Wipe();

  const runtime::Clock::time_point start_ = runtime::Clock::now();
  std::mutex mutex_;
  std::condition_variable ended_;
  std::string activity_;
  bool is_over_ = false;
  bool is_drawn_ = false;
  std::thread drawer_;
};

}  // namespace ingot::cli

// What a program knows about its kernels, and the times that a profiled one gathers.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "ingot/types.h"
#include "runtime/phases.h"

namespace ingot::runtime {

struct KernelReport {
  std::string name;
  std::string operations;  // what was fused into it
  std::string location;
  int64 flops = 0;  // per call
  int64 bytes = 0;  // read and written per call
  int64 step = 0;   // its plan::Step::time
  int64 calls = 0;  // these two add up over all runs, and only with Options::profile
  double seconds = 0;
};

// One call of a kernel, or one worker's part in it.
struct Span {
  static constexpr int64 kWholeCall = -1;

  int64 kernel;
  int64 worker;
  Clock::time_point start;
  Clock::time_point end;
};

// Safe to use from several threads.
class Profile {
 public:
  static constexpr size_t kMaxSpans = 200'000;

  explicit Profile(std::vector<KernelReport> kernels = {}) : kernels_(std::move(kernels)) {}

  void Record(const Span& span);
  std::vector<KernelReport> kernels() const;
  // The first kMaxSpans since the last call.
  std::vector<Span> TakeSpans();

 private:
  mutable std::mutex mutex_;
  std::vector<KernelReport> kernels_;
  std::vector<Span> spans_;
};

}  // namespace ingot::runtime

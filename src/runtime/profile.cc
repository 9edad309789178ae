#include "runtime/profile.h"

#include <utility>

namespace ingot::runtime {

void Profile::Record(const Span& span) {
  const std::lock_guard lock(mutex_);
  if (spans_.size() < kMaxSpans) spans_.push_back(span);
  if (span.worker != Span::kWholeCall) return;
  ++kernels_[span.kernel].calls;
  kernels_[span.kernel].seconds += Seconds(span.end - span.start);
}

std::vector<KernelReport> Profile::kernels() const {
  const std::lock_guard lock(mutex_);
  return kernels_;
}

std::vector<Span> Profile::TakeSpans() {
  const std::lock_guard lock(mutex_);
  return std::exchange(spans_, {});
}

}  // namespace ingot::runtime

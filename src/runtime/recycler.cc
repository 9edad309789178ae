#include "runtime/recycler.h"

namespace ingot::runtime {
namespace {

constexpr std::chrono::seconds kLongestWait{10};

}  // namespace

// The block that was freed last is the likeliest to be in cache.
std::byte* Recycler::Take(int64 bytes) {
  const std::lock_guard lock(mutex_);
  const auto [first, last] = by_size_.equal_range(bytes);
  if (first == last) return nullptr;
  const auto found = std::prev(last);
  std::byte* memory = found->second->memory;
  idle_.erase(found->second);
  by_size_.erase(found);
  idle_bytes_ -= bytes;
  return memory;
}

void Recycler::Give(std::byte* block, int64 bytes) {
  if (bytes > limit_) return release_(block, bytes);
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  by_size_.emplace(bytes, idle_.insert(idle_.end(), {block, bytes, now}));
  idle_bytes_ += bytes;
  while (idle_bytes_ > limit_ || now - idle_.front().since > kLongestWait) ReleaseOldest();
}

void Recycler::ReleaseAll() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty()) ReleaseOldest();
}

void Recycler::ReleaseOldest() {
  const Block oldest = idle_.front();
  by_size_.erase(by_size_.lower_bound(oldest.bytes));  // equal keys are in order of arrival
  idle_.pop_front();
  idle_bytes_ -= oldest.bytes;
  release_(oldest.memory, oldest.bytes);
}

}  // namespace ingot::runtime

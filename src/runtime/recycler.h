// Keeps freed blocks for the next request of their size, where getting memory from the system is slow.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "ingot/types.h"

namespace ingot::runtime {

// Safe to call from several threads.
class Recycler {
 public:
  using Release = std::function<void(std::byte* block, int64 bytes)>;

  // The blocks that wait longest are released, to keep at most `limit` bytes, and none for long.
  Recycler(int64 limit, Release release) : limit_(limit), release_(std::move(release)) {}

  // Null if none of that size is kept.
  std::byte* Take(int64 bytes);
  void Give(std::byte* block, int64 bytes);
  void ReleaseAll();

 private:
  using Clock = std::chrono::steady_clock;
  struct Block {
    std::byte* memory;
    int64 bytes;
    Clock::time_point since;
  };

  void ReleaseOldest();

  const int64 limit_;
  const Release release_;
  std::mutex mutex_;
  std::list<Block> idle_;  // oldest first
  std::multimap<int64, std::list<Block>::iterator> by_size_;
  int64 idle_bytes_ = 0;
};

}  // namespace ingot::runtime

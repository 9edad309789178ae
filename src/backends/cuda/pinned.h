// The host's memory that the device reaches by itself. Every call needs the device's context to be current.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "backends/cuda/driver.h"

namespace ingot::cuda {

// Copies go through two buffers in turn, so that the host fills or empties one while the other is on its way.
class Transfers {
 public:
  // This does not wait for the stream, unless both buffers are still in use.
  void Write(Address to, const std::byte* from, int64 bytes, Handle stream);
  void Read(std::byte* to, Address from, int64 bytes, Handle stream);

 private:
  struct Chunk {
    std::byte* memory = nullptr;
    Handle used = nullptr;  // an event
  };
  // The next one, once it is free.
  const Chunk& Take();

  std::mutex mutex_;
  std::array<Chunk, 2> chunks_;
  size_t next_ = 0;
};

// Words that a running kernel can poll.
class Flags {
 public:
  struct Word {
    volatile int32* host = nullptr;
    Address device = 0;
  };
  // One that holds 0, and is the caller's.
  Word Take();
  // Gives `enqueue` one that follows the host's flag until the stream is idle.
  void Watch(const std::atomic<int32>& flag, Handle stream, const std::function<void(Address)>& enqueue);

 private:
  std::mutex mutex_;
  std::vector<Word> idle_;
};

}  // namespace ingot::cuda

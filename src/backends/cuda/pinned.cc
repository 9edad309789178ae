#include "backends/cuda/pinned.h"

#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "base/error.h"

namespace ingot::cuda {
namespace {

constexpr int64 kStageBytes = 4 << 20;
constexpr unsigned kMappedOnDevice = 2;
constexpr unsigned kWithoutTiming = 2;

void* Pin(int64 bytes, unsigned flags) {
  void* memory = nullptr;
  Driver::Get().Check(Driver::Get().MemHostAlloc(&memory, bytes, flags), "pinning the host's memory");
  return memory;
}

}  // namespace

const Transfers::Chunk& Transfers::Take() {
  const Driver& cu = Driver::Get();
  Chunk& chunk = chunks_[next_++ % chunks_.size()];
  if (chunk.memory == nullptr) chunk.memory = static_cast<std::byte*>(Pin(kStageBytes, 0));
  if (chunk.used == nullptr) cu.Check(cu.EventCreate(&chunk.used, kWithoutTiming), "copying an array");
  cu.Check(cu.EventSynchronize(chunk.used), "running a program");
  return chunk;
}

void Transfers::Write(Address to, const std::byte* from, int64 bytes, Handle stream) {
  const Driver& cu = Driver::Get();
  const std::lock_guard lock(mutex_);
  for (int64 done = 0; done < bytes; done += kStageBytes) {
    const Chunk& chunk = Take();
    const int64 size = std::min(kStageBytes, bytes - done);
    std::memcpy(chunk.memory, from + done, size);
    cu.Check(cu.MemcpyHtoDAsync(to + done, chunk.memory, size, stream), "writing an array");
    cu.Check(cu.EventRecord(chunk.used, stream), "writing an array");
  }
}

void Transfers::Read(std::byte* to, Address from, int64 bytes, Handle stream) {
  const Driver& cu = Driver::Get();
  const std::lock_guard lock(mutex_);
  const Chunk* coming = nullptr;
  for (int64 asked = 0; asked < bytes || coming != nullptr; asked += kStageBytes) {
    const Chunk* before = std::exchange(coming, asked < bytes ? &Take() : nullptr);
    if (coming != nullptr) {
      cu.Check(cu.MemcpyDtoHAsync(coming->memory, from + asked, std::min(kStageBytes, bytes - asked), stream),
               "reading an array");
      cu.Check(cu.EventRecord(coming->used, stream), "reading an array");
    }
    if (before == nullptr) continue;
    cu.Check(cu.EventSynchronize(before->used), "running a program");
    const int64 start = asked - kStageBytes;
    std::memcpy(to + start, before->memory, std::min(kStageBytes, bytes - start));
  }
}

Flags::Word Flags::Take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    void* memory = Pin(sizeof(int32), kMappedOnDevice);
    Address address = 0;
    Driver::Get().Check(Driver::Get().MemHostGetDevicePointer(&address, memory, 0), "pinning the host's memory");
    idle_.push_back({static_cast<int32*>(memory), address});
  }
  const Word word = idle_.back();
  idle_.pop_back();
  *word.host = 0;
  return word;
}

void Flags::Watch(const std::atomic<int32>& flag, Handle stream, const std::function<void(Address)>& enqueue) {
  using Clock = std::chrono::steady_clock;
  const Word word = Take();
  // After a failure the word is not used again, since a kernel may still be reading it.
  enqueue(word.device);
  const Clock::time_point start = Clock::now();
  Result state = kNotReady;
  while ((state = Driver::Get().StreamQuery(stream)) == kNotReady) {
    if (flag != 0) *word.host = 1;
    // Sleeping overshoots, so it starts only when that is a small part of the wait.
    constexpr std::chrono::milliseconds kSpinning{10};
    Clock::now() - start < kSpinning ? std::this_thread::yield() : std::this_thread::sleep_for(kSpinning / 100);
  }
  Driver::Get().Check(state, "running a program");
  const std::lock_guard lock(mutex_);
  idle_.push_back(word);
}

}  // namespace ingot::cuda

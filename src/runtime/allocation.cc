#include "runtime/allocation.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/integers.h"
#include "base/machine.h"
#include "runtime/recycler.h"

namespace ingot::runtime {
namespace {

// Large arrays get huge pages, which spare the TLB, and are kept when freed, so that a steady state takes no faults.
constexpr int64 kLargeBytes = 512 << 10;
constexpr int64 kHugePage = 2 << 20;
// They start at different places in their first page, or a loop's streams would all compete for one cache set.
constexpr int64 kStagger = 4096 + 5 * kBufferAlignment;
constexpr int64 kStaggers = 13;
constexpr int64 kGrain = 64 << 10;
// What is kept is lost to the rest of the process, so it is at most this part of what the process may have.
constexpr int64 kIdleShare = 16;

int64 Misalignment(const void* pointer, int64 alignment) {
  return static_cast<int64>(reinterpret_cast<std::uintptr_t>(pointer) % alignment);
}

int64 MappedBytes(int64 bytes) {
  const int64 needed = RoundUp(bytes + kStagger * kStaggers, kGrain);
  return needed % kHugePage >= kHugePage / 2 ? RoundUp(needed, kHugePage) : needed;
}

std::byte* MapPages(int64 bytes) {
  void* mapped = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64 skipped = (kHugePage - Misalignment(mapped, kHugePage)) % kHugePage;
  std::byte* start = static_cast<std::byte*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(start + bytes, kHugePage - skipped);
  madvise(start, bytes, MADV_HUGEPAGE);
  static std::atomic<uint32> count = 0;
  return start + count++ % kStaggers * kStagger;
}

void UnmapPages(std::byte* allocation, int64 bytes) { munmap(allocation - Misalignment(allocation, kHugePage), bytes); }

// Aligning by hand, because malloc reuses a freed block of the same size and aligned_alloc often cannot. The byte
// before the allocation says how far it is from the block's start.
std::byte* AllocateSmall(int64 bytes) {
  auto* block = static_cast<std::byte*>(std::malloc(bytes + kBufferAlignment));
  if (block == nullptr) return nullptr;
  const int64 skipped = kBufferAlignment - Misalignment(block, kBufferAlignment);
  block[skipped - 1] = static_cast<std::byte>(skipped);
  return block + skipped;
}

int64 AddressSpaceLimit() {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return static_cast<int64>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int64>::max()));
}

class Heap : public Memory {
 public:
  bool is_host() const override { return true; }

  std::byte* Allocate(int64 bytes, std::string_view what) const override {
    CheckFitsInMemory(bytes, what);
    const auto from_system = [&] { return bytes < kLargeBytes ? AllocateSmall(bytes) : MapPages(MappedBytes(bytes)); };
    std::byte* allocation = bytes < kLargeBytes ? nullptr : idle_.Take(MappedBytes(bytes));
    if (allocation == nullptr) allocation = from_system();
    if (allocation == nullptr) {
      idle_.ReleaseAll();
      allocation = from_system();
    }
    if (allocation == nullptr) TooLarge("{} needs {} bytes of memory, which the system refused", what, bytes);
    return allocation;
  }

  void Free(std::byte* allocation, int64 bytes) const noexcept override {
    if (bytes >= kLargeBytes) return idle_.Give(allocation, MappedBytes(bytes), AddressSpaceLimit() / kIdleShare);
    std::free(allocation - static_cast<int>(allocation[-1]));
  }

  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    std::copy_n(static_cast<const std::byte*>(source), bytes, allocation + offset);
  }

  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    std::copy_n(allocation + offset, bytes, static_cast<std::byte*>(destination));
  }

 private:
  mutable Recycler idle_{MemoryLimit() / kIdleShare, UnmapPages};
};

}  // namespace

const Memory& HostMemory() {
  static const Heap& heap = *new Heap;  // never destroyed, since static objects may hold buffers
  return heap;
}

}  // namespace ingot::runtime

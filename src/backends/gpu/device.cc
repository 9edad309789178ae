#include "backends/gpu/device.h"

#include <bit>

#include "base/error.h"
#include "target/machines.h"

namespace ingot::gpu {
namespace {

constexpr int64 kLargestGroup = 256;
constexpr int64 kMostSharedBytes = 48 << 10;
// What a warp reads at once, when each thread reads four bytes. The passes choose the form of a Dot by it.
constexpr int kCoalescedBytes = 128;

// No allocation is empty, and those of nearly one size can stand in for each other.
int64 Rounded(int64 bytes) { return RoundUp(std::max<int64>(bytes, 1), 512); }

}  // namespace

Device::Device(std::string name, int64 memory_bytes)
    : name_(std::move(name)),
      memory_bytes_(memory_bytes),
      idle_(memory_bytes / 4, [this](std::byte* allocation, int64) { Release(allocation); }) {}

std::byte* Device::Allocate(int64 bytes, std::string_view what) const {
  if (bytes <= memory_bytes_) {
    if (std::byte* kept = idle_.Take(Rounded(bytes))) return kept;
    if (std::byte* fresh = WithRoom([&] { return TryAllocate(Rounded(bytes)); }, std::logical_not())) return fresh;
  }
  TooLarge("{} needs {} bytes, which {} cannot spare; it has {} bytes of memory in all", what, bytes, name_,
           memory_bytes_);
}

void Device::Free(std::byte* allocation, int64 bytes) const noexcept { idle_.Give(allocation, Rounded(bytes)); }

target::Target TargetWith(int64 group_size, int64 shared_bytes, int64 max_arrays) {
  return {.vector_bytes = kCoalescedBytes,
          .has_fma = true,
          .group_size = static_cast<int>(std::bit_floor(static_cast<uint64>(std::min(group_size, kLargestGroup)))),
          .shared_bytes = std::min(shared_bytes, kMostSharedBytes),
          .most_shared_bytes = std::min(shared_bytes, kMostSharedBytes),
          .max_arrays = max_arrays,
          .hardware = target::FindMachine("h100").value()};
}

}  // namespace ingot::gpu

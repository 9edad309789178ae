#include "runtime/buffer.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/machine.h"

namespace ingot::runtime {
namespace {

class Heap : public Memory {
 public:
  bool is_host() const override { return true; }

  // Aligning by hand, because malloc reuses a freed block of the same size and aligned_alloc often cannot. The byte
  // before the allocation says how far it is from the block's start.
  std::byte* Allocate(int64 bytes, std::string_view what) const override {
    CheckFitsInMemory(bytes, what);
    auto* block = static_cast<std::byte*>(std::malloc(bytes + kBufferAlignment));
    if (block == nullptr) TooLarge("{} needs {} bytes of memory, which the system refused", what, bytes);
    const uint64 skipped = kBufferAlignment - reinterpret_cast<std::uintptr_t>(block) % kBufferAlignment;
    block[skipped - 1] = static_cast<std::byte>(skipped);
    return block + skipped;
  }

  void Free(std::byte* allocation, int64 /*bytes*/) const noexcept override {
    std::free(allocation - static_cast<int>(allocation[-1]));
  }

  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    std::copy_n(static_cast<const std::byte*>(source), bytes, allocation + offset);
  }

  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    std::copy_n(allocation + offset, bytes, static_cast<std::byte*>(destination));
  }
};

}  // namespace

const Memory& HostMemory() {
  static const Heap& heap = *new Heap;  // never destroyed, since static objects may hold buffers
  return heap;
}

}  // namespace ingot::runtime

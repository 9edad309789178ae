// The memory of literals. Generated code reads weights where they lie, so it is aligned and on huge pages.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <new>

#include "ingot/literal.h"

namespace ingot::internal {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = 2 << 20;
// From this size on, pages take no memory until they are written, and go back to the system when freed.
constexpr size_t kMappedBytes = 512 << 10;

size_t ToBoundary(const void* pointer, size_t alignment) {
  return alignment - reinterpret_cast<std::uintptr_t>(pointer) % alignment;
}

}  // namespace

Bytes::Bytes(size_t size) : size_(size) {
  if (size == 0) return;
  const bool is_mapped = size >= kMappedBytes;
  void* block = is_mapped ? mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                          : std::calloc(size + kAlignment, 1);
  if (block == nullptr || block == MAP_FAILED) throw std::bad_alloc();
  const size_t skipped = ToBoundary(block, is_mapped ? kHugePage : kAlignment);
  data_ = static_cast<std::byte*>(block) + skipped;
  if (is_mapped) {
    munmap(block, skipped);
    const size_t used = size + ToBoundary(data_ + size, sysconf(_SC_PAGESIZE)) % sysconf(_SC_PAGESIZE);
    if (skipped < kHugePage) munmap(data_ + used, kHugePage - skipped);
    madvise(data_, size, MADV_HUGEPAGE);
  } else {
    data_[-1] = static_cast<std::byte>(skipped);
  }
}

Bytes::Bytes(const Bytes& other) : Bytes(other.size_) {
  if (size_ > 0) std::memcpy(data_, other.data_, size_);
}

Bytes::~Bytes() {
  if (size_ >= kMappedBytes) {
    munmap(data_, size_);
  } else if (size_ > 0) {
    std::free(data_ - static_cast<size_t>(data_[-1]));
  }
}

}  // namespace ingot::internal

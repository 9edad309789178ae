#include "runtime/buffer.h"

#include <cstdint>

#include "base/error.h"
#include "base/machine.h"
#include "runtime/backend.h"

namespace ingot::runtime {

// Aligning by hand, because malloc reuses a freed block of the same size and aligned_alloc often cannot.
Buffer::Buffer(int64 size, std::string_view what) : size_(size) {
  CheckFitsInMemory(size, what);
  allocation_.reset(std::malloc(size + kBufferAlignment));
  if (!allocation_) TooLarge("{} needs {} bytes of memory, which the system refused", what, size);
  const uint64 misalignment = reinterpret_cast<std::uintptr_t>(allocation_.get()) % kBufferAlignment;
  data_ = static_cast<std::byte*>(allocation_.get()) + (kBufferAlignment - misalignment);
}

}  // namespace ingot::runtime

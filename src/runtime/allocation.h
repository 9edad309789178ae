// Memory for arguments, results and scratch.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "ingot/types.h"

namespace ingot::runtime {

inline constexpr int64 kBufferAlignment = 64;

// Where a back end keeps arrays. Outside the host's memory an allocation is only a handle, which cannot be offset or
// dereferenced. Safe to call from several threads.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual bool is_host() const { return false; }
  // Uninitialized, and aligned to kBufferAlignment. Throws, naming `what`, if there is not that much.
  virtual std::byte* Allocate(int64 bytes, std::string_view what) const = 0;
  virtual void Free(std::byte* allocation, int64 bytes) const noexcept = 0;
  // Both come after every run that was started earlier, and are done with the host's memory on return.
  virtual void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const = 0;
  virtual void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const = 0;

  // Null, unless allocations are addresses on the first CUDA device, which other libraries can use too.
  virtual void* cuda_stream() const { return nullptr; }
};

const Memory& HostMemory();

// Owns one allocation.
class Allocation {
 public:
  Allocation() = default;
  explicit Allocation(int64 size, std::string_view what = "a buffer", const Memory& memory = HostMemory())
      : data_(memory.Allocate(size, what), Release{&memory, size}) {}

  std::byte* data() const { return data_.get(); }
  int64 size() const { return data_.get_deleter().size; }
  const Memory& memory() const { return *data_.get_deleter().memory; }

  // All of it, from or to the host's memory.
  void Write(const void* source) const { memory().Write(data(), 0, source, size()); }
  void Read(void* destination) const { memory().Read(data(), 0, destination, size()); }

 private:
  struct Release {
    const Memory* memory;
    int64 size;
    void operator()(std::byte* allocation) const { memory->Free(allocation, size); }
  };

  std::unique_ptr<std::byte, Release> data_{nullptr, Release{&HostMemory(), 0}};
};

}  // namespace ingot::runtime

// Memory for arguments, results and scratch.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "ingot/types.h"

namespace ingot::runtime {

// Uninitialized bytes, aligned to kBufferAlignment.
class Buffer {
 public:
  Buffer() = default;
  // Throws, naming `what`, if the machine does not have that much.
  explicit Buffer(int64 size, std::string_view what = "a buffer");

  std::byte* data() const { return data_; }
  int64 size() const { return size_; }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::unique_ptr<void, Free> allocation_;
  std::byte* data_ = nullptr;
  int64 size_ = 0;
};

}  // namespace ingot::runtime

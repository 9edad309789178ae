// Numbers and strings one after another. JAX's serialized executables are such records, so the encoding must stay.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

namespace ingot::runtime {

class RecordWriter {
 public:
  void Add(int64 number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void Add(std::string_view text) {
    Add(std::ssize(text));
    bytes_ += text;
  }
  std::string Take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Throws at the end of the bytes.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  int64 Number() {
    int64 number = 0;
    std::memcpy(&number, Take(sizeof number).data(), sizeof number);
    return number;
  }
  std::string_view Text() { return Take(static_cast<size_t>(Number())); }

 private:
  std::string_view Take(size_t size) {
    if (size > rest_.size()) Fail("a saved program is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace ingot::runtime

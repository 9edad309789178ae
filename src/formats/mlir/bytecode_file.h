// The container of MLIR's bytecode: its sections, and the tables that operations refer to by number.
#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"

namespace ingot::formats::mlir {

inline constexpr std::string_view kBytecodeMagic = "ML\xEFR";

// Throws rather than read past its end.
class ByteReader {
 public:
  ByteReader() = default;
  // `file` is what offsets in messages, and alignment, count from.
  ByteReader(std::string_view bytes, std::string_view file) : rest_(bytes), file_(file) {}

  bool AtEnd() const { return rest_.empty(); }
  std::string_view Bytes(uint64 count);
  ByteReader Part(uint64 count) { return {Bytes(count), file_}; }
  unsigned Byte() { return static_cast<unsigned char>(Bytes(1)[0]); }
  uint64 Number();
  int64 SignedNumber();
  // A number whose lowest bit is a flag.
  std::pair<uint64, bool> Flagged();
  // The number of items that follow, each taking at least a byte.
  uint64 Count() { return Counted(Number()); }
  uint64 Counted(uint64 count) const;
  // A section's identifier and contents.
  std::pair<unsigned, ByteReader> Section();

  // The entry of a table that the next number names, or that `index` does.
  template <class T>
  const T& Of(const std::vector<T>& table) {
    return Of(table, Number());
  }
  template <class T>
  const T& Of(const std::vector<T>& table, uint64 index) const {
    if (index >= table.size()) Damaged("a reference is out of range");
    return table[index];
  }

  [[noreturn]] void Damaged(std::string_view what) const;

 private:
  std::string_view rest_;
  std::string_view file_;
};

struct BytecodeFile {
  // An attribute or a type, not yet decoded.
  struct Entry {
    std::string_view dialect;
    ByteReader bytes;
    bool is_binary;  // and otherwise text
  };

  explicit BytecodeFile(std::string_view bytes);

  uint64 version = 0;
  std::vector<std::string_view> strings;
  std::vector<std::pair<std::string_view, std::string_view>> operation_names;  // with their dialects
  std::vector<Entry> attributes;
  std::vector<Entry> types;
  std::vector<ByteReader> properties;
  ByteReader operations;
};

}  // namespace ingot::formats::mlir

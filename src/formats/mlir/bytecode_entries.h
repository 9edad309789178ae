// Decodes the types, attributes and locations of StableHLO's bytecode, each when it is first needed.
#pragma once

#include <unordered_map>

#include "formats/mlir/bytecode_file.h"
#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

class BytecodeEntries {
 public:
  using Entry = BytecodeFile::Entry;

  BytecodeEntries(const BytecodeFile& file, int64 file_bytes, std::vector<ir::Location>& sources);

  ShapePtr Type(const Entry& entry, int depth = 0);
  Attribute Value(const Entry& entry, int depth = 0);
  // An index into the sources, or -1. Of several places the first known one is kept, which is a call's innermost frame.
  int Source(const Entry& entry, int depth = 0);
  // The text of a location that is only a name.
  std::string Name(const Entry& entry);

 private:
  // Entries refer to each other, so a small file could otherwise expand without end.
  void Spend(int64 amount, int depth);
  PrimitiveType ElementType(const Entry& entry, bool is_part = false) const;
  ShapePtr Tensor(const Entry& element, const Dims& dims);
  ShapePtr Tuple(ByteReader& in, int depth);
  Attribute Number(ByteReader& in, std::string_view dialect);
  Attribute Elements(ByteReader& in);
  Attribute Collection(ByteReader& in, Attribute::Kind kind, int depth);
  Attribute Integers(ByteReader& in, int depth);
  Attribute Vhlo(ByteReader& in, int depth);
  Attribute Shardy(ByteReader& in, int depth);

  const BytecodeFile& file_;
  int64 budget_;
  std::vector<ir::Location>& sources_;
  std::unordered_map<const Entry*, ShapePtr> shapes_;
  std::unordered_map<const Entry*, Attribute> elements_;
  std::unordered_map<const Entry*, int> source_numbers_;
  std::unordered_map<const Entry*, std::shared_ptr<const std::string>> file_names_;
};

}  // namespace ingot::formats::mlir

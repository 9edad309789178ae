// ONNX's stored tensors.
#pragma once

#include "formats/onnx/model.h"

namespace ingot::formats::onnx {

class ArrayReader {
 public:
  ArrayReader(const std::string& file_name, const MappedFile* mapped) : file_name_(file_name), mapped_(mapped) {}

  // These give the name too. An array of strings is null.
  std::pair<std::string, Array> Dense(std::string_view message);
  std::pair<std::string, Array> Sparse(std::string_view message);

 private:
  const MappedFile& ExternalFile(const std::string& location);

  const std::string& file_name_;
  const MappedFile* mapped_;
  std::map<std::string, MappedFile> files_;
};

// A StringStringEntryProto.
std::pair<std::string, std::string> ParseEntry(std::string_view message);

}  // namespace ingot::formats::onnx

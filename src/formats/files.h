// Whole files, in and out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ingot/types.h"

namespace ingot::formats {

// "-" is standard input. A file of more than `limit` bytes is refused before it is read, naming `limit_name`.
std::string ReadFile(const std::string& path, int64 limit, std::string_view limit_name);

// Writes a set of files whole or not at all: each under a temporary name, until Commit renames them.
class FileWriter {
 public:
  FileWriter() = default;
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  // The file's content is the pieces, one after another. Missing folders are made.
  void Add(const std::string& path, std::initializer_list<std::string_view> pieces);
  void Commit();

 private:
  std::vector<std::string> paths_;
};

// The same for one file.
inline void WriteFile(const std::string& path, std::string_view content) {
  FileWriter writer;
  writer.Add(path, {content});
  writer.Commit();
}

}  // namespace ingot::formats

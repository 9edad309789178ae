// Whole files, in and out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ingot/types.h"

namespace ingot::formats {

// "-" is standard input. A file of more than `limit` bytes is refused before it is read, naming `limit_name`.
std::string ReadFile(const std::string& path, int64 limit, std::string_view limit_name);

// A file's bytes, which take memory only while they are being read, unless it is a pipe.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return mapping_.empty() ? copy_ : mapping_; }
  // Lets go of the memory behind a part of bytes(), which stays readable. Any other range is left alone.
  void Release(std::string_view part) const;

 private:
  std::string_view mapping_;
  std::string copy_;
};

// Writes a set of files whole or not at all. Until Commit they have no name, so a process that is killed leaves
// nothing.
class FileWriter {
 public:
  FileWriter() = default;
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  // The file's content is the pieces, one after another. Missing folders are made.
  void Add(const std::string& path, const std::vector<std::string_view>& pieces);
  void Commit();

 private:
  struct Pending {
    std::string path;
    int nameless;  // its descriptor, or -1 once it has its temporary name
  };
  static void GiveTemporaryName(Pending& file);

  std::vector<Pending> files_;
};

// The same for one file.
inline void WriteFile(const std::string& path, std::string_view content) {
  FileWriter writer;
  writer.Add(path, {content});
  writer.Commit();
}

}  // namespace ingot::formats

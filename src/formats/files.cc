#include "formats/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/error.h"

namespace ingot::formats {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void FailOn(const std::string& path, std::string_view action) {
  Fail("{}: cannot {}: {}", path, action, std::generic_category().message(errno));
}

std::string TemporaryName(const std::string& path) { return fmt::format("{}.{}.partial", path, getpid()); }

}  // namespace

std::string ReadFile(const std::string& path, int64 limit, std::string_view limit_name) {
  const File owner(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* file = path == "-" ? stdin : owner.get();
  struct stat status = {};
  if (file == nullptr || fstat(fileno(file), &status) != 0) FailOn(path, "open it");
  std::string bytes;
  // A pipe has no size, so the rest is read in steps that double.
  int64 step = S_ISREG(status.st_mode) ? status.st_size + 1 : int64{1} << 16;
  if (step - 1 > limit) TooLarge("{}: its {} bytes are more than {}", path, status.st_size, limit_name);
  while (std::feof(file) == 0) {
    const size_t size = bytes.size();
    bytes.resize(size + step);
    bytes.resize(size + std::fread(bytes.data() + size, 1, step, file));
    if (std::ferror(file) != 0) FailOn(path, "read it");
    if (std::ssize(bytes) > limit) TooLarge("{}: it holds more than {}", path, limit_name);
    step = std::min(std::ssize(bytes), limit - std::ssize(bytes)) + 1;
  }
  return bytes;
}

FileWriter::~FileWriter() {
  for (const std::string& path : paths_) std::remove(TemporaryName(path).c_str());
}

void FileWriter::Add(const std::string& path, std::initializer_list<std::string_view> pieces) {
  std::error_code ignored;  // opening the file reports it
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  if (std::filesystem::is_directory(path, ignored)) Fail("{}: cannot write it: it is a folder", path);
  File file(std::fopen(TemporaryName(path).c_str(), "wb"));
  if (!file) FailOn(path, "write it");
  paths_.push_back(path);
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) FailOn(path, "write it");
  }
  if (std::fclose(file.release()) != 0) FailOn(path, "write it");
}

void FileWriter::Commit() {
  for (; !paths_.empty(); paths_.pop_back()) {
    if (std::rename(TemporaryName(paths_.back()).c_str(), paths_.back().c_str()) != 0)
      FailOn(paths_.back(), "write it");
  }
}

}  // namespace ingot::formats

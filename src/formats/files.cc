#include "formats/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/machine.h"

namespace ingot::formats {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void FailOn(const std::string& path, std::string_view action) {
  Fail("{}: cannot {}: {}", path, action, std::generic_category().message(errno));
}

class SignalsHeldBack {
 public:
  SignalsHeldBack() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeldBack(const SignalsHeldBack&) = delete;
  SignalsHeldBack& operator=(const SignalsHeldBack&) = delete;
  ~SignalsHeldBack() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_ = {};
};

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

MappedFile::MappedFile(const std::string& path) {
  struct stat status = {};
  if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
    copy_ = ReadFile(path, MemoryLimit(), "this machine's memory");
    return;
  }
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) FailOn(path, "open it");
  if (status.st_size > MemoryLimit())
    TooLarge("{}: its {} bytes are more than this machine's memory", path, status.st_size);
  const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) FailOn(path, "read it");
  mapping_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!mapping_.empty()) munmap(const_cast<char*>(mapping_.data()), mapping_.size());
}

void MappedFile::Release(std::string_view part) const {
  const size_t offset =
      reinterpret_cast<std::uintptr_t>(part.data()) - reinterpret_cast<std::uintptr_t>(mapping_.data());
  if (offset >= mapping_.size()) return;
  const size_t into_page = offset % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

FileWriter::~FileWriter() {
  for (const Pending& file : files_)
    file.nameless >= 0 ? close(file.nameless) : std::remove(TemporaryName(file.path).c_str());
}

void FileWriter::Add(const std::string& path, const std::vector<std::string_view>& pieces) {
  constexpr size_t kMaxOpenFiles = 256;
  constexpr mode_t kMode = 0666;
  std::error_code ignored;  // opening the file reports it
  const std::filesystem::path folder = std::filesystem::absolute(path, ignored).parent_path();
  std::filesystem::create_directories(folder, ignored);
  if (std::filesystem::is_directory(path, ignored)) Fail("{}: cannot write it: it is a folder", path);
  // A file without a name needs a file system that has them, and /proc to give it one.
  const bool may_be_nameless = files_.size() < kMaxOpenFiles && access("/proc/self/fd", X_OK) == 0;
  const int nameless = may_be_nameless ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode) : -1;
  files_.push_back({path, nameless});
  File file(nameless >= 0 ? fdopen(dup(nameless), "wb") : std::fopen(TemporaryName(path).c_str(), "wb"));
  if (!file) FailOn(path, "write it");
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) FailOn(path, "write it");
  }
  if (std::fclose(file.release()) != 0) FailOn(path, "write it");
}

void FileWriter::GiveTemporaryName(Pending& file) {
  if (file.nameless < 0) return;
  const std::string name = TemporaryName(file.path);
  std::remove(name.c_str());
  const std::string source = fmt::format("/proc/self/fd/{}", file.nameless);
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) FailOn(file.path, "write it");
  close(std::exchange(file.nameless, -1));
}

void FileWriter::Commit() {
  const SignalsHeldBack held;
  for (Pending& file : files_) GiveTemporaryName(file);
  for (; !files_.empty(); files_.pop_back()) {
    const std::string& path = files_.back().path;
    if (std::rename(TemporaryName(path).c_str(), path.c_str()) != 0) FailOn(path, "write it");
  }
}

}  // namespace ingot::formats

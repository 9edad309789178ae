#include "driver/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <tuple>

#include "base/installation.h"
#include "driver/generator.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "ir/rewrite.h"
#include "runtime/record.h"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "ingot cache 1";
constexpr std::string_view kExtension = ".ingot";

// Listing a full folder takes longer than compiling a small program. So trimming leaves this share of the limits free,
// and a process trims again only once it has filled that.
constexpr int64 kSlackDivisor = 32;

int64 Checksum(std::string_view bytes) { return static_cast<int64>(std::hash<std::string_view>()(bytes)); }

bool IsPrivate(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Tells builds apart even when their version numbers are equal. Empty if the file with this code cannot be found.
std::string IdentifyBuild() {
  struct stat status = {};
  if (stat(OwnFile().c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// Taken as the code is loaded, before an upgrade can replace the file.
const std::string build_identity = IdentifyBuild();

}  // namespace

DiskCache::DiskCache(std::string folder, Limits limits) : folder_(std::move(folder)), limits_(limits) {
  if (folder_.empty() || build_identity.empty()) return;
  while (folder_.size() > 1 && folder_.ends_with('/')) folder_.pop_back();
  std::error_code ignored;
  fs::create_directories(fs::path(folder_).parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  usable_ = IsPrivate(folder_);
}

std::string DiskCache::PathOf(std::string_view key) const {
  return fmt::format("{}/{:016x}{}", folder_, static_cast<uint64>(Checksum(key)), kExtension);
}

std::optional<std::string> DiskCache::Find(std::string_view key) const {
  if (!usable_) return std::nullopt;
  const std::string path = PathOf(key);
  std::error_code ignored;
  if (!IsPrivate(path) || !fs::is_regular_file(path, ignored)) return std::nullopt;
  std::optional<std::string> found;
  const Status read = Guard([&] {
    const std::string entry = formats::ReadFile(path, limits_.bytes, "a cache entry");
    runtime::RecordReader reader(entry);
    // The whole key is compared, so two that share a file name cannot be mistaken for each other.
    if (reader.Text() != kFormat || reader.Text() != key) return;
    const std::string_view value = reader.Text();
    if (reader.Number() == Checksum(value)) found = value;
  });
  if (read.ok() && found) fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return found;
}

void DiskCache::Store(std::string_view key, std::string_view value) const {
  if (!usable_) return;
  runtime::RecordWriter writer;
  for (const std::string_view field : {kFormat, key, value}) writer.Add(field);
  writer.Add(Checksum(value));
  const std::string entry = writer.Take();

  // Renamed into place, so that another process sees all of it or nothing.
  std::string temporary = fmt::format("{}/partial-XXXXXX{}", folder_, kExtension);
  const int file = mkstemps(temporary.data(), static_cast<int>(kExtension.size()));
  if (file < 0) return;
  const bool written = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !written || rename(temporary.c_str(), PathOf(key).c_str()) != 0) unlink(temporary.c_str());
  static std::atomic<int64> bytes_left = 0;
  static std::atomic<int64> entries_left = 0;
  const int64 slack = limits_.bytes / kSlackDivisor;
  bytes_left -= std::ssize(entry);
  --entries_left;
  if (bytes_left >= 0 && entries_left >= 0 && std::ssize(entry) <= slack) return;
  Trim();
  bytes_left = slack;
  entries_left = limits_.entries / kSlackDivisor;
}

void DiskCache::Trim() const {
  std::vector<std::tuple<int64, int64, fs::path>> entries;  // last use, bytes, path
  std::error_code error;
  for (fs::directory_iterator at(folder_, error); !error && at != fs::directory_iterator(); at.increment(error)) {
    struct stat status = {};
    if (at->path().extension() != kExtension || stat(at->path().c_str(), &status) != 0) continue;
    entries.emplace_back(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, status.st_size, at->path());
  }
  std::ranges::sort(entries, std::greater());
  int64 total = limits_.bytes / kSlackDivisor;
  int64 count = limits_.entries / kSlackDivisor;
  for (const auto& [used, bytes, path] : entries) {
    total += bytes;
    if (++count > limits_.entries || total > limits_.bytes) fs::remove(path, error);
  }
}

std::string KeyOfBuild(std::string_view key) { return fmt::format("{}\n{}", build_identity, key); }

std::unique_ptr<Program> CompileCached(const Backend& backend, const ir::GraphPtr& graph, const Options& options) {
  const std::string target = options.cache_folder.empty() || build_identity.empty() ? "" : backend.CacheKey(options);
  // With weights, making the key would take longer than compiling, and it would lack the promises of bounded axes. The
  // kernels are still found one by one.
  if (target.empty() || HasWeights(*graph) || ir::HasBoundedAxes(*graph)) return backend.Compile(graph, options);
  const DiskCache cache(options.cache_folder, {});
  const std::string key = KeyOfBuild(fmt::format("{} {}\n{}", options.backend, target, formats::PrintHlo(*graph)));
  if (const std::optional<std::string> saved = cache.Find(key)) return backend.Restore(graph, options, *saved);
  std::string saved;
  std::unique_ptr<Program> program = backend.CompileAndSave(graph, options, saved);
  cache.Store(key, saved);
  return program;
}

}  // namespace ingot::driver

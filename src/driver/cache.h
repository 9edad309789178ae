// Compiled code on disk. No fault of the cache's is an error: it only costs a compilation.
#pragma once

#include <optional>
#include <string>

#include "driver/backend.h"

namespace ingot::driver {

class DiskCache {
 public:
  struct Limits {
    int64 bytes = int64{512} << 20;
    int64 entries = 16384;
  };

  // Makes the folder if need be, and keeps nothing if it is empty. One that others can write to is not used, since its
  // entries are run as code.
  DiskCache(std::string folder, Limits limits);

  std::optional<std::string> Find(std::string_view key) const;
  // Makes room by removing the entries that were used longest ago.
  void Store(std::string_view key, std::string_view value) const;

 private:
  std::string PathOf(std::string_view key) const;
  void Trim() const;

  std::string folder_;
  Limits limits_;
  bool usable_ = false;
};

// A key that no other build of Ingot has.
std::string KeyOfBuild(std::string_view key);

// Backend::Compile, through the cache in Options::cache_folder.
std::unique_ptr<Program> CompileCached(const Backend& backend, const ir::GraphPtr& graph, const Options& options);

}  // namespace ingot::driver

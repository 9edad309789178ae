// A temporary folder in which to run commands.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/error.h"
#include "formats/files.h"

namespace ingot::testing {

class Folder {
 public:
  Folder() : path_(std::filesystem::temp_directory_path() / "ingot-test-XXXXXX") {
    Require(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::string Read(const std::string& name) const {
    return formats::ReadFile(*this / name, int64{1} << 32, "expected");
  }
  void Write(const std::string& name, std::string_view text) const { std::ofstream(*this / name) << text; }

  // Gives what the shell command prints on both streams. Throws with that if it fails.
  std::string Run(const std::string& command) const {
    const int status = std::system(fmt::format("cd '{}' && ({}) >printed 2>&1", path_, command).c_str());
    if (status != 0) Fail("`{}` ended with status {}: {}", command, status, Read("printed"));
    return Read("printed");
  }

 private:
  std::string path_;
};

}  // namespace ingot::testing

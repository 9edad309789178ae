// Object files linked into this process.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace ingot::codegen {

// Owns the code: its memory is returned on destruction.
class LoadedCode {
 public:
  LoadedCode(const std::vector<std::string>& objects, const std::string& entry_name);
  ~LoadedCode();

  void* entry() const { return entry_; }

 private:
  struct Session;

  std::unique_ptr<Session> session_;
  void* entry_ = nullptr;
};

}  // namespace ingot::codegen

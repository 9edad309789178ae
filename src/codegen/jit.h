// Object files linked into this process.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ingot::codegen {

// Owns the code: its memory is returned on destruction.
class LoadedCode {
 public:
  // `symbols` has what the objects need besides the C library.
  LoadedCode(const std::vector<std::string_view>& objects, const std::map<std::string, const void*>& symbols);
  ~LoadedCode();

  void* AddressOf(const std::string& name) const;

 private:
  struct Session;

  std::unique_ptr<Session> session_;
};

// A name for the bytes that no others will have.
std::string Digest(std::string_view bytes);

}  // namespace ingot::codegen

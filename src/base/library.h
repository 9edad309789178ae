// Shared libraries that are opened at run time, so that Ingot works where they are absent.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// Never closed, since its threads and handlers may outlive their users.
class SharedLibrary {
 public:
  // The first of `names` that opens. Throws, calling the library `what`, if none does.
  static SharedLibrary Open(const std::vector<std::string>& names, std::string_view what);

  // Throws if it is missing.
  template <class Function>
  Function* Get(const char* symbol) const {
    return reinterpret_cast<Function*>(Address(symbol));
  }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  void* Address(const char* symbol) const;

  void* handle_;
  std::string name_;
};

}  // namespace ingot

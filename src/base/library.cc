#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace ingot {

SharedLibrary SharedLibrary::Open(const std::vector<std::string>& names, std::string_view what) {
  std::string reason;
  for (const std::string& name : names) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return {handle, name};
    if (const char* error = dlerror(); reason.empty()) reason = error;
  }
  throw Error(StatusCode::kNotFound, fmt::format("cannot load {}: {}", what, reason));
}

void* SharedLibrary::Address(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw Error(StatusCode::kNotFound, fmt::format("{} has no function {}", name_, symbol));
  return address;
}

}  // namespace ingot

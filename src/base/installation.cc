#include "base/installation.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace ingot {

std::string OwnFile() {
  static const char anchor = 0;
  Dl_info ignored = {};
  link_map* own = nullptr;
  const bool is_library =
      dladdr1(&anchor, &ignored, reinterpret_cast<void**>(&own), RTLD_DL_LINKMAP) != 0 && *own->l_name != '\0';
  return is_library ? own->l_name : "/proc/self/exe";
}

std::string FindInstalled(const std::string& name) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(OwnFile(), error).parent_path();
  if (error) return "";
  for (const std::filesystem::path& path : {folder / name, folder / INGOT_PROGRAMS_TO_LIBRARIES / name}) {
    if (std::filesystem::exists(path, error)) return path;
  }
  return "";
}

}  // namespace ingot

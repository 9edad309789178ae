// Text that the C functions give to the Python package.
#pragma once

#include <string>

#include "ingot/status.h"

namespace ingot::pjrt {

// Valid until this thread's next call.
inline const char* Keep(std::string text) {
  static thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

inline const char* MessageOf(const Status& status) { return status.ok() ? nullptr : Keep(status.message()); }

}  // namespace ingot::pjrt

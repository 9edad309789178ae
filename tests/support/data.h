// The files under tests/data, and the errors that reading gives.
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "formats/files.h"

namespace ingot::testing {

inline std::string DataPath(const std::string& name) { return INGOT_SOURCE_DIR "/tests/data/" + name; }

inline std::string DataFile(const std::string& name) {
  return formats::ReadFile(DataPath(name), kMaxProgramBytes, "a test needs");
}

// The message of the error that `body` must throw, with this code.
inline std::string MessageOf(StatusCode code, const std::function<void()>& body) {
  const Status status = Guard(body);
  return status.code() == code ? status.message()
                               : fmt::format("status {}", static_cast<int>(status.code())) +
                                     (status.ok() ? "" : ", with another message");
}

inline std::string Repeated(std::string_view text, int64 count) {
  std::string repeated;
  for (int64 i = 0; i < count; ++i) repeated += text;
  return repeated;
}

}  // namespace ingot::testing

// Inside Ingot an error is an exception. Every way in catches it with Guard.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <source_location>
#include <stdexcept>
#include <string>

#include "ingot/status.h"

namespace ingot {

class Error : public std::runtime_error {
 public:
  Error(StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  StatusCode code() const { return code_; }

 private:
  StatusCode code_;
};

[[noreturn]] void Throw(StatusCode code, const std::string& message);

// The user's program or input is wrong.
template <class... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... arguments) {
  Throw(StatusCode::kInvalidArgument, fmt::format(format, std::forward<Args>(arguments)...));
}

// The input is valid, but Ingot does not do that. The message names what.
template <class... Args>
[[noreturn]] void Unsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  Throw(StatusCode::kUnimplemented, fmt::format(format, std::forward<Args>(arguments)...));
}

// The input is past one of the limits in base/limits.h, or past the machine's memory.
template <class... Args>
[[noreturn]] void TooLarge(fmt::format_string<Args...> format, Args&&... arguments) {
  Throw(StatusCode::kResourceExhausted, fmt::format(format, std::forward<Args>(arguments)...));
}

// A bug in Ingot. The message says how to report it.
[[noreturn]] void InternalError(std::string_view what, std::source_location where = std::source_location::current());

inline void Require(bool holds, const char* what, std::source_location where = std::source_location::current()) {
  if (!holds) InternalError(what, where);
}

// Runs `body` with IEEE arithmetic, whatever the caller's mode, and turns any exception into a Status.
Status Guard(const std::function<void()>& body);

// Input text made fit for a message: short, and without control characters.
std::string Excerpt(std::string_view text);

}  // namespace ingot

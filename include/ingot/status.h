// How the API reports errors: no exception crosses it.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "ingot/types.h"

namespace ingot {

enum class StatusCode {
  kOk,
  kInvalidArgument,
  kNotFound,
  kUnimplemented,
  kInternal,
  kResourceExhausted,
  kCancelled,
  // Only a server gives these.
  kDeadlineExceeded,
  kPermissionDenied,
  kUnauthenticated,
  kUnavailable,
};

class [[nodiscard]] Status {
 public:
  Status() = default;  // success
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::string message_;
};

// The file and line of a call, filled in by the compiler. A wrapper can pass on its own caller's.
// It stands in for std::source_location, which Clang 14 lacks.
struct CallSite {
  CallSite(const char* file_name = __builtin_FILE(), int line_number = __builtin_LINE())
      : file(file_name), line(line_number) {}

  const char* file;
  int line;
};

namespace internal {
// Prints the message and aborts: the answer to misusing a call that has no Status.
[[noreturn]] INGOT_API void Die(const std::string& message);
}  // namespace internal

// A value, or the error that prevented it.
template <class T>
class [[nodiscard]] StatusOr {
 public:
  StatusOr(T value) : value_(std::move(value)) {}
  StatusOr(Status error) : status_(std::move(error)) {
    if (status_.ok()) status_ = Status(StatusCode::kInternal, "a StatusOr was made from a successful Status");
  }

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  const T& ValueOrDie() const {
    if (!value_) internal::Die(status_.message());
    return *value_;
  }
  T ConsumeValueOrDie() {
    if (!value_) internal::Die(status_.message());
    return std::move(*value_);
  }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace ingot

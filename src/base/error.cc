#include "base/error.h"

#include <cstdio>
#include <cstdlib>

#include "base/float_mode.h"

namespace ingot {
namespace {

std::string BugReport(std::string_view what) {
  return fmt::format(
      "internal error: {}. This is a bug in Ingot: please report it, with the folder that INGOT_DUMP=<folder> writes",
      what);
}

}  // namespace

void Throw(StatusCode code, const std::string& message) { throw Error(code, message); }

void InternalError(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  throw Error(StatusCode::kInternal, BugReport(fmt::format("{} ({}:{})", what, file, where.line())));
}

Status Guard(const std::function<void()>& body) {
  try {
    const ScopedFloatMode ieee;
    body();
    return {};
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    return {StatusCode::kResourceExhausted, "out of memory"};
  } catch (const std::exception& error) {
    return {StatusCode::kInternal, BugReport(error.what())};
  }
}

void internal::Die(const std::string& message) {
  std::fprintf(stderr, "ingot: %s\n", message.c_str());
  std::abort();
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string excerpt;
  for (const char c : text.substr(0, kLongest)) {
    excerpt += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02X}", static_cast<unsigned char>(c));
  }
  return text.size() > kLongest ? excerpt + "..." : excerpt;
}

}  // namespace ingot

// What every fuzz target asks of its parser.
#pragma once

#include <string_view>

#include "base/error.h"
#include "formats/hlo_parser.h"
#include "formats/hlo_printer.h"

namespace ingot::testing {

// Each target defines this. It may refuse the input with any error but an internal one.
void Parse(std::string_view input);

// Whatever was read must print as text that reads back to the same.
inline void RequireRoundTrip(const ir::Graph& graph) {
  const std::string text = formats::PrintHlo(graph);
  const Status status =
      Guard([&] { Require(formats::PrintHlo(*formats::ParseHlo(text, "").graph) == text, "it changed"); });
  if (!status.ok() && status.code() != StatusCode::kResourceExhausted) InternalError(status.message() + "\n" + text);
}

}  // namespace ingot::testing

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {  // NOLINT: each program includes it once
  const ingot::Status status = ingot::Guard([&] { ingot::testing::Parse({data, size}); });
  if (status.code() == ingot::StatusCode::kInternal) ingot::internal::Die(status.message());
  return 0;
}

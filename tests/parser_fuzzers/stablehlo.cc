#include "formats/program.h"
#include "target.h"

void ingot::testing::Parse(std::string_view input) {
  if (input.find("check.") != std::string_view::npos) {
    formats::ReadTests(input, "input");
  } else {
    RequireRoundTrip(*formats::ReadProgram(input, "input"));
  }
}

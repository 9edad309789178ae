// Literals on the command line are read by the same code as HLO's shapes and constants.
#include "target.h"

void ingot::testing::Parse(std::string_view input) { RequireRoundTrip(*formats::ParseHlo(input, "input").graph); }

#include "formats/arrays/arrays.h"

#include "target.h"

void ingot::testing::Parse(std::string_view input) { formats::ReadArrayFile(input, "input"); }

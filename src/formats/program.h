// Reads a program in any of its formats, which is recognized by its content.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ingot::formats {

// `file_name` is for messages and locations. Without `entry`, the program's own entry is taken.
ir::GraphPtr ReadProgram(std::string_view text, const std::string& file_name, const std::string& entry = "");

// The test functions of a self-checking StableHLO program, from all its parts (separated by "// -----" lines), with
// their constants kept opaque. See formats/checks.h.
std::vector<ir::GraphPtr> ReadTests(std::string_view text, const std::string& file_name);

}  // namespace ingot::formats

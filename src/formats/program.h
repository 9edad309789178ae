// Reads a program in any of its formats, which is recognized by its content.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/device_program.h"

namespace ingot::formats {

// What becomes of a custom call that Ingot does not know. Only an application that links the program can supply it.
enum class CustomCalls : std::uint8_t { kRefuse, kKeep };

// `file_name` is for messages and locations. Without `entry`, the program's own entry is taken.
ir::GraphPtr ReadProgram(std::string_view text, const std::string& file_name, const std::string& entry = "",
                         CustomCalls calls = CustomCalls::kRefuse);

// The same, with what it says about its arguments and results.
DeviceProgram ReadWithSignature(std::string_view text, const std::string& file_name, const std::string& entry = "",
                                CustomCalls calls = CustomCalls::kRefuse, const AxisSizes& axes = {});

// The same, but the program may be for several devices.
DeviceProgram ReadDeviceProgram(std::string_view text, const std::string& file_name, const std::string& entry = "",
                                CustomCalls calls = CustomCalls::kRefuse);

// The test functions of a self-checking StableHLO program, from all its parts (separated by "// -----" lines), with
// their constants kept opaque. See formats/checks.h.
std::vector<ir::GraphPtr> ReadTests(std::string_view text, const std::string& file_name);

}  // namespace ingot::formats

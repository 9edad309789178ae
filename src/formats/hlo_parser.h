// Reads HLO text: what formats/hlo_printer.h writes, and what XLA dumps before or after its optimizations.
#pragma once

#include <string>
#include <string_view>

#include "formats/program.h"

namespace ingot::formats {

// Without `entry`, the computation marked ENTRY is taken, or else the last one. Instructions without metadata get
// their place in the text as their location; with an empty `file_name`, the printer leaves those out again.
DeviceProgram ParseHlo(std::string_view text, const std::string& file_name, const std::string& entry = "",
                       CustomCalls calls = CustomCalls::kRefuse);

}  // namespace ingot::formats

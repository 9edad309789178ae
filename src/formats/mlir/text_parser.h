// Reads MLIR text with StableHLO operations, in their pretty or generic form.
#pragma once

#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

// `first_line` is the number, in its file, of the line on which `text` starts.
Module ParseText(std::string_view text, const std::string& file_name, int first_line = 1);

}  // namespace ingot::formats::mlir

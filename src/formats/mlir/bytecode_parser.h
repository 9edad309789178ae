// Reads StableHLO's portable bytecode: MLIR bytecode in the versioned dialect VHLO, as jax.export and PJRT give it.
#pragma once

#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

bool IsBytecode(std::string_view bytes);
Module ParseBytecode(std::string_view bytes, const std::string& file_name);

}  // namespace ingot::formats::mlir

#pragma once

#include <optional>

#include "formats/mlir/operations.h"

namespace ingot::formats::mlir {

// A custom call as a call to the host, with its settings and aliases.
ir::Values KeepCustomCall(Site& site, const std::string& target);

// Nothing unless the call is one of formats/factorizations.h.
std::optional<ir::Values> ConvertFactorization(Site& s, const std::string& target);

}  // namespace ingot::formats::mlir

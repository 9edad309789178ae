// The custom calls by which JAX asks for factorizations. Each gives the call's results.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace ingot::formats {

// What JAX emits for its CPU platform. Each status is 0, since a failure shows as NaN.
bool IsLapackCall(std::string_view target);
ir::Values LapackCall(ir::Builder& b, std::string_view target, const ir::Values& operands,
                      const std::function<int64(std::string_view)>& setting);

// What the Python package emits: a primitive's name and settings, in JSON. Nothing for any other call.
std::optional<std::string_view> PrimitiveSettings(std::string_view target, std::string_view config);
ir::Values JaxPrimitive(ir::Builder& b, std::string_view settings, const ir::Values& operands);

}  // namespace ingot::formats

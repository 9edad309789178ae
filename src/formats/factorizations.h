// The custom calls by which JAX and TensorFlow ask for factorizations. Each gives the call's results.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace ingot::formats {

// What JAX emits for its CPU platform, and the three calls that XLA expands itself. Each status is 0, since a failure
// shows as NaN.
struct LapackSite {
  std::string_view target;
  ir::Values operands;
  std::vector<Shape> declared;
  std::string text;  // its configuration, if that is a string
  std::function<int64(std::string_view)> setting;
};
bool IsLapackCall(std::string_view target);
ir::Values LapackCall(ir::Builder& b, const LapackSite& site);

// What the Python package emits: a primitive's name and settings, in JSON. Nothing for any other call.
std::optional<std::string_view> PrimitiveSettings(std::string_view target, std::string_view config);
ir::Values JaxPrimitive(ir::Builder& b, std::string_view settings, const ir::Values& operands);

}  // namespace ingot::formats

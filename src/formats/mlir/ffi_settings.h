// The attributes of a call through XLA's foreign function interface, in a form that keeps their types and bits.
#pragma once

#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

// A JSON object. Each value is another such object, or [kind, element type, bytes] with the kind "scalar", "array" or
// "string".
std::string FfiSettings(const Attribute& dictionary);

}  // namespace ingot::formats::mlir

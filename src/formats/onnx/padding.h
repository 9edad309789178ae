// Tensors whose length along one axis depends on data are padded to a bound. Operators that treat each position of that
// axis by itself carry the padding along. For any other the length must be known.
#pragma once

#include "formats/onnx/site.h"

namespace ingot::formats::onnx {

Tensors ApplyToPadded(const Operator& known, Scope& scope, const Node& node, Tensors inputs);

}  // namespace ingot::formats::onnx

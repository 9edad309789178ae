// Whether a model can do anything special at one size that it does not do at a smaller and at a larger one.
#pragma once

#include "formats/onnx/model.h"

namespace ingot::formats::onnx {

// True if sizes are only moved about and multiplied on their way to shapes, and no operator treats some of them apart
// from their neighbours. Every shape, and every bound of a slice, then grows or falls steadily with each input's sizes.
// So where the corners of a range of sizes are one program, all of the range is.
bool IsMonotone(const Model& model);

}  // namespace ingot::formats::onnx

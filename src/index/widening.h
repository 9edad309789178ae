// Recognizes weights that are kept narrow: arrays that are unpacked, converted and scaled from fewer bytes.
#pragma once

#include "ir/graph.h"

namespace ingot::index {

// The nodes that cheaply make `x` from sources that are smaller than it, or none if it is not made so. Storing any of
// them would cost more traffic than computing it again. Scales, zero points and tables are not counted.
ir::Values WideningOf(ir::Value x);

// Whether it is a bitcast, or an xor with one number. Together they change the signedness of bytes.
bool FlipsBits(const ir::Node& node);

// The instructions that these nodes take for a vector.
int64 CostOf(const ir::Values& widening);

}  // namespace ingot::index

// A vector that depends on only four bits of each lane has 16 possible values. Such are weights of four bits, however
// they are unpacked, shifted and scaled.
#pragma once

#include "kernel/builder.h"

namespace ingot::kernel {

// The same value. If it is such a vector and the target has the instruction, it is picked from a vector of all 16.
Value Tabulated(Value value);

}  // namespace ingot::kernel

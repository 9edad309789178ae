// The one thing that Ingot takes from XLA's CompileOptionsProto.
#pragma once

#include <string_view>

#include "base/integers.h"

namespace ingot::pjrt {

// The id of the device for each of the program's numbers. Empty if the options do not say.
Dims AssignedDevices(std::string_view serialized_options);

}  // namespace ingot::pjrt

#pragma once

#include "driver/backend.h"
#include "target/target.h"

namespace ingot::cuda {

const driver::Backend& GetBackend();

// `capability` is 80 for sm_80.
target::Target TargetFor(int capability, bool has_library);

}  // namespace ingot::cuda

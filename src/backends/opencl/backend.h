#pragma once

#include "runtime/backend.h"

namespace ingot::opencl {

const runtime::Backend& GetBackend();

}  // namespace ingot::opencl

#pragma once

#include "runtime/backend.h"

namespace ingot::cuda {

const runtime::Backend& GetBackend();

}  // namespace ingot::cuda

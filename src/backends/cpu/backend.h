#pragma once

#include "runtime/backend.h"

namespace ingot::cpu {

const runtime::Backend& GetBackend();

}  // namespace ingot::cpu

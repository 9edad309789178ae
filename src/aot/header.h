// The headers that an application includes.
#pragma once

#include "aot/interface.h"

namespace ingot::aot {

// C99 and C++11.
std::string HeaderText(const Interface& interface);

// The text of <ingot/ingot_pool.h>.
std::string_view PoolHeaderText();

}  // namespace ingot::aot

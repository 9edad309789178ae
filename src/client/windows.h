// Windows from the sizes, strides and padding that the builder's methods take.
#pragma once

#include <variant>

#include "ingot/op_settings.h"
#include "ir/attributes.h"

namespace ingot::internal {

using AnyPadding = std::variant<Padding, ArraySlice<std::pair<int64, int64>>>;

ir::Window MakeWindow(ArraySlice<int64> input, ArraySlice<int64> sizes, ArraySlice<int64> strides,
                      const AnyPadding& padding);

}  // namespace ingot::internal

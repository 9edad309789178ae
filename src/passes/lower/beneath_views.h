// Work on a contraction's operand is done on the array behind its views, so that it is done once for each element, and
// the result is still read in place.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace ingot::passes {

// The size of that array, which windows and broadcasts make look larger.
int64 StoredSize(ir::Value x);
// Its type, or the narrow float that it is converted from.
PrimitiveType OriginalType(ir::Value x);

ir::Value MapBeneathViews(ir::Builder& builder, ir::Value x, const std::function<ir::Value(ir::Value)>& map);
ir::Value ConvertBeneathViews(ir::Builder& builder, ir::Value x, PrimitiveType type);
// Adds zeros at the end of dimension `d`. If any values will do, windows are only made longer.
ir::Value PadBeneathViews(ir::Builder& builder, ir::Value x, int64 d, int64 count, bool needs_zeros);

}  // namespace ingot::passes

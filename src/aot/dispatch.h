// The code by which an entry for a range of sizes finds its variant, and pads that one's arrays.
#pragma once

#include "aot/interface.h"
#include "kernel/builder.h"

namespace ingot::aot {

// The scratch that the padded arrays take.
int64 PaddedBytes(const Variants& variants);

// `arguments` and `results` are the caller's lists, and `padded` is that scratch. `run` calls a variant on such lists.
void EmitDispatch(const EntryInterface& entry, kernel::Value arguments, kernel::Value results, kernel::Value table,
                  kernel::Value padded, const std::function<void(size_t, kernel::Value, kernel::Value)>& run);

}  // namespace ingot::aot

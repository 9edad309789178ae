#pragma once

#include "ir/builder.h"
#include "passes/blocking/blocks.h"

namespace ingot::passes::blocking {

Dims BlockedDims(Dims dims, Block block);

// The same op with one label blocked, on operands that are so already. `given` says where they have the label, and
// `result` where the result does.
ir::Value EmitBlocked(ir::Builder& builder, const ir::Node& node, ir::Values operands, const std::vector<Block>& given,
                      Block result);

}  // namespace ingot::passes::blocking

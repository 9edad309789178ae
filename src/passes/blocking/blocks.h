// Which arrays are blocked along which dimension. Any choice is right, though it may change the order of a sum. One
// that an op cannot follow only costs a transpose.
#pragma once

#include <unordered_map>

#include "ir/labels.h"
#include "target/target.h"

namespace ingot::passes::blocking {

// The dimension keeps the number of blocks, and a new last one has `size` elements.
struct Block {
  int64 dimension = ir::kWhole;
  int64 size = 0;

  explicit operator bool() const { return dimension != ir::kWhole; }
  bool operator==(const Block&) const = default;
};

using Blocks = std::unordered_map<ir::Value, Block>;

// Of the node's array, or of each of the several that a reduction or a sort gives.
inline const Dims& ResultDims(const ir::Node& node) {
  return node.shape.tuple_shapes().empty() ? node.dims() : node.shape.tuple_shapes()[0].dimensions();
}

// The op's labels, less those along which it has no blocked form.
ir::Labels BlockableLabelsOf(const ir::Node& node);

Blocks ChooseBlocks(const ir::Graph& graph, const target::Target& target);
ir::GraphPtr WithBlocks(const ir::Graph& graph, const Blocks& blocks);

}  // namespace ingot::passes::blocking

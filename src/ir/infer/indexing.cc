// The shapes of gather and scatter.
#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

// Checks what the two ops share. Gives the sizes of the indices' dimensions, less the index vector's.
Dims CheckIndexing(const IndexingSpec& spec, Value x, Value indices) {
  ExpectType(indices->type(), kInts, "the indices");
  if (spec.index_vector_dim < 0 || spec.index_vector_dim > indices->rank()) {
    Fail("index_vector_dim is {}, expected 0 to {}", spec.index_vector_dim, indices->rank());
  }
  const int64 components = spec.index_vector_dim < indices->rank() ? indices->dims()[spec.index_vector_dim] : 1;
  ExpectLength(spec.index_map.size(), components, "dimensions in the index map");
  ExpectDimensions(Joined(spec.index_map, spec.operand_batching_dims), x->rank(),
                   "the indexed and batching dimensions");
  ExpectDimensions(Joined(spec.collapsed_dims, spec.operand_batching_dims), x->rank(),
                   "the collapsed and batching dimensions");
  ExpectLength(spec.window_dims.size(),
               x->rank() - std::ssize(spec.collapsed_dims) - std::ssize(spec.operand_batching_dims),
               "window dimensions");

  ExpectDimensions(spec.indices_batching_dims, indices->rank(), "the batching dimensions of the indices");
  if (Contains(spec.indices_batching_dims, spec.index_vector_dim)) Fail("index_vector_dim is a batching dimension");
  const Dims operand_batch = Pick(x->dims(), spec.operand_batching_dims);
  const Dims indices_batch = Pick(indices->dims(), spec.indices_batching_dims);
  if (operand_batch != indices_batch) {
    Fail("the batching dimensions have the sizes {} in the operand but {} in the indices", ListToString(operand_batch),
         ListToString(indices_batch));
  }

  Dims batch = Pick(indices->dims(), Complement(indices->rank(), {spec.index_vector_dim}));
  ExpectDimensions(spec.window_dims, std::ssize(batch) + std::ssize(spec.window_dims), "the window dimensions");
  if (!std::ranges::is_sorted(spec.window_dims)) {
    Fail("the window dimensions {} must ascend", ListToString(spec.window_dims));
  }
  return batch;
}

}  // namespace

Shape InferGather(const Node& node) {
  ExpectCounts(node, 2);
  ExpectArrays(node);
  const auto& spec = AttributesOf<IndexingSpec>(node);
  Value x = node.operands[0];
  const Dims batch = CheckIndexing(spec, x, node.operands[1]);
  const Dims windowed = spec.SpannedDims(x->rank());
  ExpectLength(spec.slice_sizes.size(), x->rank(), "slice sizes");
  for (int64 i = 0; i < x->rank(); ++i) {
    const int64 largest = Contains(windowed, i) ? x->dims()[i] : std::min<int64>(x->dims()[i], 1);
    if (spec.slice_sizes[i] < 0 || spec.slice_sizes[i] > largest) {
      Fail("the slice size of dimension {} is {}, expected 0 to {}", i, spec.slice_sizes[i], largest);
    }
  }
  const Dims order = Joined(Complement(std::ssize(batch) + std::ssize(windowed), spec.window_dims), spec.window_dims);
  const Dims dims = Pick(Joined(batch, Pick(spec.slice_sizes, windowed)), InversePermutation(order));
  if (Contains(spec.slice_sizes, 0) && !Contains(dims, 0)) {
    Fail("the empty slices {} cannot fill a result of {}", ListToString(spec.slice_sizes), ListToString(dims));
  }
  return ArrayShape(x->type(), dims);
}

Shape InferScatter(const Node& node) {
  const size_t count = node.operands.size() / 2;
  if (count == 0 || node.operands.size() % 2 == 0) Fail("expected N operands, the indices and N updates");
  ExpectCounts(node, std::ssize(node.operands), 1);
  ExpectArrays(node);
  const auto& spec = AttributesOf<IndexingSpec>(node);
  const auto xs = std::span(node.operands).first(count);
  const auto updates = std::span(node.operands).last(count);
  ExpectSameDimensions(xs, "the operands");
  ExpectSameDimensions(updates, "the updates");
  if (!std::ranges::equal(xs, updates, {}, &Node::type, &Node::type)) Fail("an update must have its operand's type");

  const Dims batch = CheckIndexing(spec, xs[0], node.operands[count]);
  Value update = updates[0];
  ExpectLength(update->rank(), std::ssize(batch) + std::ssize(spec.window_dims), "dimensions in the updates");
  if (const Dims found = Pick(update->dims(), Complement(update->rank(), spec.window_dims)); found != batch) {
    Fail("there are {} updates for {} indices", ListToString(found), ListToString(batch));
  }
  const Dims window = Pick(update->dims(), spec.window_dims);
  const Dims room = Pick(xs[0]->dims(), spec.SpannedDims(xs[0]->rank()));
  if (!std::ranges::equal(window, room, std::less_equal())) {
    Fail("the update window {} is larger than the operand's {}", ListToString(window), ListToString(room));
  }
  ExpectCombiner(*node.regions[0], "the update computation", xs);
  return PackedShape(ShapesOf(xs));
}

}  // namespace ingot::ir

#include "transforms/batching.h"

#include "ops/indexing.h"

namespace ingot::transforms {
namespace {

Dims Shifted(Dims dims) {
  for (int64& d : dims) ++d;
  return dims;
}

Dims WithBatchFirst(const Dims& dims) { return Joined({0}, Shifted(dims)); }

// For ops that treat a new first dimension as they do the others that they leave alone.
ir::Attributes BatchedAttributes(const ir::Node& node, int64 size) {
  switch (node.op) {
    case Op::kBroadcast:
      return ir::BroadcastSpec{Joined({size}, node.dims()), WithBatchFirst(node.Get<ir::BroadcastSpec>().mapping)};
    case Op::kReshape:
    case Op::kDynamicSlice: return Joined({size}, node.dims());
    case Op::kTranspose: return WithBatchFirst(node.Get<Dims>());
    case Op::kReverse:
    case Op::kReduce: return Shifted(node.Get<Dims>());
    case Op::kConcatenate:
    case Op::kSort: return node.Get<int64>() + 1;
    case Op::kScan: return ir::ScanSpec{node.Get<ir::ScanSpec>().dimension + 1, node.Get<ir::ScanSpec>().reverse};
    case Op::kWindows:
    case Op::kReduceWindow:
    case Op::kSelectAndScatter: return Joined({ir::WindowDimension()}, node.Get<ir::Window>());
    case Op::kSlice: {
      const auto& spec = node.Get<ir::SliceSpec>();
      return ir::SliceSpec{Joined({0}, spec.starts), Joined({size}, spec.limits), Joined({1}, spec.strides)};
    }
    case Op::kPad: {
      const auto& spec = node.Get<ir::PadSpec>();
      return ir::PadSpec{Joined({0}, spec.low), Joined({0}, spec.high), Joined({0}, spec.interior)};
    }
    default: return node.attributes;
  }
}

// How many of such an op's operands are arrays. The others are scalars, which all members must share. -1 for other ops.
int64 ArrayOperandCount(const ir::Node& node) {
  const int64 count = std::ssize(node.operands);
  switch (node.op) {
    case Op::kPad:
    case Op::kDynamicSlice: return 1;
    case Op::kDynamicUpdateSlice:
    case Op::kSelectAndScatter: return 2;
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScan: return count / 2;
    case Op::kBitcast:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kReverse:
    case Op::kSlice:
    case Op::kWindows:
    case Op::kConcatenate:
    case Op::kSort:
    case Op::kTopK:
    case Op::kFft:
    case Op::kBarrier: return count;
    default: return ir::IsElementwise(node.op) || ir::IsMatrixOp(node.op) ? count : -1;
  }
}

// The batch is a window dimension if the members share their indices, and otherwise a dimension of the indices.
ir::IndexingSpec BatchedIndexing(ir::IndexingSpec spec, bool operand, bool indices, int64 size) {
  spec.window_dims = indices ? Shifted(spec.window_dims) : WithBatchFirst(spec.window_dims);
  if (indices) {
    ++spec.index_vector_dim;
    spec.indices_batching_dims =
        operand ? WithBatchFirst(spec.indices_batching_dims) : Shifted(spec.indices_batching_dims);
  }
  if (!operand) return spec;
  spec.collapsed_dims = Shifted(spec.collapsed_dims);
  spec.index_map = Shifted(spec.index_map);
  spec.operand_batching_dims =
      indices ? WithBatchFirst(spec.operand_batching_dims) : Shifted(spec.operand_batching_dims);
  spec.slice_sizes.insert(spec.slice_sizes.begin(), indices ? std::min<int64>(size, 1) : size);
  return spec;
}

Value BatchedGather(const ir::IndexingSpec& spec, const Batch& x) {
  return x.arrays[0].builder->Emit(Op::kGather, ops::ValuesOf(x.arrays),
                                   BatchedIndexing(spec, x.is_batched[0], x.is_batched[1], x.size));
}

Value BatchedScatter(ir::IndexingSpec spec, const GraphPtr& combiner, const Batch& x) {
  const size_t indices = x.arrays.size() / 2;
  Mask arrays(x.arrays.size(), true);
  arrays[indices] = false;
  spec = BatchedIndexing(spec, true, x.is_batched[indices], x.size);
  spec.slice_sizes.clear();
  return x.arrays[0].builder->Emit(Op::kScatter, ops::ValuesOf(x.With(arrays).arrays), spec, {combiner});
}

// With starts of its own for each member, a dynamic slice is a gather, and an update a scatter.
Value BatchedWindow(const ir::Node& node, const Batch& x) {
  const int64 rank = node.rank();
  const size_t first = x.arrays.size() - rank;
  const Dims& sizes = (node.op == Op::kDynamicSlice ? &node : node.operands[1])->dims();
  Exprs starts;
  for (int64 d = 0; d < rank; ++d)
    starts.push_back(ops::Convert(ClampedIndex(x.Whole(first + d), node.operands[0]->dims()[d] - sizes[d]), S64));
  const ir::IndexingSpec spec{.window_dims = Sequence(rank), .index_map = Sequence(rank), .slice_sizes = sizes};
  const Expr indices = ops::Stack(starts, 1);
  if (node.op == Op::kDynamicSlice)
    return BatchedGather(spec, {{x.arrays[0], indices}, {x.is_batched[0], true}, x.size});
  const GraphPtr replace = ops::Combiner(node.type());
  return BatchedScatter(spec, replace,
                        {{x.arrays[0], indices, x.arrays[1]}, {x.is_batched[0], true, x.is_batched[1]}, x.size});
}

Expr BatchedDot(const ir::Node& node, const Batch& x) {
  const auto& given = node.Get<ir::DotSpec>();
  ir::DotSpec spec = given;
  spec.permutation.clear();
  const bool both = x.is_batched[0] && x.is_batched[1];
  if (x.is_batched[0]) {
    spec.lhs_batch = both ? WithBatchFirst(spec.lhs_batch) : Shifted(spec.lhs_batch);
    spec.lhs_contracting = Shifted(spec.lhs_contracting);
  }
  if (x.is_batched[1]) {
    spec.rhs_batch = both ? WithBatchFirst(spec.rhs_batch) : Shifted(spec.rhs_batch);
    spec.rhs_contracting = Shifted(spec.rhs_contracting);
  }
  const int64 place = both              ? 0
                      : x.is_batched[0] ? std::ssize(spec.lhs_batch)
                                        : node.operands[0]->rank() - std::ssize(spec.lhs_contracting);
  Builder& builder = *x.arrays[0].builder;
  const Expr product = ops::MoveDimension({builder, builder.Emit(Op::kDot, ops::ValuesOf(x.arrays), spec)}, place, 0);
  return given.permutation.empty() ? product : Transpose(product, WithBatchFirst(given.permutation));
}

// Makes the batch the outer part of dimension `d` of a member's array; and the inverse.
Expr MergedInto(Expr x, int64 d) { return ops::Flatten(MoveDimension(x, 0, d), d, d + 2); }
Expr SplitFrom(Expr x, int64 d, int64 size) {
  return MoveDimension(ops::Unflatten(x, d, {size, x->dims()[d] / size}), d, 0);
}

// The members are more images, more filters, or more groups of features.
Expr BatchedConvolution(const ir::Node& node, const Batch& x) {
  auto spec = node.Get<ir::ConvolutionSpec>();
  Exprs operands = x.arrays;
  if (!x.is_batched[1]) {
    operands[0] = MergedInto(operands[0], spec.input[0]);
  } else {
    operands[1] = MergedInto(operands[1], spec.kernel[0]);
    if (x.is_batched[0] || spec.feature_groups > 1) {
      operands[0] = MergedInto(x.Whole(0), spec.input[1]);
      spec.feature_groups *= x.size;
    }
  }
  const Expr merged = operands[0].With(operands[0].builder->Emit(node.op, ops::ValuesOf(operands), spec));
  return SplitFrom(merged, spec.output[x.is_batched[1] ? 1 : 0], x.size);
}

// With one matrix for all, the members are more right-hand sides.
Expr BatchedSolve(const ir::Node& node, const Batch& x) {
  const int64 d = node.rank() - (node.Get<ir::MatrixSpec>().left_side ? 1 : 2);
  return SplitFrom(Reapplied(*x.arrays[0].builder, node, {x.arrays[0], MergedInto(x.arrays[1], d)})[0], d, x.size);
}

}  // namespace

Expr Batch::Whole(size_t i) const {
  return is_batched[i] ? arrays[i] : ops::BroadcastTo(arrays[i], Joined({size}, arrays[i]->dims()));
}

Batch Batch::With(const Mask& batched) const {
  Batch more{arrays, Either(is_batched, batched), size};
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (batched[i]) more.arrays[i] = Whole(i);
  }
  return more;
}

Exprs MemberByMember(Builder& builder, const ir::Node& node, const Batch& operands) {
  Exprs results;
  for (const Shape& array : Leaves(node.shape))
    results.emplace_back(builder,
                         builder.Zeros(ArrayShape(array.element_type(), Joined({operands.size}, array.dimensions()))));
  return ops::Repeat(builder, operands.size, results, operands.arrays, [&](Expr member, Exprs stacks, Exprs own) {
    for (size_t i = 0; i < own.size(); ++i) {
      if (operands.is_batched[i]) own[i] = ops::PartAt(own[i], 0, member);
    }
    own = Reapplied(*member.builder, node, own);
    for (size_t i = 0; i < own.size(); ++i) stacks[i] = ops::WithPartAt(stacks[i], 0, member, own[i]);
    return stacks;
  });
}

Exprs BatchedOp(Builder& builder, const ir::Node& node, const Batch& operands) {
  if (operands.size == 0) return MemberByMember(builder, node, operands);
  if (node.op == Op::kGather) return {{builder, BatchedGather(node.Get<ir::IndexingSpec>(), operands)}};
  if (node.op == Op::kScatter)
    return ArraysOf({builder, BatchedScatter(node.Get<ir::IndexingSpec>(), node.regions[0], operands)});
  if (node.op == Op::kDot) return {BatchedDot(node, operands)};
  if (node.op == Op::kConvolution && node.Get<ir::ConvolutionSpec>().batch_groups == 1)
    return {BatchedConvolution(node, operands)};
  if (node.op == Op::kTriangularSolve && !operands.is_batched[0]) return {BatchedSolve(node, operands)};

  const int64 count = ArrayOperandCount(node);
  const bool has_starts = node.op == Op::kDynamicSlice || node.op == Op::kDynamicUpdateSlice;
  if (count < 0 || Any(After(operands.is_batched, count)))
    return has_starts ? Exprs{{builder, BatchedWindow(node, operands)}} : MemberByMember(builder, node, operands);
  Exprs x = operands.With(Joined(Mask(count, true), Mask(node.operands.size() - count))).arrays;
  if (has_starts) x.insert(x.begin() + count, ops::Index(builder, 0));
  const Expr y(builder, builder.Emit(node.op, ops::ValuesOf(x), BatchedAttributes(node, operands.size), node.regions));
  return ArraysOf(node.op == Op::kWindows ? Reshape(y, Joined({operands.size}, node.dims())) : y);
}

}  // namespace ingot::transforms

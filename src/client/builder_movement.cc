// ComputationBuilder: the operations that move elements.
#include "client/builder_state.h"

namespace ingot {

using internal::JoinHandles;
using internal::ToDims;
using ir::Builder;
using ir::Op;
using ir::Values;

ComputationDataHandle ComputationBuilder::Broadcast(const Handle& operand, Ints broadcast_sizes, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    return b.Broadcast(x[0], Joined(ToDims(broadcast_sizes), x[0]->dims()),
                       Sequence(x[0]->rank(), std::ssize(broadcast_sizes)));
  });
}

ComputationDataHandle ComputationBuilder::BroadcastInDim(const Handle& operand, Ints result_sizes,
                                                         Ints broadcast_dimensions, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kBroadcast,
                         ir::BroadcastSpec{ToDims(result_sizes), ToDims(broadcast_dimensions)});
}

ComputationDataHandle ComputationBuilder::Reshape(const Handle& operand, Ints dimensions, Ints new_sizes,
                                                  CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    return b.Reshape(b.Transpose(x[0], ToDims(dimensions)), ToDims(new_sizes));
  });
}

ComputationDataHandle ComputationBuilder::ReshapeTo(const Handle& operand, Ints new_sizes, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kReshape, ToDims(new_sizes));
}

ComputationDataHandle ComputationBuilder::Collapse(const Handle& operand, Ints dimensions, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    Dims sizes = x[0]->dims();
    if (dimensions.empty()) return b.Reshape(x[0], sizes);
    const int64 first = dimensions[0];
    const int64 count = std::ssize(dimensions);
    if (first < 0 || first > x[0]->rank() - count || ToDims(dimensions) != Sequence(count, first))
      Fail("the dimensions {} must be consecutive ones of the operand", ListToString(dimensions));
    sizes[first] = Product(Pick(sizes, dimensions));
    sizes.erase(sizes.begin() + first + 1, sizes.begin() + first + count);
    return b.Reshape(x[0], sizes);
  });
}

ComputationDataHandle ComputationBuilder::Trans(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    if (x[0]->rank() != 2) Fail("expected a matrix");
    return b.Transpose(x[0], {1, 0});
  });
}

ComputationDataHandle ComputationBuilder::Transpose(const Handle& operand, Ints permutation, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kTranspose, ToDims(permutation));
}

ComputationDataHandle ComputationBuilder::Rev(const Handle& operand, Ints dimensions, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kReverse, ToDims(dimensions));
}

ComputationDataHandle ComputationBuilder::Slice(const Handle& operand, Ints start_indices, Ints limit_indices,
                                                CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kSlice,
                         ir::SliceSpec{ToDims(start_indices), ToDims(limit_indices), Dims(start_indices.size(), 1)});
}

ComputationDataHandle ComputationBuilder::StridedSlice(const Handle& operand, Ints start_indices, Ints limit_indices,
                                                       Ints strides, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kSlice,
                         ir::SliceSpec{ToDims(start_indices), ToDims(limit_indices), ToDims(strides)});
}

ComputationDataHandle ComputationBuilder::Pad(const Handle& operand, const Handle& padding_value,
                                              const PaddingConfig& padding_config, CallSite site) {
  ir::PadSpec spec;
  for (const PaddingConfigDimension& dimension : padding_config) {
    spec.low.push_back(dimension.edge_padding_low);
    spec.high.push_back(dimension.edge_padding_high);
    spec.interior.push_back(dimension.interior_padding);
  }
  return state_->Enqueue(__func__, site, {operand, padding_value}, Op::kPad, std::move(spec));
}

ComputationDataHandle ComputationBuilder::ConcatInDim(Handles operands, int64 dimension, CallSite site) {
  return state_->Enqueue(__func__, site, operands, Op::kConcatenate, dimension);
}

ComputationDataHandle ComputationBuilder::DynamicSlice(const Handle& operand, Handles start_indices, Ints slice_sizes,
                                                       CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles({operand}, start_indices), Op::kDynamicSlice, ToDims(slice_sizes));
}

ComputationDataHandle ComputationBuilder::DynamicUpdateSlice(const Handle& operand, const Handle& update,
                                                             Handles start_indices, CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles({operand, update}, start_indices), Op::kDynamicUpdateSlice);
}

ComputationDataHandle ComputationBuilder::Gather(const Handle& operand, const Handle& start_indices,
                                                 const GatherDimensionNumbers& dimension_numbers, Ints slice_sizes,
                                                 CallSite site) {
  const GatherDimensionNumbers& n = dimension_numbers;
  return state_->Enqueue(
      __func__, site, {operand, start_indices}, Op::kGather,
      ir::IndexingSpec{n.offset_dims, n.collapsed_slice_dims, n.operand_batching_dims, n.start_indices_batching_dims,
                       n.start_index_map, n.index_vector_dim, ToDims(slice_sizes)});
}

ComputationDataHandle ComputationBuilder::Scatter(const Handle& operand, const Handle& indices, const Handle& updates,
                                                  const Computation& update_computation,
                                                  const ScatterDimensionNumbers& dimension_numbers, CallSite site) {
  return state_->Enqueue(__func__, site, {operand, indices, updates}, [&](Builder& b, const Values& x) {
    const ScatterDimensionNumbers& n = dimension_numbers;
    const ir::IndexingSpec spec{n.update_window_dims,           n.inserted_window_dims,
                                n.input_batching_dims,          n.scatter_indices_batching_dims,
                                n.scatter_dims_to_operand_dims, n.index_vector_dim};
    return b.Emit(Op::kScatter, x, spec, {internal::ElementFunction(update_computation)});
  });
}

}  // namespace ingot

// ComputationBuilder: maps, reductions and sorts.
#include <cmath>

#include "client/builder_state.h"
#include "client/windows.h"
#include "ir/infer/infer.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

using internal::ElementFunction;
using internal::JoinHandles;
using internal::MakeWindow;
using internal::ToDims;
using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;

Value SortByFirst(Builder& b, const Values& x) {
  ir::ExpectType(x[0]->type(), ir::kBits | ir::kFloats, "the keys");
  if (x[0]->rank() == 0 || x.back()->rank() == 0) Fail("expected arrays with at least one dimension");
  Builder less("ascending");
  for (size_t i = 0; i < 2 * x.size(); ++i) less.Parameter(ArrayShape(x[i / 2]->type()));
  return b.Emit(Op::kSort, x, x[0]->rank() - 1,
                {less.Finish(ops::SortsBefore({less, less.nodes()[0]}, {less, less.nodes()[1]}))});
}

}  // namespace

ComputationDataHandle ComputationBuilder::Map(Handles operands, const Computation& computation, Handles static_operands,
                                              CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles(operands, static_operands), [&](Builder& b, const Values& x) {
    return b.Emit(Op::kMap, x, int64{std::ssize(operands)}, {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::Reduce(const Handle& operand, const Handle& init_value,
                                                 const Computation& computation, Ints dimensions_to_reduce,
                                                 CallSite site) {
  return state_->Enqueue(__func__, site, {operand, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kReduce, x, ToDims(dimensions_to_reduce), {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::VariadicReduce(Handles operands, Handles init_values,
                                                         const Computation& computation, Ints dimensions_to_reduce,
                                                         CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles(operands, init_values), [&](Builder& b, const Values& x) {
    ir::ExpectLength(init_values.size(), std::ssize(operands), "initial values");
    return b.Emit(Op::kReduce, x, ToDims(dimensions_to_reduce), {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::Scan(const Handle& operand, const Handle& init_value,
                                               const Computation& computation, int64 dimension, bool reverse,
                                               CallSite site) {
  return state_->Enqueue(__func__, site, {operand, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kScan, x, ir::ScanSpec{dimension, reverse}, {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::ReduceWindow(const Handle& operand, const Handle& init_value,
                                                       const Computation& computation, Ints window_dimensions,
                                                       Ints window_strides, Padding padding, CallSite site) {
  return state_->Enqueue(__func__, site, {operand, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kReduceWindow, x, MakeWindow(x[0]->dims(), window_dimensions, window_strides, padding),
                  {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::ReduceWindowWithGeneralPadding(const Handle& operand,
                                                                         const Handle& init_value,
                                                                         const Computation& computation,
                                                                         Ints window_dimensions, Ints window_strides,
                                                                         Pads padding, CallSite site) {
  return state_->Enqueue(__func__, site, {operand, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kReduceWindow, x, MakeWindow(x[0]->dims(), window_dimensions, window_strides, padding),
                  {ElementFunction(computation)});
  });
}

ComputationDataHandle ComputationBuilder::SelectAndScatter(const Handle& operand, const Computation& select,
                                                           Ints window_dimensions, Ints window_strides, Padding padding,
                                                           const Handle& source, const Handle& init_value,
                                                           const Computation& scatter, CallSite site) {
  return state_->Enqueue(__func__, site, {operand, source, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kSelectAndScatter, x, MakeWindow(x[0]->dims(), window_dimensions, window_strides, padding),
                  {ElementFunction(select), ElementFunction(scatter)});
  });
}

ComputationDataHandle ComputationBuilder::SelectAndScatterWithGeneralPadding(
    const Handle& operand, const Computation& select, Ints window_dimensions, Ints window_strides, Pads padding,
    const Handle& source, const Handle& init_value, const Computation& scatter, CallSite site) {
  return state_->Enqueue(__func__, site, {operand, source, init_value}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kSelectAndScatter, x, MakeWindow(x[0]->dims(), window_dimensions, window_strides, padding),
                  {ElementFunction(select), ElementFunction(scatter)});
  });
}

ComputationDataHandle ComputationBuilder::Sort(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, SortByFirst);
}

ComputationDataHandle ComputationBuilder::SortKeyValue(const Handle& keys, const Handle& values, CallSite site) {
  return state_->Enqueue(__func__, site, {keys, values}, SortByFirst);
}

ComputationDataHandle ComputationBuilder::SortBy(Handles operands, const Computation& less, int64 dimension,
                                                 CallSite site) {
  return state_->Enqueue(__func__, site, operands, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kSort, x, dimension, {ElementFunction(less)});
  });
}

ComputationDataHandle ComputationBuilder::TopK(const Handle& operand, int64 k, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kTopK, k);
}

}  // namespace ingot

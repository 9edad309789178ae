// Between tensors and the builder, which has every operation. All three can be differentiated through.
#pragma once

#include "ingot/computation_builder.h"
#include "ingot/tensor.h"

namespace ingot {

// Applies a computation, such as a model from Computation::FromFile. Tuples are listed depth first.
INGOT_API Tensors Call(const Computation& computation, const Tensors& arguments, CallSite site = {});

using BuildingFunction =
    std::function<ComputationDataHandle(ComputationBuilder&, const std::vector<ComputationDataHandle>&)>;

namespace internal {
INGOT_API Tensors RunWithBuilder(const Tensors& arguments, const BuildingFunction& function, size_t count,
                                 CallSite site);
}  // namespace internal

// Uses the builder's operations on tensors. Gives the `kCount` arrays of the handle that the function returns.
template <size_t kCount = 1>
std::array<Tensor, kCount> WithBuilder(const Tensors& arguments, const BuildingFunction& function, CallSite site = {}) {
  using namespace internal;
  return LeafReader(RunWithBuilder(arguments, function, kCount, site)).Like(std::array<Tensor, kCount>());
}

// Uses the tensors' operations on a builder's arrays. An error is deferred to Build, as the builder's own are.
INGOT_API ComputationDataHandle WithTensors(ComputationBuilder& builder, ArraySlice<ComputationDataHandle> arguments,
                                            const std::function<Tensor(const Tensors&)>& function, CallSite site = {});

}  // namespace ingot

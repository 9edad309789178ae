// Between tensors and the builder, which has every operation. All three can be differentiated through.
#pragma once

#include "ingot/computation_builder.h"
#include "ingot/tensor.h"

namespace ingot {

// Applies a computation, such as a model from Computation::FromFile. Tuples are listed depth first.
INGOT_API Tensors Call(const Computation& computation, const Tensors& arguments, CallSite site = {});

// Uses the builder's operations on tensors. Gives the arrays of the handle that the function returns.
INGOT_API Tensors
WithBuilder(const Tensors& arguments,
            const std::function<ComputationDataHandle(ComputationBuilder&, const std::vector<ComputationDataHandle>&)>&
                function,
            CallSite site = {});

// Uses the tensors' operations on a builder's arrays. An error is deferred to Build, as the builder's own are.
INGOT_API ComputationDataHandle WithTensors(ComputationBuilder& builder, ArraySlice<ComputationDataHandle> arguments,
                                            const std::function<Tensor(const Tensors&)>& function, CallSite site = {});

}  // namespace ingot

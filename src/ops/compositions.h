// Operations that StableHLO and HLO have and the graph does not, built from those it has.
#pragma once

#include <optional>
#include <string_view>

#include "ir/builder.h"

namespace ingot::ops {

// A scalar is repeated to the dimensions of `like`; anything else is returned as it is.
ir::Value Stretch(ir::Builder& b, ir::Value value, ir::Value like);

ir::Value HloClamp(ir::Builder& b, ir::Value low, ir::Value x, ir::Value high);
// Both are exact where the result is a power of two, or its exponent.
ir::Value Exp2(ir::Builder& b, ir::Value x);
ir::Value Log2(ir::Builder& b, ir::Value x);
// Tokens carry no data, and order effects only by making one operation use another's result.
inline Shape TokenShape() { return ArrayShape(PRED, {0}); }
ir::Value Token(ir::Builder& b);
// Ends the run with the message, unless the scalar is true.
void Expect(ir::Builder& b, ir::Value holds, std::string message);
ir::Value DimensionSize(ir::Builder& b, ir::Value x, int64 dimension);
// Only to the size that the dimension has already, which is how TensorFlow uses it in static programs.
ir::Value SetDimensionSize(ir::Value x, ir::Value size, int64 dimension);

// A Dot or a Convolution, whose operands may differ in type. A convolution's window takes its sizes from the kernel.
ir::Value Dot(ir::Builder& b, ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec);
ir::Value Convolution(ir::Builder& b, ir::Value lhs, ir::Value rhs, ir::ConvolutionSpec spec);

// Operands: x, scale, offset, mean, variance.
ir::Value BatchNormInference(ir::Builder& b, const ir::Values& operands, double epsilon, int64 feature);
// Operands: x, scale, offset. Results: the output, the mean and the variance.
ir::Values BatchNormTraining(ir::Builder& b, const ir::Values& operands, double epsilon, int64 feature);
// Operands: x, scale, mean, variance, the output's gradient. Results: the gradients of x, scale and offset.
ir::Values BatchNormGradient(ir::Builder& b, const ir::Values& operands, double epsilon, int64 feature);

// The first `count` entries along `dimension`, once sorted by `less`.
ir::Values SortedPrefix(ir::Builder& b, const ir::Values& operands, int64 dimension, int64 count, ir::GraphPtr less);

// A Conditional whose branches each have operands of their own.
struct Branch {
  ir::GraphPtr graph;
  ir::Values operands;
};
ir::Value Switch(ir::Builder& b, ir::Value selector, std::span<const Branch> branches);

}  // namespace ingot::ops

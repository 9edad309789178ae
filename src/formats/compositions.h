// Operations that StableHLO and HLO have and the graph does not, built from those it has.
#pragma once

#include <optional>
#include <string_view>

#include "ir/builder.h"

namespace ingot::formats {

// A scalar is repeated to the dimensions of `like`; anything else is returned as it is.
ir::Value Stretch(ir::Builder& b, ir::Value value, ir::Value like);

ir::Value Clamp(ir::Builder& b, ir::Value low, ir::Value x, ir::Value high);
ir::Value Token(ir::Builder& b);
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

// The token is the last operand of an outfeed and the last result of an infeed.
ir::Value Infeed(ir::Builder& b, const Shape& shape, std::string config);
void Outfeed(ir::Builder& b, ir::Value data, std::string config);

// The custom call through which the Python package has a program call one of its functions.
inline constexpr std::string_view kPythonCall = "ingot.python";

// A custom call that does nothing, so that its operands are computed.
inline constexpr std::string_view kKeepAlive = "dce_sink";

// Whether a custom call only says where its operands should live.
bool IsAnnotation(std::string_view target);
// A call that the application will supply. The site needs no operand shapes.
ir::Value CustomCall(ir::Builder& b, ir::HostCallSite site, const ir::Values& operands, bool is_row_major);
[[noreturn]] void RefuseCustomCall(std::string_view target);
// For an operation that no table has. The name is without its dialect.
[[noreturn]] void RefuseOperation(std::string_view name);

}  // namespace ingot::formats

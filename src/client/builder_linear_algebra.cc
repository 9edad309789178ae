// ComputationBuilder: products, convolutions, transforms and factorizations.
#include "client/builder_state.h"
#include "client/windows.h"
#include "ir/infer/infer.h"

namespace ingot {
namespace {

using internal::ToDims;
using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;

Dims OrDefault(const Dims& given, const Dims& fallback) { return given.empty() ? fallback : given; }

Value Convolve(Builder& b, const Values& x, const ConvolutionConfig& config, const internal::AnyPadding& padding) {
  const int64 rank = std::max<int64>(x[0]->rank(), 2);
  if (x[0]->rank() != rank || x[1]->rank() != rank) Fail("the operands must have the same rank, at least 2");
  ir::ConvolutionSpec spec{OrDefault(config.input_dimensions, Sequence(rank)),
                           OrDefault(config.kernel_dimensions, Sequence(rank)),
                           OrDefault(config.output_dimensions, Sequence(rank)),
                           {},
                           config.feature_group_count,
                           config.batch_group_count,
                           x[0]->type()};
  ir::ExpectPermutation(spec.input, rank, "the input's dimension numbers");
  ir::ExpectPermutation(spec.kernel, rank, "the kernel's dimension numbers");
  const Dims spatial = Sequence(rank - 2, 2);
  const Dims ones(rank - 2, 1);
  spec.window =
      internal::MakeWindow(Pick(x[0]->dims(), Pick(spec.input, spatial)),
                           Pick(x[1]->dims(), Pick(spec.kernel, spatial)), OrDefault(config.strides, ones), padding);
  for (const auto& [given, field] : {std::pair{&config.input_dilation, &ir::WindowDimension::base_dilation},
                                     {&config.kernel_dilation, &ir::WindowDimension::dilation}}) {
    const Dims dilations = OrDefault(*given, ones);
    ir::ExpectLength(dilations.size(), rank - 2, "dilations");
    for (int64 i = 0; i < rank - 2; ++i) spec.window[i].*field = dilations[i];
  }
  return b.Emit(Op::kConvolution, x, std::move(spec));
}

Dims InputDimensions(const ConvolutionDimensionNumbers& n) {
  return {n.batch, n.feature, n.first_spatial, n.second_spatial};
}
Dims KernelDimensions(const ConvolutionDimensionNumbers& n) {
  return {n.kernel_output_feature, n.kernel_input_feature, n.kernel_first_spatial, n.kernel_second_spatial};
}

Value Convolve2D(Builder& b, const Values& x, ArraySlice<int64> strides, const internal::AnyPadding& padding,
                 const ConvolutionDimensionNumbers& numbers = ComputationBuilder::CreateDefaultConvDimensionNumbers()) {
  if (x[0]->rank() != 4 || x[1]->rank() != 4) Fail("the operands must have rank 4");
  ir::ExpectLength(strides.size(), 2, "window strides");
  return Convolve(b, x,
                  {.strides = ToDims(strides),
                   .input_dimensions = InputDimensions(numbers),
                   .kernel_dimensions = KernelDimensions(numbers),
                   .output_dimensions = InputDimensions(numbers)},
                  padding);
}

}  // namespace

ComputationDataHandle ComputationBuilder::Dot(const Handle& lhs, const Handle& rhs, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs}, [&](Builder& b, const Values& x) {
    ir::DotSpec spec{.result_type = x[0]->type()};
    if (x[0]->rank() == 0 || x[1]->rank() == 0) {
      const Dims& dims = x[x[0]->rank() == 0 ? 1 : 0]->dims();
      return b.Binary(Op::kMul, b.Broadcast(x[0], dims, Sequence(x[0]->rank())),
                      b.Broadcast(x[1], dims, Sequence(x[1]->rank())));
    }
    spec.lhs_contracting = {x[0]->rank() - 1};
    spec.rhs_contracting = {std::max<int64>(x[1]->rank() - 2, 0)};
    return b.Emit(Op::kDot, x, std::move(spec));
  });
}

ComputationDataHandle ComputationBuilder::DotGeneral(const Handle& lhs, const Handle& rhs,
                                                     const DotDimensionNumbers& dimension_numbers,
                                                     std::optional<PrimitiveType> result_type, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs}, [&](Builder& b, const Values& x) {
    const DotDimensionNumbers& n = dimension_numbers;
    return b.Emit(Op::kDot, x,
                  ir::DotSpec{n.lhs_batch_dimensions, n.rhs_batch_dimensions, n.lhs_contracting_dimensions,
                              n.rhs_contracting_dimensions, result_type.value_or(x[0]->type())});
  });
}

ConvolutionDimensionNumbers ComputationBuilder::CreateDefaultConvDimensionNumbers() {
  return {kConvBatchDimension,
          kConvFeatureDimension,
          kConvFirstSpatialDimension,
          kConvSecondSpatialDimension,
          kConvKernelOutputDimension,
          kConvKernelInputDimension,
          kConvKernelFirstSpatialDimension,
          kConvKernelSecondSpatialDimension};
}

StatusOr<ConvolutionDimensionNumbers> ComputationBuilder::CreateConvDimensionNumbers(
    int64 batch, int64 feature, int64 first_spatial, int64 second_spatial, int64 kernel_output_feature,
    int64 kernel_input_feature, int64 kernel_first_spatial, int64 kernel_second_spatial) {
  return internal::Try([&] {
    const ConvolutionDimensionNumbers numbers{batch,
                                              feature,
                                              first_spatial,
                                              second_spatial,
                                              kernel_output_feature,
                                              kernel_input_feature,
                                              kernel_first_spatial,
                                              kernel_second_spatial};
    ir::ExpectPermutation(InputDimensions(numbers), 4, "the input's dimension numbers");
    ir::ExpectPermutation(KernelDimensions(numbers), 4, "the kernel's dimension numbers");
    return numbers;
  });
}

ComputationDataHandle ComputationBuilder::Conv(const Handle& lhs, const Handle& rhs, Ints window_strides,
                                               Padding padding, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs},
                         [&](Builder& b, const Values& x) { return Convolve2D(b, x, window_strides, padding); });
}

ComputationDataHandle ComputationBuilder::ConvWithGeneralPadding(const Handle& lhs, const Handle& rhs,
                                                                 Ints window_strides, Pads padding, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs},
                         [&](Builder& b, const Values& x) { return Convolve2D(b, x, window_strides, padding); });
}

ComputationDataHandle ComputationBuilder::ConvWithGeneralDimensions(
    const Handle& lhs, const Handle& rhs, Ints window_strides, Padding padding,
    const ConvolutionDimensionNumbers& dimension_numbers, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs}, [&](Builder& b, const Values& x) {
    return Convolve2D(b, x, window_strides, padding, dimension_numbers);
  });
}

ComputationDataHandle ComputationBuilder::ConvGeneral(const Handle& lhs, const Handle& rhs, Ints window_strides,
                                                      Pads padding,
                                                      const ConvolutionDimensionNumbers& dimension_numbers,
                                                      CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs}, [&](Builder& b, const Values& x) {
    return Convolve2D(b, x, window_strides, padding, dimension_numbers);
  });
}

ComputationDataHandle ComputationBuilder::Convolution(const Handle& lhs, const Handle& rhs,
                                                      const ConvolutionConfig& config, CallSite site) {
  return state_->Enqueue(__func__, site, {lhs, rhs}, [&](Builder& b, const Values& x) {
    return Convolve(b, x, config,
                    config.padding.empty() ? internal::AnyPadding(Padding::kValid) : Pads(config.padding));
  });
}

ComputationDataHandle ComputationBuilder::Fft(const Handle& operand, FftType type, Ints lengths, CallSite site) {
  using enum ir::FftKind;
  const ir::FftKind kind = type == FftType::kForward       ? kForward
                           : type == FftType::kInverse     ? kInverse
                           : type == FftType::kRealForward ? kRealForward
                                                           : kRealInverse;
  return state_->Enqueue(__func__, site, {operand}, Op::kFft, ir::FftSpec{kind, ToDims(lengths)});
}

}  // namespace ingot

// The shapes of contractions and transforms.
#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

void ExpectEqualSizes(const Dims& lhs, const Dims& rhs, std::string_view what) {
  if (lhs == rhs) return;
  Fail("the {} dimensions have the sizes {} and {}, expected equal ones", what, ListToString(lhs), ListToString(rhs));
}

Shape InferDot(const DotSpec& spec, Value lhs, Value rhs) {
  ExpectType(spec.result_type, IsComplex(lhs->type()) ? kComplexes : kAnyType, "the result");
  const Dims lhs_used = Joined(spec.lhs_batch, spec.lhs_contracting);
  const Dims rhs_used = Joined(spec.rhs_batch, spec.rhs_contracting);
  ExpectDimensions(lhs_used, lhs->rank(), "the left batch and contracting dimensions");
  ExpectDimensions(rhs_used, rhs->rank(), "the right batch and contracting dimensions");
  ExpectEqualSizes(Pick(lhs->dims(), spec.lhs_batch), Pick(rhs->dims(), spec.rhs_batch), "batch");
  ExpectEqualSizes(Pick(lhs->dims(), spec.lhs_contracting), Pick(rhs->dims(), spec.rhs_contracting), "contracting");
  const Dims dims = Joined(Pick(lhs->dims(), Joined(spec.lhs_batch, Complement(lhs->rank(), lhs_used))),
                           Pick(rhs->dims(), Complement(rhs->rank(), rhs_used)));
  if (spec.permutation.empty()) return ArrayShape(spec.result_type, dims);
  ExpectPermutation(spec.permutation, std::ssize(dims), "the result's permutation");
  return ArrayShape(spec.result_type, Pick(dims, spec.permutation));
}

void CheckGroups(const ConvolutionSpec& spec, const Dims& input, const Dims& kernel) {
  if (spec.feature_groups < 1 || spec.batch_groups < 1 || (spec.feature_groups > 1 && spec.batch_groups > 1)) {
    Fail("{} feature groups and {} batch groups, expected positive counts of which one is 1", spec.feature_groups,
         spec.batch_groups);
  }
  if (CheckedMul(kernel[1], spec.feature_groups) != input[1]) {
    Fail("the input has {} features, but the kernel takes {} in each of {} groups", input[1], kernel[1],
         spec.feature_groups);
  }
  if (input[0] % spec.batch_groups != 0)
    Fail("a batch of {} does not divide into {} groups", input[0], spec.batch_groups);
  if (const int64 groups = spec.feature_groups * spec.batch_groups; kernel[0] % groups != 0) {
    Fail("{} output features do not divide into {} groups", kernel[0], groups);
  }
}

Shape InferConvolution(const ConvolutionSpec& spec, Value lhs, Value rhs) {
  ExpectType(spec.result_type, IsComplex(lhs->type()) ? kComplexes : kAnyType, "the result");
  const int64 rank = std::ssize(spec.window) + 2;
  if (lhs->rank() != rank || rhs->rank() != rank) {
    Fail("a window of {} dimensions needs operands of rank {}", spec.window.size(), rank);
  }
  ExpectPermutation(spec.input, rank, "the input's dimension numbers");
  ExpectPermutation(spec.kernel, rank, "the kernel's dimension numbers");
  ExpectPermutation(spec.output, rank, "the output's dimension numbers");
  const Dims input = Pick(lhs->dims(), spec.input);
  const Dims kernel = Pick(rhs->dims(), spec.kernel);
  CheckGroups(spec, input, kernel);
  Dims dims = {input[0] / spec.batch_groups, kernel[0]};
  for (int64 i = 2; i < rank; ++i) {
    const WindowDimension& window = spec.window[i - 2];
    if (window.size != kernel[i]) Fail("the window has size {} where the kernel has {}", window.size, kernel[i]);
    dims.push_back(WindowCount(window, input[i]));
  }
  return ArrayShape(spec.result_type, Pick(dims, InversePermutation(spec.output)));
}

Shape InferFft(const FftSpec& spec, Value x) {
  const int64 count = std::ssize(spec.lengths);
  if (count < 1 || count > x->rank()) Fail("expected 1 to {} lengths, found {}", x->rank(), count);
  ExpectType(x->type(), spec.kind == FftKind::kRealForward ? kFloats : kComplexes, "the operand");
  Dims full = x->dims();
  std::ranges::copy(spec.lengths, full.end() - count);
  Dims half = full;
  half.back() = full.back() == 0 ? 0 : full.back() / 2 + 1;
  if (const Dims& expected = spec.kind == FftKind::kRealInverse ? half : full; x->dims() != expected) {
    Fail("the lengths {} need an operand of {}", ListToString(spec.lengths), ListToString(expected));
  }
  if (spec.kind == FftKind::kRealForward) return ArrayShape(ComplexTypeOf(x->type()), half);
  return spec.kind == FftKind::kRealInverse ? ArrayShape(RealTypeOf(x->type()), full) : x->shape;
}

}  // namespace

Shape InferLinearAlgebra(const Node& node) {
  ExpectCounts(node, node.op == Op::kFft ? 1 : 2);
  ExpectArrays(node);
  Value a = node.operands.front();
  Value b = node.operands.back();
  const auto is_byte = [](Value x) { return x->type() == S8 || x->type() == U8; };
  if (a->type() != b->type() && !(node.op == Op::kDot && is_byte(a) && is_byte(b)))
    Fail("the operands must have the same type");
  switch (node.op) {
    case Op::kDot: return InferDot(AttributesOf<DotSpec>(node), a, b);
    case Op::kConvolution: return InferConvolution(AttributesOf<ConvolutionSpec>(node), a, b);
    default: return InferFft(AttributesOf<FftSpec>(node), a);
  }
}

}  // namespace ingot::ir

// The transposes of a Dot and a Convolution in either operand, which are products of the same kind.
#include "ir/infer/infer.h"
#include "ops/compositions.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

Expr DotCotangent(const ir::Node& node, Expr c, int side) {
  const auto& spec = node.Get<ir::DotSpec>();
  const Value own = node.operands[side];
  const Value other = node.operands[1 - side];
  const Dims batch[] = {spec.lhs_batch, spec.rhs_batch};
  const Dims contracting[] = {spec.lhs_contracting, spec.rhs_contracting};
  const auto free = [&](int i) { return Complement(node.operands[i]->rank(), Joined(batch[i], contracting[i])); };
  if (!spec.permutation.empty()) c = Transpose(c, InversePermutation(spec.permutation));
  const int64 batch_count = std::ssize(batch[0]);
  const Dims others_in_c = Sequence(std::ssize(free(1 - side)), batch_count + (side == 0 ? std::ssize(free(0)) : 0));
  // What is left of the other operand are its contracted dimensions, in its own order.
  Dims pairs = Sequence(std::ssize(contracting[0]));
  std::ranges::sort(pairs, {}, [&](int64 i) { return contracting[1 - side][i]; });
  const Dims paired = Pick(contracting[side], pairs);

  // Either may come first. The better order is the one whose result needs no transposition.
  const Dims with_c_first = Joined(Joined(batch[side], free(side)), paired);
  const Dims with_c_last = Joined(Joined(batch[side], paired), free(side));
  const bool is_c_first = !with_c_first.empty() && with_c_first.back() >= with_c_last.back();
  ir::DotSpec product{Sequence(batch_count), batch[1 - side], others_in_c, free(1 - side), own->type(), {},
                      spec.allows_tf32};
  if (is_c_first) return Transpose(c.With(ops::Dot(*c.builder, c, other, product)), InversePermutation(with_c_first));
  std::swap(product.lhs_batch, product.rhs_batch);
  std::swap(product.lhs_contracting, product.rhs_contracting);
  return Transpose(c.With(ops::Dot(*c.builder, other, c, product)), InversePermutation(with_c_last));
}

// Takes the outermost factor `groups` out of one dimension, and makes it the outermost of another.
Expr MoveGroups(Expr x, int64 groups, int64 from, int64 to) {
  if (groups == 1) return x;
  const Expr split = ops::Unflatten(x, from, {groups, x->dims()[from] / groups});
  return ops::Flatten(MoveDimension(split, from, to), to, to + 2);
}

Dims WithFirstTwoSwapped(Dims dims) {
  std::swap(dims[0], dims[1]);
  return dims;
}

Dims KernelDimensionsWhere(const ir::ConvolutionSpec& spec, bool reversed) {
  Dims dims;
  for (size_t d = 0; d < spec.window.size(); ++d) {
    if (spec.window[d].reversed == reversed) dims.push_back(spec.kernel[d + 2]);
  }
  return dims;
}

Expr InputCotangent(const ir::Node& node, Expr c) {
  const auto& spec = node.Get<ir::ConvolutionSpec>();
  const Value input = node.operands[0];
  const int64 groups = spec.feature_groups * spec.batch_groups;
  ir::ConvolutionSpec back{spec.output,     WithFirstTwoSwapped(spec.kernel), spec.input, {}, groups, 1, input->type(),
                           spec.allows_tf32};
  for (size_t d = 0; d < spec.window.size(); ++d)
    back.window.push_back(
        TransposedWindow(spec.window[d], input->dims()[spec.input[d + 2]], node.dims()[spec.output[d + 2]]));
  const Expr kernel = ops::Reversed(MoveGroups(c.With(node.operands[1]), groups, spec.kernel[0], spec.kernel[1]),
                                    KernelDimensionsWhere(spec, false));
  return MoveGroups(c.With(ops::Convolution(*c.builder, c, kernel, back)), spec.batch_groups, spec.input[1],
                    spec.input[0]);
}

// The cotangent is the kernel here, and the sum runs over the batch.
Expr KernelCotangent(const ir::Node& node, Expr c) {
  const auto& spec = node.Get<ir::ConvolutionSpec>();
  const Value input = node.operands[0];
  ir::ConvolutionSpec back{WithFirstTwoSwapped(spec.input),
                           WithFirstTwoSwapped(spec.output),
                           WithFirstTwoSwapped(spec.kernel),
                           {},
                           spec.batch_groups,
                           spec.feature_groups,
                           input->type(),
                           spec.allows_tf32};
  for (size_t d = 0; d < spec.window.size(); ++d) {
    const ir::WindowDimension& w = spec.window[d];
    const int64 read =
        ir::DilatedSize(node.dims()[spec.output[d + 2]], w.stride) + ir::DilatedSize(w.size, w.dilation) - 1;
    back.window.push_back(
        {.stride = w.dilation,
         .pad_low = w.pad_low,
         .pad_high = read - w.pad_low - ir::DilatedSize(input->dims()[spec.input[d + 2]], w.base_dilation),
         .dilation = w.stride,
         .base_dilation = w.base_dilation});
  }
  return ops::Reversed(c.With(ops::Convolution(*c.builder, input, c, back)), KernelDimensionsWhere(spec, true));
}

}  // namespace

ir::WindowDimension TransposedWindow(const ir::WindowDimension& window, int64 inputs, int64 outputs) {
  const int64 reach = ir::DilatedSize(window.size, window.dilation) - 1;
  const int64 low = reach - window.pad_low;
  return {
      .size = window.size,
      .stride = window.base_dilation,
      .pad_low = low,
      .pad_high = ir::DilatedSize(inputs, window.base_dilation) + reach - ir::DilatedSize(outputs, window.stride) - low,
      .dilation = window.dilation,
      .base_dilation = window.stride};
}

Expr ProductCotangent(const ir::Node& node, Expr cotangent, int side) {
  if (node.operands[1 - side]->size() == 0) return {};
  if (!IsComplex(node.operands[0]->type())) cotangent = ops::Convert(cotangent, RealTypeOf(cotangent->type()));
  if (node.op == Op::kDot) return DotCotangent(node, cotangent, side);
  return side == 0 ? InputCotangent(node, cotangent) : KernelCotangent(node, cotangent);
}

}  // namespace ingot::transforms

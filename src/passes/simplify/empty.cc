// Removes all work on arrays without elements, so that no later stage meets a loop of no steps.
#include "passes/simplify/simplifier.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

bool IsEmpty(Value value) { return !value->shape.is_tuple() && value->size() == 0; }

// An input that is all padding still gives NaN for weights that are not finite.
Value ConvolvedPadding(ir::Builder& builder, const ir::Node& node) {
  auto spec = node.Get<ir::ConvolutionSpec>();
  Dims dims = node.operands[0]->dims();
  for (size_t d = 0; d < spec.window.size(); ++d) {
    ir::WindowDimension& window = spec.window[d];
    if (dims[spec.input[d + 2]] > 0) continue;
    dims[spec.input[d + 2]] = window.pad_low + window.pad_high;
    window.pad_low = window.pad_high = 0;
    window.base_dilation = 1;
  }
  const Value zeros = builder.Zeros(ArrayShape(node.operands[0]->type(), dims));
  return builder.Emit(Op::kConvolution, {zeros, node.operands[1]}, std::move(spec));
}

}  // namespace

Value SimplifyEmpty(ir::Builder& builder, const ir::Node& node) {
  const ir::Values& x = node.operands;
  if (IsEmpty(&node)) {
    const bool is_plain = node.op == Op::kBroadcast && x[0]->op == Op::kConstant && x[0]->rank() == 0;
    return is_plain ? &node : builder.Zeros(node.shape);
  }
  if (node.op == Op::kTopK && node.Get<int64>() == 0) return builder.Zeros(node.shape);
  if (std::ranges::none_of(x, IsEmpty)) return nullptr;
  switch (node.op) {
    case Op::kReduce: {
      const std::vector<Shape> results = Leaves(node.shape);
      return PackEach(builder, results.size(),
                      [&](size_t i) { return builder.Broadcast(x[results.size() + i], results[i].dimensions()); });
    }
    case Op::kSort:
    case Op::kTopK:
    case Op::kDot: return builder.Zeros(node.shape);
    case Op::kConvolution: return IsEmpty(x[1]) ? builder.Zeros(node.shape) : ConvolvedPadding(builder, node);
    case Op::kGather: return IsEmpty(x[0]) ? builder.Zeros(node.shape) : nullptr;
    case Op::kScatter:
      return IsEmpty(x[0]) || IsEmpty(x.back()) ? PackEach(builder, x.size() / 2, [&](size_t i) { return x[i]; })
                                                : nullptr;
    case Op::kSelectAndScatter: return builder.Broadcast(x[2], node.dims());
    case Op::kPad: return builder.Broadcast(x[1], node.dims());
    case Op::kDynamicUpdateSlice: return x[0];
    case Op::kConcatenate: {
      ir::Values parts = x;
      std::erase_if(parts, IsEmpty);
      return builder.Concatenate(std::move(parts), node.Get<int64>());
    }
    default: return nullptr;
  }
}

}  // namespace ingot::passes

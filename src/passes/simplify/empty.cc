// Removes all work on arrays without elements, so that no later stage meets a loop of no steps.
#include "passes/simplify/simplifier.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

bool IsEmpty(Value value) { return !value->shape.is_tuple() && value->size() == 0; }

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
    case Op::kDot:
    case Op::kConvolution: return builder.Zeros(node.shape);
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

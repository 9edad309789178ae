#include "kernel/evaluator.h"

#include <limits>

#include "kernel/elementwise.h"

namespace ingot::kernel {

using ir::Op;

Value Evaluator::At(const Element& element) {
  if (const auto found = known_.find(element); found != known_.end()) return found->second;
  Value value = source_(element);
  if (!value) value = Compute(element);
  known_.emplace(element, value);
  return value;
}

Index Evaluator::IndexAt(const Element& element, int64 min, int64 max) {
  if (min == max) return min;
  const PrimitiveType type = element.node->type();
  const bool narrow = ByteWidth(type) <= 4 && type != U32 && max <= std::numeric_limits<int32>::max();
  Value value = ConvertElement(At(element), type, narrow ? S32 : S64);
  value = type == U64 ? Apply(Opcode::kUMin, {value, max}) : Max(Min(value, max), min);
  // Clamped in every lane, but the index keeps the element's count of active lanes for the masks made from it.
  return AsIndex(value, min, max, LanesOf(element.index).active);
}

Value Evaluator::Compute(const Element& element) {
  const ir::Node& node = *element.node;
  if (node.op == Op::kConstant) return ConstantElement(builder_, *node.Get<ir::ConstantValue>().literal);
  if (node.op == Op::kIota) {
    const Value position = EmitIndex(builder_, element.index[node.Get<ir::IotaSpec>().dimension]);
    return ConvertElement(position, position.scalar() == Scalar::kI32 ? S32 : S64, node.type());
  }
  const std::vector<Input> inputs = InputsOf(element, reader());
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Input& input : inputs) values.push_back(At(input.element));
  if (ir::IsElementwise(node.op) || node.op == Op::kBitcast) return LowerElementwise(node, values);

  Value chosen = values.back();
  for (size_t i = inputs.size() - 1; i-- > 0;) {
    Value taken = builder_.Bool(true);
    for (const Index& test : inputs[i].tests) taken = taken & (EmitIndex(builder_, test) < 0);
    chosen = Select(taken, values[i], chosen);
  }
  return chosen;
}

Value ConstantElement(Builder& builder, const Literal& array, int64 position) {
  return builder.Int(ScalarOf(array.shape().element_type()), static_cast<int64>(ElementBits(array, position)));
}

std::vector<Value> ApplyRegion(const ir::Graph& region, const std::vector<Value>& arguments) {
  std::vector<Value> values(region.nodes().size());
  const auto values_of = [&](const ir::Values& nodes) {
    std::vector<Value> found;
    for (ir::Value node : nodes) found.push_back(values[node->id]);
    return found;
  };
  for (ir::Value node : region.nodes()) {
    if (node->op == Op::kParameter) {
      values[node->id] = arguments[node->parameter_number()];
    } else if (node->op == Op::kConstant) {
      values[node->id] = ConstantElement(arguments[0].builder(), *node->Get<ir::ConstantValue>().literal);
    } else if (node->op != Op::kTuple) {
      values[node->id] = LowerElementwise(*node, values_of(node->operands));
    }
  }
  return values_of(region.results());
}

}  // namespace ingot::kernel

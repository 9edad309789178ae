#include "formats/onnx/monotone.h"

#include <set>

namespace ingot::formats::onnx {
namespace {

constexpr std::string_view kPlain[] = {"Abs",
                                       "Add",
                                       "And",
                                       "ArgMax",
                                       "ArgMin",
                                       "BatchNormalization",
                                       "Cast",
                                       "Clip",
                                       "Concat",
                                       "Constant",
                                       "ConstantOfShape",
                                       "Conv",
                                       "Cos",
                                       "CumSum",
                                       "DequantizeLinear",
                                       "Div",
                                       "DynamicQuantizeLinear",
                                       "Equal",
                                       "Erf",
                                       "Exp",
                                       "Expand",
                                       "Flatten",
                                       "Gather",
                                       "Gelu",
                                       "Gemm",
                                       "GlobalAveragePool",
                                       "Greater",
                                       "HardSigmoid",
                                       "HardSwish",
                                       "Identity",
                                       "LayerNormalization",
                                       "LeakyRelu",
                                       "Less",
                                       "Log",
                                       "LogSoftmax",
                                       "MatMul",
                                       "MatMulInteger",
                                       "Max",
                                       "MaxPool",
                                       "Min",
                                       "Mul",
                                       "Neg",
                                       "Not",
                                       "Or",
                                       "Pow",
                                       "QuantizeLinear",
                                       "Range",
                                       "Reciprocal",
                                       "ReduceMax",
                                       "ReduceMean",
                                       "ReduceMin",
                                       "ReduceSum",
                                       "Relu",
                                       "Reshape",
                                       "Shape",
                                       "Sigmoid",
                                       "Sin",
                                       "Slice",
                                       "Softmax",
                                       "Sqrt",
                                       "Squeeze",
                                       "Sub",
                                       "Tanh",
                                       "Transpose",
                                       "Unsqueeze",
                                       "Where"};

enum class Use : std::uint8_t { kOther, kPassedOn, kAsShape };

// Of an input that holds sizes.
Use UseOf(const Node& node, size_t input) {
  const auto is = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, node.type) > 0;
  };
  const auto is_to_int64 = [](const Attribute& each) { return each.name == "to" && each.integers == Dims{7}; };
  if (is({"Concat", "Identity", "Mul"}) || (input == 0 && is({"Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"})) ||
      (is({"Cast"}) && std::ranges::any_of(node.attributes, is_to_int64)))
    return Use::kPassedOn;
  const bool is_shape = is({"ConstantOfShape", "Shape"}) || (input == 1 && is({"Expand", "Range", "Reshape"})) ||
                        (input == 2 && is({"Slice"}));
  return is_shape ? Use::kAsShape : Use::kOther;
}

}  // namespace

bool IsMonotone(const Model& model) {
  std::set<std::string_view> sizes;
  for (const Node& node : model.graph.nodes) {
    if (std::ranges::count(kPlain, node.type) == 0) return false;
    bool gives_sizes = node.type == "Shape";
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      if (!sizes.contains(node.inputs[input])) continue;
      if (UseOf(node, input) == Use::kOther) return false;
      gives_sizes = gives_sizes || UseOf(node, input) == Use::kPassedOn;
    }
    if (gives_sizes) sizes.insert(node.outputs.begin(), node.outputs.end());
  }
  return model.functions.empty();
}

}  // namespace ingot::formats::onnx

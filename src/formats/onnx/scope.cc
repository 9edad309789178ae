#include "formats/onnx/scope.h"

#include <fmt/format.h>

#include <set>

#include "base/limits.h"
#include "formats/onnx/padding.h"
#include "formats/onnx/site.h"
#include "interpreter/interpreter.h"

namespace ingot::formats::onnx {
namespace {

using ir::Op;

// In elements that the interpreter touches.
constexpr double kMostWork = 1 << 24;
constexpr size_t kMostQuestions = 1024;

double WorkOf(const ir::Node& node) {
  if (node.op == Op::kParameter || node.op == Op::kWhile || node.op == Op::kConditional ||
      node.op == Op::kReduceWindow || node.HasEffects())
    return 2 * kMostWork;
  const auto elements = [](const Shape& shape) {
    return static_cast<double>(shape.is_tuple() ? ByteSize(shape) : ElementCount(shape));
  };
  double read = 1;
  for (const ir::Value operand : node.operands) read += elements(operand->shape);
  const bool is_product =
      node.op == Op::kDot || node.op == Op::kConvolution || node.op == Op::kFft || IsMatrixOp(node.op);
  return is_product ? read * elements(node.shape) : node.regions.empty() ? elements(node.shape) : read;
}

std::string Describe(const Node& node, const Tensors& inputs) {
  std::vector<std::string> shapes;
  for (const Tensor& input : inputs) {
    if (shapes.size() < 12)
      shapes.push_back(input.sequence ? "sequence" : input.is_absent() ? "-" : ToString(input.array->shape));
  }
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("node '{}', {}({})", Excerpt(name), Excerpt(node.type), fmt::join(shapes, ", "));
}

class Deeper {
 public:
  explicit Deeper(int64& depth) : depth_(depth) {
    if (depth_ == kMaxNesting) TooLarge("functions and graphs are nested deeper than the limit of {}", kMaxNesting);
    ++depth_;
  }
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper() { --depth_; }

 private:
  int64& depth_;
};

}  // namespace

Expr Workbench::Constant(const Array& array) { return {*this, Emit(Op::kConstant, {}, ir::ConstantValue{array})}; }

Array Workbench::IfKnown(ir::Value value) {
  std::map<int, ir::Value> needed;  // in the graph's order
  double work = 0;
  for (ir::Values left = {value}; !left.empty();) {
    const ir::Value node = left.back();
    left.pop_back();
    if (node->op == Op::kConstant) known_[node] = node->Get<ir::ConstantValue>().literal;
    if (known_.contains(node) || !needed.emplace(node->id, node).second) continue;
    if ((work += WorkOf(*node)) > kMostWork) return nullptr;
    left = Joined(std::move(left), node->operands);
  }
  for (const auto& [id, node] : needed) {
    std::vector<const Literal*> operands;
    for (const ir::Value operand : node->operands) operands.push_back(known_.at(operand).get());
    known_[node] = std::make_shared<const Literal>(interpreter::EvaluateNode(*node, operands));
  }
  return known_.at(value);
}

Array Workbench::Known(ir::Value value, std::string_view what) {
  if (Array known = IfKnown(value)) return known;
  const std::optional<std::vector<Literal>>& answers = conversion_.specialization.answers;
  if (!is_entry_) Unsupported("{} decides a shape, but may differ each time that the subgraph runs", what);
  if (!answers) Unsupported("{} decides a shape, but depends on the values of the inputs, which are not given", what);
  if (conversion_.answered == kMostQuestions)
    TooLarge("over {} shapes depend on the values of the inputs", kMostQuestions);
  if (conversion_.answered == answers->size()) throw Question{Finish(value)};
  const Literal& answer = (*answers)[conversion_.answered++];
  Require(answer.shape() == value->shape, "an answer does not fit its question");
  return known_[value] = std::make_shared<const Literal>(answer);
}

Expr Workbench::Trimmed(const Tensor& tensor) {
  if (tensor.count.value == nullptr) return tensor.array;
  return Slice(tensor.array, tensor.padded_axis, 0,
               ElementAsInteger(*Known(tensor.count, "the length of an input"), 0));
}

const Tensor& Scope::Find(const std::string& name) const {
  static const Tensor absent;
  for (const Scope* scope = this; scope != nullptr && !name.empty(); scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return found->second;
  }
  if (!name.empty()) Fail("nothing gives the value '{}'", Excerpt(name));
  return absent;
}

const Attribute* Scope::Resolve(const Attribute& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  return call_ != nullptr && call_->contains(attribute.reference) ? call_->at(attribute.reference) : nullptr;
}

Tensors Scope::Convert(const Graph& graph, const Tensors& inputs) {
  const Deeper deeper(bench_.conversion().depth);
  if (inputs.size() > graph.inputs.size())
    Fail("'{}' takes {} inputs, but is given {}", Excerpt(graph.name), graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) Define(graph.inputs[i].name, inputs[i]);
  for (const auto& [name, array] : graph.initializers) {
    if (!array) Unsupported("the tensor '{}' holds strings, which are not supported", Excerpt(name));
    if (!values_.contains(name)) Define(name, bench_.Constant(array));
  }
  for (const Node& node : graph.nodes) {
    Tensors outputs = ConvertNode(node);
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i)
      Define(node.outputs[i], std::move(outputs[i]));
  }
  Tensors outputs;
  for (const Port& output : graph.outputs) outputs.push_back(Find(output.name));
  return outputs;
}

Tensors Scope::ConvertNode(const Node& node) {
  Conversion& conversion = bench_.conversion();
  if (++conversion.nodes > kMaxInstructions) TooLarge("the model is over the limit of {} nodes", kMaxInstructions);
  Tensors inputs;
  try {
    for (const std::string& name : node.inputs) inputs.push_back(Find(name));
    const Operator* known = FindOperator(node.type);
    const auto function = conversion.model.functions.find({node.type, node.overload});
    if (function != conversion.model.functions.end()) return CallFunction(function->second, node, inputs);
    if (known == nullptr) Unsupported("this operator is unknown or not supported");
    bench_.set_location({std::make_shared<const std::string>(node.name.empty() ? node.type : node.name)});
    return ApplyToPadded(*known, *this, node, inputs);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", Describe(node, inputs), error.what()));
  }
}

Tensors Scope::CallFunction(const Function& function, const Node& node, Tensors inputs) {
  Call call;
  for (const Attribute& attribute : function.defaults) call[attribute.name] = &attribute;
  for (const Attribute& attribute : node.attributes) {
    if (const Attribute* given = Resolve(attribute)) call[attribute.name] = given;
  }
  Scope inner(bench_);
  inner.opset_ = function.opset > 0 ? function.opset : opset_;
  inner.call_ = &call;
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return inner.Convert(function.body, inputs);
}

}  // namespace ingot::formats::onnx

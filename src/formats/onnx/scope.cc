#include "formats/onnx/scope.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/limits.h"
#include "formats/onnx/padding.h"
#include "formats/onnx/site.h"

namespace ingot::formats::onnx {
namespace {

std::string Describe(const Node& node, const Tensors& inputs) {
  std::vector<std::string> shapes;
  for (const Tensor& input : inputs) {
    if (shapes.size() < 12)
      shapes.push_back(input.sequence ? "sequence" : input.is_absent() ? "-" : ToString(input.array->shape));
  }
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("node '{}', {}({})", Excerpt(name), Excerpt(node.type), fmt::join(shapes, ", "));
}

class Opening {
 public:
  Opening(Workbench& bench, const Scope& scope) : bench_(bench) {
    if (bench.conversion().depth == kMaxNesting)
      TooLarge("functions and graphs are nested deeper than the limit of {}", kMaxNesting);
    bench.open_scopes.push_back(&scope);
    ++bench.conversion().depth;
  }
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;
  ~Opening() {
    bench_.open_scopes.pop_back();
    --bench_.conversion().depth;
  }

 private:
  Workbench& bench_;
};

}  // namespace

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
  graph_ = &graph;
  values_.reserve(graph.initializers.size() + graph.nodes.size());
  const Opening opening(bench_, *this);
  if (inputs.size() > graph.inputs.size())
    Fail("'{}' takes {} inputs, but is given {}", Excerpt(graph.name), graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) Define(graph.inputs[i].name, inputs[i]);
  for (const auto& [name, array] : graph.initializers) {
    if (!array) Unsupported("the tensor '{}' holds strings, which are not supported", Excerpt(name));
    if (!values_.contains(name)) Define(name, bench_.Constant(array));
  }
  for (position_ = 0; position_ < graph.nodes.size(); ++position_) {
    const Node& node = graph.nodes[position_];
    Tensors outputs = ConvertNode(node);
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i)
      Define(node.outputs[i], std::move(outputs[i]));
  }
  Tensors outputs;
  for (const Port& output : graph.outputs) outputs.push_back(Find(output.name));
  return outputs;
}

std::vector<const Tensor*> Scope::Awaited() const {
  std::vector<const Tensor*> awaited;
  const auto add = [&](const std::string& name) {
    if (const auto found = values_.find(name); found != values_.end()) awaited.push_back(&found->second);
  };
  for (const Node& node : std::span(graph_->nodes).subspan(position_)) std::ranges::for_each(NamesReadBy(node), add);
  for (const Port& output : graph_->outputs) add(output.name);
  return awaited;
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

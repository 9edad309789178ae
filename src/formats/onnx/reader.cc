#include "formats/onnx/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "formats/onnx/site.h"

namespace ingot::formats::onnx {
namespace {

std::string NameOf(const Port& input, size_t axis) {
  const std::string& name = (*input.axes)[axis].name;
  return name.empty() ? fmt::format("{}.{}", input.name, axis) : name;
}

std::string Declared(const Port& input) {
  Names sizes;
  for (size_t d = 0; input.axes && d < input.axes->size(); ++d)
    sizes.push_back((*input.axes)[d].size >= 0 ? std::to_string((*input.axes)[d].size) : Excerpt(NameOf(input, d)));
  return fmt::format("{}[{}]", InfoOf(ElementType(input.element_type)).name,
                     fmt::join(input.axes ? sizes : Names{"..."}, ","));
}

// Exporters make up such names for the axes that their user did not name.
bool IsMadeUp(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.empty() || (stem != name && (stem == "s" || stem == "unk__"));
}

// An axis with a made-up name follows the first input of its rank that has a size there, as a mask follows its tokens.
void FollowOtherInputs(const Graph& graph, AxisSizes& sizes) {
  std::map<std::pair<size_t, size_t>, int64> usual;  // by rank and axis
  for (const Port& input : graph.inputs) {
    for (size_t d = 0; input.axes && d < input.axes->size(); ++d) {
      const std::pair place(input.axes->size(), d);
      const std::string name = NameOf(input, d);
      if (sizes.contains(name)) usual.try_emplace(place, sizes.at(name));
      if (IsMadeUp((*input.axes)[d].name) && usual.contains(place)) sizes.try_emplace(name, usual.at(place));
    }
  }
}

// Those that are named, and those that the given inputs show.
AxisSizes SizesOfAxes(const Graph& graph, const Specialization& given) {
  AxisSizes sizes = given.axes;
  std::set<std::string> names;
  for (const Port& input : graph.inputs) {
    const auto shape = given.inputs.find(input.name);
    for (int64 d = 0; input.axes && d < std::ssize(*input.axes); ++d) {
      if ((*input.axes)[d].size >= 0) continue;
      names.insert(NameOf(input, d));
      if (shape != given.inputs.end() && d < shape->second.rank())
        sizes.try_emplace(NameOf(input, d), shape->second.dimensions()[d]);
    }
  }
  for (const auto& [name, size] : given.axes) {
    if (!names.contains(name))
      Fail("no input has an axis named '{}'; the symbolic axes are: {}", Excerpt(name),
           names.empty() ? "none" : Excerpt(fmt::format("{}", fmt::join(names, ", "))));
  }
  FollowOtherInputs(graph, sizes);
  return sizes;
}

// Models often give one name to axes that differ, so inputs need not agree with each other.
Shape ShapeOf(const Port& input, const Specialization& given, const AxisSizes& sizes) {
  if (input.kind != Port::Kind::kTensor && input.kind != Port::Kind::kOptional)
    Unsupported("it is not a tensor, and only those are supported as inputs");
  const PrimitiveType type = ElementType(input.element_type);
  if (const auto found = given.inputs.find(input.name); found != given.inputs.end()) {
    const Dims& dims = found->second.dimensions();
    bool fits = found->second.element_type() == type && (!input.axes || input.axes->size() == dims.size());
    for (size_t d = 0; fits && input.axes && d < dims.size(); ++d) {
      const auto named = given.axes.find(NameOf(input, d));
      const int64 size = named != given.axes.end() ? named->second : (*input.axes)[d].size;
      fits = size < 0 || size == dims[d];
    }
    if (!fits) Fail("it is given as {}, expected {}", ToString(found->second), Declared(input));
    return found->second;
  }
  if (!input.axes) Fail("the model does not state its rank, so it must be given");
  Dims dims;
  for (const Port::Axis& axis : *input.axes) {
    const std::string name = NameOf(input, dims.size());
    if (axis.size < 0 && !sizes.contains(name))
      Fail("it is {}, and the axis '{}' needs a size, as in --dim {}=1", Declared(input), Excerpt(name), Excerpt(name));
    dims.push_back(axis.size >= 0 ? axis.size : sizes.at(name));
  }
  return ArrayShape(type, dims);
}

void DefineInputs(const Graph& graph, const Specialization& given, Scope& scope) {
  const AxisSizes sizes = SizesOfAxes(graph, given);
  for (const Port& input : graph.inputs) {
    const bool is_given = given.inputs.contains(input.name);
    if (!is_given && graph.initializers.contains(input.name)) continue;
    try {
      const bool is_absent = !is_given && input.kind == Port::Kind::kOptional;
      scope.Define(input.name,
                   is_absent ? Tensor()
                             : Expr(scope.bench(), scope.bench().Parameter(ShapeOf(input, given, sizes), input.name)));
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("the input '{}': {}", Excerpt(input.name), error.what()));
    }
  }
}

Reading ReadGraph(const Model& model, const Specialization& specialization) {
  Conversion conversion{model, specialization};
  Workbench bench(conversion, "main", true);
  Scope scope(bench);
  DefineInputs(model.graph, specialization, scope);
  Reading reading;
  ir::Values results;
  for (const Tensor& output : scope.Convert(model.graph, {})) {
    const std::string& name = model.graph.outputs[reading.outputs.size()].name;
    const auto add = [&](Expr array, const std::string& suffix) {
      results.push_back(array);
      reading.program.result_names.push_back(name + suffix);
    };
    if (output.is_absent()) {
      reading.outputs.push_back({OutputForm::Kind::kAbsent});
    } else if (output.sequence) {
      reading.outputs.push_back({OutputForm::Kind::kSequence, std::ssize(*output.sequence)});
      for (size_t i = 0; i < output.sequence->size(); ++i) add((*output.sequence)[i], fmt::format(".{}", i));
    } else if (output.count.value != nullptr && specialization.pads_outputs) {
      reading.outputs.push_back({OutputForm::Kind::kPadded, output.padded_axis});
      add(output.array, "");
      add(output.count, ".count");
    } else {
      reading.outputs.emplace_back();
      add(bench.Trimmed(output), "");
    }
  }
  reading.program.graph = bench.FinishSegment(results);
  return reading;
}

}  // namespace

std::map<std::string, Array> MakeWeightsInputs(Graph& graph) {
  // From this input on, an operator takes settings or running statistics.
  static const std::map<std::string, size_t> first_setting = {{"BatchNormalization", 3},
                                                              {"Resize", 1},
                                                              {"Upsample", 1},
                                                              {"OneHot", 1},
                                                              {"Pad", 1},
                                                              {"Clip", 1},
                                                              {"Dropout", 1}};
  std::map<std::string, Array> weights = graph.initializers;
  std::erase_if(weights, [](const auto& named) {
    return !named.second || !IsFloat(named.second->shape().element_type()) || named.second->shape().rank() == 0;
  });
  for (const Node& node : graph.nodes) {
    const auto first = first_setting.find(node.type);
    if (first == first_setting.end()) continue;
    for (size_t i = first->second; i < node.inputs.size(); ++i) weights.erase(node.inputs[i]);
  }
  std::erase_if(graph.inputs, [&](const Port& input) { return weights.contains(input.name); });
  for (const auto& [name, values] : weights)
    graph.inputs.push_back({.name = name, .element_type = NumberOfType(values->shape().element_type())});
  return weights;
}

void CheckOperators(const Model& model) {
  constexpr size_t kListed = 20;
  std::map<std::string, std::string> unknown;
  for (const Node& node : model.graph.nodes) {
    if (unknown.size() < kListed && FindOperator(node.type) == nullptr &&
        !model.functions.contains({node.type, node.overload}))
      unknown.try_emplace(node.type, node.name.empty() ? node.outputs[0] : node.name);
  }
  Names listed;
  for (const auto& [type, name] : unknown)
    listed.push_back(fmt::format("{} (node '{}')", Excerpt(type), Excerpt(name)));
  if (!listed.empty())
    Unsupported("{}: these operators are unknown or not supported: {}", model.file_name, fmt::join(listed, ", "));
}

Reading Read(const Model& model, const Specialization& specialization) {
  try {
    return ReadGraph(model, specialization);
  } catch (const Question& question) {
    return {{question.graph}, true};
  } catch (const Error& error) {
    CheckOperators(model);
    throw Error(error.code(), fmt::format("{}: {}", model.file_name, error.what()));
  }
}

}  // namespace ingot::formats::onnx

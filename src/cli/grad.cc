// `ingot grad`.
#include "base/error.h"
#include "cli/commands.h"
#include "formats/arrays/arrays.h"
#include "formats/hlo_printer.h"
#include "formats/onnx/reader.h"
#include "formats/program.h"
#include "ir/builder.h"
#include "passes/structure.h"
#include "transforms/transforms.h"

namespace ingot::cli {
namespace {

// An ONNX model's weights become its last parameters, and their values go to `weights`.
ir::GraphPtr ReadForGradient(const Request& request, std::vector<formats::StoredArray>& weights) {
  const std::string text = ReadProgramText(request);
  const std::string name = DisplayName(request.program);
  if (request.output.empty())
    return formats::ReadWithSignature(text, name, request.entry, formats::CustomCalls::kKeep, request.axes).graph;
  if (!formats::onnx::IsModel(text)) Fail("{}: --weights-to is for ONNX models, which hold their weights", name);
  formats::onnx::Model model = formats::onnx::ParseModel(text, name);
  formats::onnx::Specialization specialization{request.axes};
  for (const auto& [weight, values] : formats::onnx::MakeWeightsInputs(model.graph)) {
    specialization.inputs[weight] = values->shape();
    weights.push_back({weight, *values});
  }
  return formats::onnx::Read(model, specialization).program.graph;
}

transforms::Mask Floats(const std::vector<Shape>& arrays) {
  transforms::Mask mask;
  for (const Shape& array : arrays) mask.push_back(IsFloat(array.element_type()));
  return mask;
}

}  // namespace

void Grad(const Request& request) {
  std::vector<formats::StoredArray> weights;
  const ir::GraphPtr graph = ReadForGradient(request, weights);
  std::vector<Shape> arrays;
  std::vector<std::string> names;
  for (const ir::Value parameter : graph->parameters()) {
    arrays = Joined(std::move(arrays), Leaves(parameter->shape));
    names.resize(arrays.size(), parameter->shape.is_tuple() ? "" : parameter->Get<ir::ParameterInfo>().name);
  }
  const std::vector<Shape> results = Leaves(graph->root()->shape);
  for (const auto& [what, shapes] : {std::pair{"parameter", arrays}, {"result", results}}) {
    if (std::ranges::count(Floats(shapes), true) == 0)
      Fail("{}: there is no gradient, since no {} is a floating-point array", DisplayName(request.program), what);
  }
  const ir::GraphPtr vjp = transforms::VjpGraph(graph, Floats(arrays), Floats(results), request.max_steps);

  ir::Builder builder(graph->name() + "_grad");
  ir::Values given;
  for (const ir::Value parameter : vjp->parameters()) {
    const size_t i = given.size();
    given.push_back(builder.Parameter(parameter->shape,
                                      i < names.size() ? names[i] : fmt::format("cotangent{}", i - names.size())));
  }
  const ir::Value root = builder.Inline(*vjp, given);
  ir::Values returned = root->op == ir::Op::kTuple ? root->operands : ir::Values{root};
  if (!request.with_results) returned.erase(returned.begin(), returned.begin() + std::ssize(results));
  const std::string text = formats::PrintHlo(*passes::InlineCalls(builder.Finish(builder.Pack(returned))));
  if (!request.output.empty()) formats::WriteSafetensors(request.output, weights);
  fmt::print("{}", text);
}

}  // namespace ingot::cli

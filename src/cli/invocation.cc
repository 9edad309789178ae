#include "cli/invocation.h"

#include "driver/compiled_graph.h"
#include "driver/prepare.h"
#include "formats/onnx/reader.h"
#include "formats/program.h"
#include "runtime/phases.h"

namespace ingot::cli {
namespace {

namespace onnx = formats::onnx;

driver::Parameters OpenParameters(const onnx::Graph& graph) {
  driver::Parameters parameters;
  for (const onnx::Port& input : graph.inputs) {
    if (graph.initializers.contains(input.name) || input.kind != onnx::Port::Kind::kTensor) continue;
    Dims dims;
    for (const onnx::Port::Axis& axis : input.axes.value_or(std::vector<onnx::Port::Axis>(1)))
      dims.push_back(axis.size < 0 ? kOpenSize : axis.size);
    parameters.push_back({std::ssize(parameters), ArrayShape(onnx::ElementType(input.element_type), dims), input.name});
  }
  return parameters;
}

Invocation InvokeModel(const Request& request, std::string_view text, uint64 seed) {
  runtime::Clock::time_point start = runtime::Clock::now();
  const onnx::Model model = onnx::ParseModel(text, DisplayName(request.program));
  const double parse_seconds = runtime::SecondsSince(start);
  const driver::Parameters parameters = OpenParameters(model.graph);
  driver::GivenArrays given = ReadGivenInputs(parameters, request.inputs);
  onnx::Specialization specialization{.axes = request.axes, .answers = std::vector<Literal>(), .pads_outputs = false};
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) specialization.inputs[parameters[i].name] = given[i]->shape();
  }
  start = runtime::Clock::now();
  onnx::Reading reading = Read(model, specialization);
  const double read_seconds = parse_seconds + runtime::SecondsSince(start);
  std::vector<Literal> arguments = driver::CompleteInputs(*reading.program.graph, std::move(given));
  for (; reading.is_question; reading = Read(model, specialization)) {
    driver::RngState state = {HashCombine(seed, specialization.answers->size() + 1), 0};
    const Literal result =
        driver::CompiledGraph(reading.program.graph, request.options).Run(arguments, nullptr, &state);
    const std::vector<const Literal*> arrays = Leaves(result);
    specialization.answers->push_back(*arrays[0]);
    for (const Literal* carried : std::span(arrays).subspan(1)) arguments.push_back(*carried);
  }
  return {reading.program.graph, std::move(arguments), read_seconds};
}

Invocation InvokeExport(const Request& request, const formats::ParsedProgram& parsed,
                        const driver::Parameters& parameters, double parse_seconds) {
  driver::GivenArrays given = ReadGivenInputs(parameters, request.inputs);
  formats::GivenSizes sizes{request.axes};
  for (const std::optional<Literal>& input : given)
    sizes.inputs.push_back(input ? std::optional(input->shape()) : std::nullopt);
  const runtime::Clock::time_point start = runtime::Clock::now();
  const ir::GraphPtr graph = parsed.Read(sizes).graph;
  const double seconds = parse_seconds + runtime::SecondsSince(start);
  return {graph, driver::CompleteInputs(*graph, std::move(given)), seconds};
}

}  // namespace

Invocation ReadInvocation(const Request& request, std::string_view text, uint64 seed) {
  if (onnx::IsModel(text) && request.entry.empty()) return InvokeModel(request, text, seed);
  const runtime::Clock::time_point start = runtime::Clock::now();
  const formats::ParsedProgram parsed(text, DisplayName(request.program), request.entry);
  if (const driver::Parameters open = parsed.OpenParameters(); !open.empty())
    return InvokeExport(request, parsed, open, runtime::SecondsSince(start));
  ir::GraphPtr graph = parsed.Read({request.axes}).graph;
  std::vector<Shape> dense;
  for (const ir::Value parameter : graph->parameters()) dense.push_back(parameter->shape);
  graph = driver::WithArgumentLayouts(graph, dense);
  const double seconds = runtime::SecondsSince(start);
  return {graph, ReadInputs(*graph, request.inputs), seconds};
}

}  // namespace ingot::cli

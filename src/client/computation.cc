#include <set>

#include "base/limits.h"
#include "client/state.h"
#include "driver/donation.h"
#include "driver/prepare.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "formats/onnx/reader.h"
#include "formats/program.h"

namespace ingot {
namespace internal {

std::unique_ptr<Computation> MakeComputation(formats::DeviceProgram program) {
  ir::GraphPtr& graph = program.graph;
  auto state = std::make_shared<ComputationState>();
  const Dims donors = driver::ChooseDonors(*graph, std::move(program.donations));
  for (int64 result = 0; result < std::ssize(donors); ++result) {
    if (donors[result] >= 0) state->aliases.push_back({donors[result], result});
  }
  state->result_names = std::move(program.result_names);
  state->name = graph->name();
  state->parameter_shapes = driver::ParameterShapes(*graph);
  state->result_shape = graph->root()->shape;
  state->graph = std::move(graph);
  return Access::Make<Computation>(std::move(state));
}

const ir::GraphPtr& GraphOf(const Computation& computation) {
  const ComputationState& state = *Access::StateOf(computation);
  if (!state.graph) Fail("the computation '{}' failed to build: {}", state.name, state.error.message());
  return state.graph;
}

formats::DeviceProgram ProgramOf(const Computation& computation) {
  formats::DeviceProgram program{.graph = GraphOf(computation),
                                 .result_names = Access::StateOf(computation)->result_names};
  for (const Alias& alias : computation.aliases()) program.donations.push_back({alias.argument, alias.result});
  return program;
}

std::shared_ptr<const driver::CompiledGraph> CodeFor(const Computation& computation, const Options& options,
                                                     const std::vector<Shape>& arguments, const Dims& donors) {
  ComputationState& state = *Access::StateOf(computation);
  const std::lock_guard lock(state.mutex);
  for (const ComputationState::Compilation& known : state.compilations) {
    if (known.options == options && known.arguments == arguments && known.donors == donors) return known.code;
  }
  auto code = std::make_shared<const driver::CompiledGraph>(
      driver::WithDonors(driver::WithArgumentLayouts(GraphOf(computation), arguments), donors), options);
  state.compilations.push_back({options, arguments, donors, code});
  return code;
}

}  // namespace internal

StatusOr<std::unique_ptr<Computation>> Computation::FromText(std::string_view text, const std::string& entry) {
  return internal::Try([&] { return internal::MakeComputation(formats::ReadWithSignature(text, "<text>", entry)); });
}

StatusOr<std::unique_ptr<Computation>> Computation::FromFile(const std::string& path, const std::string& entry) {
  return internal::Try([&] {
    return internal::MakeComputation(
        formats::ReadWithSignature(formats::ReadFile(path, kMaxProgramBytes, "a program"), path, entry));
  });
}

StatusOr<std::unique_ptr<Computation>> Computation::FromOnnx(const std::string& path,
                                                             const std::map<std::string, int64>& axes) {
  return internal::Try([&] {
    const formats::MappedFile file(path);
    return internal::MakeComputation(
        formats::onnx::Read(formats::onnx::ParseModel(file.bytes(), path, &file), {axes}).program);
  });
}

const std::string& Computation::name() const { return state_->name; }
const std::vector<Shape>& Computation::parameter_shapes() const { return state_->parameter_shapes; }
const Shape& Computation::result_shape() const { return state_->result_shape; }

const std::vector<Alias>& Computation::aliases() const { return state_->aliases; }

StatusOr<std::unique_ptr<Computation>> Computation::WithAliases(ArraySlice<Alias> aliases) const {
  return internal::Try([&] {
    formats::DeviceProgram program = internal::ProgramOf(*this);
    const std::vector<Shape> arguments = Leaves(ShapeUtil::MakeTupleShape(parameter_shapes()));
    const std::vector<Shape> results = Leaves(result_shape());
    std::set<int64> donors;
    std::set<int64> takers;
    program.donations.clear();
    for (const auto [argument, result] : aliases) {
      if (argument < 0 || argument >= std::ssize(arguments) || result < 0 || result >= std::ssize(results))
        Fail("WithAliases: there is no argument {} and result {}, among {} and {}", argument, result, arguments.size(),
             results.size());
      const Shape& shape = arguments[argument];
      if (ByteSize(shape) != ByteSize(results[result]) ||
          shape != ArrayShape(shape.element_type(), shape.dimensions())) {
        Fail("WithAliases: argument {} is {} and result {} is {}, expected row-major arrays of one size", argument,
             ToString(shape), result, ToString(results[result]));
      }
      if (!donors.insert(argument).second || !takers.insert(result).second)
        Fail("WithAliases: argument {} or result {} is in two aliases", argument, result);
      program.donations.push_back({argument, result});
    }
    return internal::MakeComputation(std::move(program));
  });
}

StatusOr<std::string> Computation::ToText() const {
  return internal::Try([&] {
    const formats::DeviceProgram program = internal::ProgramOf(*this);
    return formats::PrintHlo(*program.graph, program.donations);
  });
}

}  // namespace ingot

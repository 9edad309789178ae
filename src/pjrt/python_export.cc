// The C function behind python/ingot/_export.py.
#include "aot/compile.h"
#include "formats/array_text.h"
#include "formats/program.h"
#include "pjrt/messages.h"
#include "runtime/host.h"

namespace ingot::pjrt {

// _Entry in python/ingot/_export.py.
struct ExportedEntry {
  const char* name;
  const char* source;
  size_t size;
  const char* file_name;
  const char* function;
  const void* const* values;  // for the first parameters; a null one stays an argument
  size_t value_count;
  // If JAX has dropped arguments that are unused: for each argument, null if it is kept, or else its shape and its
  // name.
  const char* const* dropped;
  size_t argument_count;
};

namespace {

formats::DeviceProgram WithDroppedArguments(formats::DeviceProgram program, const ExportedEntry& entry) {
  if (entry.argument_count == 0) return program;
  const ir::Values& parameters = program.graph->parameters();
  ir::Builder builder(program.graph->name());
  ir::Values kept;
  for (const char* text : std::span(entry.dropped, entry.argument_count)) {
    if (text != nullptr) {
      formats::Scanner in(text, entry.file_name);
      const Shape shape = formats::ParseHloShape(in);
      builder.Parameter(shape, text + in.position());
    } else if (kept.size() < parameters.size()) {
      kept.push_back(
          builder.Parameter(parameters[kept.size()]->shape, parameters[kept.size()]->Get<ir::ParameterInfo>().name));
    }
  }
  if (kept.size() != parameters.size()) Fail("the program's parameters are not the function's");
  for (auto& donation : program.donations) donation.parameter = kept[donation.parameter]->parameter_number();
  program.graph = builder.Finish(builder.Inline(*program.graph, kept));
  return program;
}

void Freeze(std::span<const void* const> values, aot::Entry& entry) {
  const ir::Values& parameters = entry.program.graph->parameters();
  if (!values.empty() && (values.size() > parameters.size() || entry.weights.size() != parameters.size()))
    Fail("the program's parameters are not the function's");
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != nullptr)
      entry.weights[i] = std::make_shared<const Literal>(runtime::ReadArrays(parameters[i]->shape, &values[i]));
  }
}

}  // namespace

extern "C" {

INGOT_API const char* ingot_export(const ExportedEntry* given, size_t entry_count, const char* const* weights,
                                   size_t weight_count, const char* const* axis_names, const aot::Range* axis_ranges,
                                   size_t axis_count, const char* path, const char* target, const char* cpu,
                                   int threads, int fast_math, int convert_weights, int separate_weights,
                                   int pool_header) {
  return MessageOf(Guard([&] {
    aot::AxisRanges ranges;
    for (size_t i = 0; i < axis_count; ++i) ranges[axis_names[i]] = axis_ranges[i];
    std::vector<aot::Entry> entries;
    for (const ExportedEntry& entry : std::span(given, entry_count)) {
      const formats::ParsedProgram parsed({entry.source, entry.size}, entry.file_name, entry.function,
                                          formats::CustomCalls::kKeep);
      const auto read = [parsed, &entry](const formats::AxisSizes& axes) {
        return WithDroppedArguments(parsed.Read({axes}), entry);
      };
      entries.push_back(aot::EntryFor(read, ranges, entry.name));
    }
    aot::AddWeights(entries, {.words = {weights, weights + weight_count}, .convert = convert_weights != 0});
    for (size_t i = 0; i < entry_count; ++i) Freeze({given[i].values, given[i].value_count}, entries[i]);
    aot::CompileToFiles(std::move(entries), path,
                        {.threads = threads, .fast_math = fast_math != 0, .cpu = cpu, .target = target},
                        {separate_weights != 0, pool_header != 0});
  }));
}

}  // extern "C"

}  // namespace ingot::pjrt

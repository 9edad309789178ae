// The C functions behind python/ingot/_library.py. One that can fail returns null, or the message of an error.
#include "aot/compile.h"
#include "backends/builtin.h"
#include "driver/inputs.h"
#include "formats/array_text.h"
#include "formats/program.h"
#include "ingot/version.h"
#include "pjrt/compilation.h"
#include "pjrt/interrupts.h"
#include "pjrt/messages.h"
#include "pjrt/python.h"
#include "runtime/host.h"

namespace ingot::pjrt {
namespace {

// On arrays in the back end's memory, or else in the host's, which are copied if that is another.
void Run(const LoadedProgram& program, std::vector<const void*> inputs, const std::vector<void*>& outputs,
         bool are_on_device, const ir::OpenMp* openmp) {
  const driver::CompiledGraph& code = program.code();
  std::deque<runtime::Buffer> arguments;
  std::deque<runtime::Buffer> results;
  std::vector<void*> written = outputs;
  if (!code.memory().is_host() && !are_on_device) {
    for (const Shape& array : Leaves(ShapeUtil::MakeTupleShape(code.parameter_shapes()))) {
      const void*& input = inputs[arguments.size()];
      arguments.emplace_back(ByteSize(array), "an argument", code.memory()).Write(input);
      input = arguments.back().data();
    }
    for (const Shape& array : Leaves(code.result_shape())) {
      void*& output = written[results.size()];
      output = results.emplace_back(ByteSize(array), "a result", code.memory()).data();
    }
  }
  std::atomic<int32> cancel = 0;
  std::optional<Interruptible> interruptible;
  if (program.has_loops()) {
    interruptible.emplace([&] { cancel = 1; });
    interruptible->Start(/*is_awaited=*/true);
  }
  program.Run(std::move(inputs), std::move(written),
              {.cancel = &cancel, .seed = program.SeedForRun(), .openmp = openmp});
  for (size_t i = 0; i < results.size(); ++i) results[i].Read(outputs[i]);
}

}  // namespace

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

formats::DeviceProgram ProgramOf(const ExportedEntry& entry, const formats::AxisSizes& axes) {
  formats::DeviceProgram program = formats::ReadWithSignature({entry.source, entry.size}, entry.file_name,
                                                              entry.function, formats::CustomCalls::kKeep, axes);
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
  for (auto& donation : program.donations)
    donation.parameter = kept[donation.parameter]->Get<ir::ParameterInfo>().number;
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

INGOT_API const char* ingot_compile(const char* source, size_t size, const char* file_name, const char* entry,
                                    int threads, int fast_math, LoadedProgram** program) {
  return MessageOf(Guard([&] {
    backends::RegisterBuiltins();
    const ir::GraphPtr graph = formats::ReadProgram({source, size}, file_name, entry);
    *program = new LoadedProgram(WithRowMajorParameters(graph), OptionsWith(threads, fast_math != 0));
  }));
}

INGOT_API const char* ingot_version() { return INGOT_VERSION; }

INGOT_API void ingot_free(LoadedProgram* program) { delete program; }

// The arrays of the parameters, or of the result, as "f32[2,3] s32[]".
INGOT_API const char* ingot_arrays(const LoadedProgram* program, int of_result) {
  const driver::CompiledGraph& code = program->code();
  std::string text;
  for (const Shape& array :
       Leaves(of_result != 0 ? code.result_shape() : ShapeUtil::MakeTupleShape(code.parameter_shapes())))
    text += ToString(array) + " ";
  return Keep(std::move(text));
}

INGOT_API const char* ingot_run(const LoadedProgram* program, const void* const* inputs, size_t input_count,
                                void* const* outputs, size_t output_count, int are_on_device,
                                const ir::OpenMp* openmp) {
  return MessageOf(Guard([&] {
    Run(*program, std::vector(inputs, inputs + input_count), std::vector(outputs, outputs + output_count),
        are_on_device != 0, openmp);
  }));
}

// Null unless it runs on the cuda back end.
INGOT_API void* ingot_cuda_stream(const LoadedProgram* program) { return program->code().memory().cuda_stream(); }

INGOT_API void ingot_set_python_hooks(const PythonHooks* hooks) { python_hooks = hooks; }

INGOT_API void ingot_python_is_exiting() { python_is_exiting = true; }

// Of the JAX executable with this fingerprint. The text lasts as a message does.
INGOT_API const char* ingot_optimized_text(const char* fingerprint, const char** text) {
  return MessageOf(Guard([&] {
    const std::shared_ptr<const Compilation> found = Compilation::Find(fingerprint);
    if (!found) Fail("there is no executable with the fingerprint '{}'", fingerprint);
    const ir::GraphPtr graph(found, &found->program->code().graph());
    *text = Keep(driver::Show(graph, found->program->options(), driver::Stage::kOptimized));
  }));
}

INGOT_API const char* ingot_export(const ExportedEntry* given, size_t entry_count, const char* const* weights,
                                   size_t weight_count, const char* const* axis_names, const int64* axis_sizes,
                                   size_t axis_count, const char* path, const char* target, const char* cpu,
                                   int threads, int fast_math, int convert_weights, int separate_weights,
                                   int pool_header) {
  return MessageOf(Guard([&] {
    formats::AxisSizes axes;
    for (size_t i = 0; i < axis_count; ++i) axes[axis_names[i]] = axis_sizes[i];
    std::vector<aot::Entry> entries;
    for (const ExportedEntry& entry : std::span(given, entry_count))
      entries.push_back({ProgramOf(entry, axes), entry.name});
    aot::AddWeights(entries, {.words = {weights, weights + weight_count}, .convert = convert_weights != 0});
    for (size_t i = 0; i < entry_count; ++i) Freeze({given[i].values, given[i].value_count}, entries[i]);
    aot::CompileToFiles(std::move(entries), path,
                        {.threads = threads, .fast_math = fast_math != 0, .cpu = cpu, .target = target},
                        {separate_weights != 0, pool_header != 0});
  }));
}

}  // extern "C"

}  // namespace ingot::pjrt

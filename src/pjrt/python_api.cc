// The C functions behind python/ingot/_library.py. One that can fail returns null, or the message of an error.
#include "aot/compile.h"
#include "base/error.h"
#include "formats/program.h"
#include "pjrt/loaded_program.h"
#include "runtime/host.h"
#include "runtime/inputs.h"

namespace ingot::pjrt {
namespace {

// Valid until this thread's next call.
const char* Keep(std::string text) {
  static thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

const char* MessageOf(const Status& status) { return status.ok() ? nullptr : Keep(status.message()); }

}  // namespace

extern "C" {

INGOT_API const char* ingot_compile(const char* source, size_t size, const char* file_name, const char* entry,
                                    LoadedProgram** program) {
  return MessageOf(Guard([&] { *program = new LoadedProgram({source, size}, file_name, entry); }));
}

INGOT_API void ingot_free(LoadedProgram* program) { delete program; }

// The arrays of the parameters, or of the result, as "f32[2,3] s32[]".
INGOT_API const char* ingot_arrays(const LoadedProgram* program, int of_result) {
  const runtime::CompiledGraph& code = program->code();
  std::string text;
  for (const Shape& array :
       Leaves(of_result != 0 ? code.result_shape() : ShapeUtil::MakeTupleShape(code.parameter_shapes())))
    text += ToString(array) + " ";
  return Keep(std::move(text));
}

INGOT_API const char* ingot_run(const LoadedProgram* program, const void* const* inputs, size_t input_count,
                                void* const* outputs, size_t output_count) {
  return MessageOf(Guard(
      [&] { program->Run(std::vector(inputs, inputs + input_count), std::vector(outputs, outputs + output_count)); }));
}

INGOT_API void ingot_set_feed_handler(FeedHandler handler) { SetFeedHandler(handler); }

// `values` are for the last arrays of the parameters; a null one stays an argument.
INGOT_API const char* ingot_export(const char* source, size_t size, const char* file_name, const char* const* weights,
                                   size_t weight_count, const void* const* values, size_t value_count, const char* path,
                                   const char* target, const char* cpu, int threads, int fast_math, int pool_header) {
  return MessageOf(Guard([&] {
    const ir::GraphPtr graph = formats::ReadProgram({source, size}, file_name, "", formats::CustomCalls::kKeep);
    aot::Weights frozen = runtime::ReadWeights(*graph, {{weights, weights + weight_count}}).arrays;
    if (value_count > 0 && (value_count > frozen.size() || frozen.size() != graph->parameters().size()))
      Fail("the program's parameters are not the function's");
    for (size_t i = frozen.size() - value_count; i < frozen.size(); ++i, ++values) {
      if (*values != nullptr) frozen[i] = runtime::ReadArrays(graph->parameters()[i]->shape, values);
    }
    aot::CompileToFiles(graph, std::move(frozen), path,
                        {.threads = threads, .fast_math = fast_math != 0, .cpu = cpu, .target = target},
                        pool_header != 0);
  }));
}

}  // extern "C"

}  // namespace ingot::pjrt

// The C functions behind python/ingot/_library.py. One that can fail returns null, or the message of an error.
#include "backends/builtin.h"
#include "formats/array_text.h"
#include "formats/program.h"
#include "ingot/version.h"
#include "pjrt/callable.h"
#include "pjrt/compilation.h"
#include "pjrt/messages.h"
#include "pjrt/python.h"

namespace ingot::pjrt {
namespace {

const char* KeepShapes(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& array : Leaves(ShapeUtil::MakeTupleShape(shapes))) text += ToString(array) + " ";
  return Keep(std::move(text));
}

}  // namespace

extern "C" {

INGOT_API const char* ingot_version() { return INGOT_VERSION; }

// `open` lists the parameters as ingot_arrays does, if any has an open size.
INGOT_API const char* ingot_parse(const char* source, size_t size, const char* file_name, const char* entry,
                                  formats::ParsedProgram** parsed, const char** open) {
  return MessageOf(Guard([&] {
    auto program = std::make_unique<formats::ParsedProgram>(std::string_view(source, size), file_name, entry);
    std::vector<Shape> shapes;
    for (const ir::ParameterInfo& parameter : program->OpenParameters()) shapes.push_back(parameter.shape);
    *open = KeepShapes(shapes);
    *parsed = program.release();
  }));
}

INGOT_API const char* ingot_read(const formats::ParsedProgram* parsed, const char* const* shapes, size_t count,
                                 ir::GraphPtr** graph) {
  return MessageOf(Guard([&] {
    formats::GivenSizes sizes;
    for (const char* text : std::span(shapes, count)) {
      formats::Scanner in(text, "an argument");
      sizes.inputs.emplace_back(formats::ParseHloShape(in));
    }
    *graph = new ir::GraphPtr(parsed->Read(sizes).graph);
  }));
}

INGOT_API const char* ingot_compile(const ir::GraphPtr* graph, int threads, int fast_math, CallableHandle** program) {
  return MessageOf(Guard([&] {
    backends::RegisterBuiltins();
    *program = new CallableHandle(std::make_shared<Callable>(*graph, OptionsWith(threads, fast_math != 0)));
  }));
}

INGOT_API const char* ingot_compile_bounded(const ir::GraphPtr* bound, const ir::GraphPtr* probe, int threads,
                                            int fast_math, FamilyHandle** family) {
  return MessageOf(Guard([&] {
    backends::RegisterBuiltins();
    *family = new FamilyHandle(std::make_shared<Family>(*bound, *probe, OptionsWith(threads, fast_math != 0)));
  }));
}

// Leaves `program` as it is if the family cannot compute the graph. Without one, the caller vouches for the sizes.
INGOT_API const char* ingot_bind(const FamilyHandle* family, const ir::GraphPtr* graph, const int64* sizes,
                                 size_t count, CallableHandle** program) {
  return MessageOf(Guard([&] {
    if (auto binding =
            graph != nullptr ? (*family)->graph.Bind(*graph) : (*family)->graph.Bind(Dims(sizes, sizes + count)))
      *program = new CallableHandle(std::make_shared<Callable>(*family, *std::move(binding)));
  }));
}

INGOT_API const char* ingot_specialize(const CallableHandle* program, const ir::GraphPtr* graph) {
  return MessageOf(Guard([&] { (*program)->Specialize(*graph); }));
}

INGOT_API void ingot_free_parsed(formats::ParsedProgram* parsed) { delete parsed; }
INGOT_API void ingot_free_graph(ir::GraphPtr* graph) { delete graph; }
INGOT_API void ingot_free_family(FamilyHandle* family) { delete family; }
INGOT_API void ingot_free(CallableHandle* program) { delete program; }

// The arrays of the parameters, or of the result, as "f32[2,3] s32[]".
INGOT_API const char* ingot_arrays(const CallableHandle* program, int of_result) {
  return KeepShapes(of_result != 0 ? std::vector{(*program)->result()} : (*program)->parameters());
}

INGOT_API int ingot_has_own_code(const CallableHandle* program) { return (*program)->own() != nullptr ? 1 : 0; }

INGOT_API const char* ingot_run(const CallableHandle* program, const void* const* inputs, size_t input_count,
                                void* const* outputs, size_t output_count, int are_on_device,
                                const ir::OpenMp* openmp) {
  return MessageOf(Guard([&] {
    (*program)->Run(std::vector(inputs, inputs + input_count), std::vector(outputs, outputs + output_count),
                    are_on_device != 0, openmp);
  }));
}

// Null unless it runs on the cuda back end.
INGOT_API void* ingot_cuda_stream(const CallableHandle* program) {
  const LoadedProgram* own = (*program)->own();
  return own != nullptr ? own->code().memory().cuda_stream() : nullptr;
}

INGOT_API void ingot_set_python_hooks(const PythonHooks* hooks) { python_hooks = hooks; }

INGOT_API void ingot_python_is_exiting() { python_is_exiting = true; }

// Of the JAX executable with this fingerprint. The text lasts as a message does.
INGOT_API const char* ingot_optimized_text(const char* fingerprint, const char** text) {
  return MessageOf(Guard([&] {
    const std::shared_ptr<const Compilation> found = Compilation::Find(fingerprint);
    if (!found) Fail("there is no executable with the fingerprint '{}'", fingerprint);
    const ir::GraphPtr graph(found, &found->program->code().graph());
    *text = Keep(driver::Show(graph, found->program->options(), driver::Listing::kOptimized));
  }));
}

}  // extern "C"

}  // namespace ingot::pjrt

#include <cstring>

#include "pjrt/loaded_program.h"
#include "pjrt/plugin.h"

namespace ingot::pjrt {

// What jaxlib's several handles to one compilation share.
struct Compilation {
  explicit Compilation(Text text) : source(text.data, text.size), program(source, "<jax>", "") {
    const runtime::CompiledGraph& code = program.code();
    outputs = code.result_shape().is_tuple() ? code.result_shape().tuple_shapes() : std::vector{code.result_shape()};
    // A token alone looks like no result at all, but JAX returns every token that it passes in.
    if (outputs.empty()) outputs.resize(std::ranges::count(code.parameter_shapes(), Shape()));
    for (const Shape& shape : Joined(outputs, code.parameter_shapes())) {
      if (!shape.tuple_shapes().empty())
        Unsupported("an argument or result is the tuple {}, expected an array", ToString(shape));
    }
  }

  std::string source;  // the serialized form too: loading compiles it again, or finds it in the disk cache
  LoadedProgram program;
  std::vector<Shape> outputs;  // an empty tuple is a token, which travels as a pred[0]
};

struct Executable {
  std::shared_ptr<const Compilation> compilation;
};

namespace {

Executable* Compile(Text source) { return new Executable{std::make_shared<const Compilation>(source)}; }

void Execute(LoadedExecutable_Execute& call) {
  const Compilation& compilation = *call.executable->compilation;
  const std::vector<Shape>& parameters = compilation.program.code().parameter_shapes();
  if (call.num_devices != 1) Unsupported("the program is for {} devices, but Ingot has one", call.num_devices);
  if (call.num_args != parameters.size()) Fail("expected {} arguments, found {}", parameters.size(), call.num_args);
  std::vector<Buffer::Memory> held;  // the results, after the arguments
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  held.reserve(parameters.size() + compilation.outputs.size());
  inputs.reserve(parameters.size() + 1);
  outputs.reserve(compilation.outputs.size() + 1);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].is_tuple()) continue;
    const Buffer& argument = *call.argument_lists[0][i];
    if (!ShapeUtil::Compatible(argument.shape(), parameters[i]))
      Fail("argument {} is {}, expected {}", i, ToString(argument.shape()), ToString(parameters[i]));
    inputs.push_back(held.emplace_back(argument.memory())->data());
  }
  size_t next = held.size();
  for (const Shape& shape : compilation.outputs) {
    held.push_back(std::make_shared<const runtime::Buffer>(ByteSize(shape), "a result"));
    if (!shape.is_tuple()) outputs.push_back(held.back()->data());
  }
  compilation.program.Run(std::move(inputs), std::move(outputs));
  Buffer** result = call.output_lists[0];
  for (const Shape& shape : compilation.outputs)
    *result++ = new Buffer(shape.is_tuple() ? ArrayShape(PRED, {0}) : shape, std::move(held[next++]));
  if (call.device_complete_events != nullptr) call.device_complete_events[0] = ReadyEvent();
}

void ReportMemory(Executable_GetCompiledMemoryStats& call) {
  const runtime::CompiledGraph& code = call.executable->compilation->program.code();
  // Later versions have more counts, all of which must be written.
  constexpr size_t kInputBytes = sizeof(Head) + sizeof(void*);
  std::memset(reinterpret_cast<char*>(&call) + kInputBytes, 0, call.struct_size - kInputBytes);
  for (const Shape& shape : code.parameter_shapes()) call.argument_size_in_bytes += ByteSize(shape);
  call.output_size_in_bytes = ByteSize(code.result_shape());
  call.temp_size_in_bytes = code.program().scratch_bytes();
}

}  // namespace

void DefineExecutableCalls(Slots& slots) {
  Define<Client_Compile>(slots, [](auto& call) { call.executable = Compile(call.program->code); });
  Define<Executable_DeserializeAndLoad>(
      slots, [](auto& call) { call.loaded_executable = Compile(call.serialized_executable); });
  Define<Executable_Serialize>(slots, [](auto& call) {
    call.serialized_bytes = TextOf(call.executable->compilation->source);
    call.serialized_executable = new Executable(*call.executable);
    call.serialized_executable_deleter = [](Executable* holder) { delete holder; };
  });
  Define<Executable_Destroy>(slots, [](auto& call) { delete call.executable; });
  Define<Executable_Name>(slots, [](auto& call) {
    call.executable_name = TextOf(call.executable->compilation->program.code().graph().name());
  });
  Define<Executable_NumReplicas>(slots, [](auto& call) { call.num_replicas = 1; });
  Define<Executable_NumPartitions>(slots, [](auto& call) { call.num_partitions = 1; });
  Define<Executable_NumOutputs>(slots,
                                [](auto& call) { call.num_outputs = call.executable->compilation->outputs.size(); });
  Define<Executable_GetCompiledMemoryStats>(slots, [](auto& call) { ReportMemory(call); });
  Define<LoadedExecutable_Destroy>(slots, [](auto& call) { delete call.executable; });
  Define<LoadedExecutable_GetExecutable>(slots,
                                         [](auto& call) { call.executable = new Executable(*call.loaded_executable); });
  Define<LoadedExecutable_AddressableDevices>(slots, [](auto& call) { call.addressable_devices = Devices(); });
  Define<LoadedExecutable_Execute>(slots, [](auto& call) { Execute(call); });
}

}  // namespace ingot::pjrt

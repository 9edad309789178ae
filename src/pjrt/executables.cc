#include "pjrt/compilation.h"
#include "pjrt/compile_options.h"

namespace ingot::pjrt {

// jaxlib holds several of these for one compilation.
struct Executable {
  // The results, in the lists that the caller borrows.
  struct Outputs {
    std::vector<int> types;
    Dims dims;
    std::vector<size_t> ranks;
    std::vector<const char*> memories;
    std::vector<size_t> memory_lengths;
  };

  explicit Executable(std::shared_ptr<const Compilation> compiled);

  std::shared_ptr<const Compilation> compilation;
  Outputs outputs;
  bool is_deleted = false;
};

Executable::Executable(std::shared_ptr<const Compilation> compiled) : compilation(std::move(compiled)) {
  for (const Shape& shape : compilation->results) {
    const std::string_view memory = kMemoryKinds[compilation->result_memories[outputs.types.size()]];
    outputs.types.push_back(NumberOf(shape.element_type()));
    outputs.dims.insert(outputs.dims.end(), shape.dimensions().begin(), shape.dimensions().end());
    outputs.ranks.push_back(shape.rank());
    outputs.memories.push_back(memory.data());
    outputs.memory_lengths.push_back(memory.size());
  }
}

namespace {

const Compilation& CompilationOf(const auto& call) { return *call.executable->compilation; }

void ReportMemory(Executable_GetCompiledMemoryStats& call) {
  const Compilation& compilation = CompilationOf(call);
  const driver::CompiledGraph& code = compilation.program->code();
  ClearOutputs(call);
  for (const Shape& shape : code.parameter_shapes()) call.argument_size_in_bytes += ByteSize(shape);
  for (const int64 donor : compilation.donors)
    call.alias_size_in_bytes += donor < 0 ? 0 : ByteSize(code.parameter_shapes()[donor]);
  call.output_size_in_bytes = ByteSize(code.result_shape());
  call.temp_size_in_bytes = code.program().scratch_bytes();
}

// The first call asks for the size. The Python package gets the real text, which XLA could not parse, in another way.
void ReportSignature(const Executable_OptimizedProgram& call) {
  const std::string& text = CompilationOf(call).sharded_signature;
  if (text.empty()) Unsupported("Ingot's optimized programs are not XLA's HLO; as_text() shows them");
  Program& program = *call.program;
  program.format = TextOf("mlir");
  if (program.code.data != nullptr) {
    if (program.code.size < text.size()) Fail("{} bytes cannot hold the program", program.code.size);
    std::ranges::copy(text, const_cast<char*>(program.code.data));
  }
  program.code.size = text.size();
}

}  // namespace

void DefineExecutableCalls(Slots& slots) {
  Define<Client_Compile>(slots, [](auto& call) {
    const Dims devices = AssignedDevices(ViewOf(call.compile_options));
    std::shared_ptr<const Compilation> compiled =
        Compilation::Compile(*call.client, ViewOf(call.program->code), devices);
    if (!compiled->unusual_layout.empty())
      Unsupported("the layout {} is not supported: arrays are dense and row-major", compiled->unusual_layout);
    call.executable = new Executable(std::move(compiled));
  });
  Define<Executable_DeserializeAndLoad>(slots, [](auto& call) {
    call.loaded_executable = new Executable(Compilation::Load(*call.client, ViewOf(call.serialized_executable)));
  });
  Define<Executable_Serialize>(slots, [](auto& call) {
    call.serialized_bytes = TextOf(CompilationOf(call).serialized);
    call.serialized_executable = new Executable(*call.executable);
    call.serialized_executable_deleter = [](Executable* holder) { delete holder; };
  });
  Define<Executable_Destroy>(slots, [](auto& call) { delete call.executable; });
  Define<Executable_Name>(
      slots, [](auto& call) { call.executable_name = TextOf(CompilationOf(call).program->code().graph().name()); });
  Define<Executable_Fingerprint>(
      slots, [](auto& call) { call.executable_fingerprint = TextOf(CompilationOf(call).fingerprint); });
  Define<Executable_NumReplicas>(slots, [](auto& call) { call.num_replicas = CompilationOf(call).replicas; });
  Define<Executable_NumPartitions>(slots, [](auto& call) { call.num_partitions = CompilationOf(call).partitions; });
  Define<Executable_NumOutputs>(slots, [](auto& call) { call.num_outputs = CompilationOf(call).results.size(); });
  Define<Executable_OutputElementTypes>(slots,
                                        [](auto& call) { call.output_types = ListOf(call.executable->outputs.types); });
  Define<Executable_OutputDimensions>(slots, [](auto& call) {
    call.num_outputs = call.executable->outputs.ranks.size();
    call.dims = call.executable->outputs.dims.data();
    call.dim_sizes = call.executable->outputs.ranks.data();
  });
  Define<Executable_OutputMemoryKinds>(slots, [](auto& call) {
    call.num_outputs = call.executable->outputs.memories.size();
    call.memory_kinds = call.executable->outputs.memories.data();
    call.memory_kind_sizes = call.executable->outputs.memory_lengths.data();
  });
  // Programs share their kernels, so none owns the code.
  Define<Executable_SizeOfGeneratedCodeInBytes>(slots, [](auto& call) { call.size_in_bytes = 0; });
  Define<LoadedExecutable_Delete>(slots, [](auto& call) { call.executable->is_deleted = true; });
  Define<LoadedExecutable_IsDeleted>(slots, [](auto& call) { call.is_deleted = call.executable->is_deleted; });
  Define<Executable_GetCompiledMemoryStats>(slots, [](auto& call) { ReportMemory(call); });
  Define<Executable_GetCostAnalysis>(slots, [](auto& call) {
    call.num_properties = CompilationOf(call).costs.size();
    call.properties = CompilationOf(call).costs.data();
  });
  Define<Executable_OptimizedProgram>(slots, [](auto& call) { ReportSignature(call); });
  Define<LoadedExecutable_Destroy>(slots, [](auto& call) { delete call.executable; });
  Define<LoadedExecutable_GetExecutable>(slots,
                                         [](auto& call) { call.executable = new Executable(*call.loaded_executable); });
  Define<LoadedExecutable_AddressableDevices>(
      slots, [](auto& call) { call.addressable_devices = ListOf(CompilationOf(call).local_devices); });
  Define<LoadedExecutable_Execute>(slots, [](auto& call) { Launch(call.executable->compilation, call); });
}

}  // namespace ingot::pjrt

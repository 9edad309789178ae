#include "backends/builtin.h"
#include "base/limits.h"
#include "base/machine.h"
#include "client/state.h"
#include "runtime/registry.h"

namespace ingot {
namespace {

using internal::Access;
using internal::DataState;
using internal::Try;

std::shared_ptr<DataState> Allocate(const Shape& shape) {
  ValidateShape(shape);
  auto data = std::make_shared<DataState>();
  data->shape = shape;
  for (const Shape& array : Leaves(shape)) data->arrays.emplace_back(ByteSize(array), "an array");
  return data;
}

void CheckInProcessSize(const Shape& shape, size_t bytes) {
  ValidateShape(shape);
  if (shape.is_tuple()) Fail("TransferInProcess: expected an array, found {}", ToString(shape));
  if (static_cast<int64>(bytes) != ByteSize(shape)) {
    Fail("TransferInProcess: found {} bytes, expected the {} of {}", bytes, ByteSize(shape), ToString(shape));
  }
}

// Runs the computation into the arrays that `allocate` gives for its result.
void ExecuteInto(const std::shared_ptr<internal::ClientState>& client, const Computation& computation,
                 ArraySlice<const GlobalData*> arguments, const RunOptions& options,
                 const std::function<void*(const Shape&)>& allocate) {
  std::vector<Shape> shapes;
  std::vector<const void*> inputs;
  for (const GlobalData* argument : arguments) {
    if (argument == nullptr) Fail("argument {} of '{}' is null", shapes.size(), computation.name());
    shapes.push_back(argument->shape());
    for (const runtime::Buffer& array : Access::StateOf(*argument)->arrays) inputs.push_back(array.data());
  }
  const internal::ExecutableState executable(client, internal::CodeFor(computation, client->options, shapes));
  CheckFitsInMemory(ByteSize(computation.result_shape()), "the result");
  CheckFitsInMemory(ByteSize(computation.result_shape()) + executable.scratch_bytes, "running the computation");
  std::vector<void*> outputs;
  for (const Shape& array : Leaves(computation.result_shape())) outputs.push_back(allocate(array));
  const runtime::Buffer scratch(executable.scratch_bytes, "the computation's scratch");
  executable.Run(inputs, outputs, scratch.data(), options);
}

}  // namespace

const Shape& GlobalData::shape() const { return state_->shape; }

StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  return Try([&] {
    auto state = std::make_shared<internal::ClientState>();
    state->options = Options::FromEnvironment();
    if (options.threads < 0 || options.threads > kMaxThreads)
      Fail("threads is {}, expected 0 to {}", options.threads, kMaxThreads);
    if (options.threads > 0) state->options.threads = options.threads;
    if (!options.backend.empty()) state->options.backend = options.backend;
    state->options.fast_math = options.fast_math;
    state->next_seed = options.seed;
    backends::RegisterBuiltins();
    runtime::FindBackend(state->options.backend);
    return Access::Make<Client>(std::move(state));
  });
}

StatusOr<std::unique_ptr<GlobalData>> Client::TransferToServer(const Literal& literal) {
  return Try([&] {
    const std::shared_ptr<DataState> data = Allocate(literal.shape());
    auto target = data->arrays.begin();
    for (const Literal* array : Leaves(literal)) std::ranges::copy(array->bytes(), target++->data());
    return Access::Make<GlobalData>(data);
  });
}

StatusOr<Literal> Client::Transfer(const GlobalData& data) {
  return Try([&] {
    std::vector<Literal> arrays;
    for (const Shape& shape : Leaves(data.shape())) {
      const runtime::Buffer& source = Access::StateOf(data)->arrays[arrays.size()];
      std::copy_n(source.data(), source.size(), arrays.emplace_back(shape).bytes().data());
    }
    return FromLeaves(data.shape(), std::move(arrays));
  });
}

StatusOr<std::unique_ptr<GlobalData>> Client::TransferInProcess(const Shape& shape, std::span<const std::byte> source) {
  return Try([&] {
    CheckInProcessSize(shape, source.size());
    const std::shared_ptr<DataState> data = Allocate(shape);
    std::ranges::copy(source, data->arrays[0].data());
    return Access::Make<GlobalData>(data);
  });
}

Status Client::TransferInProcess(const GlobalData& data, std::span<std::byte> destination) {
  return Guard([&] {
    CheckInProcessSize(data.shape(), destination.size());
    std::copy_n(Access::StateOf(data)->arrays[0].data(), destination.size(), destination.data());
  });
}

Status Client::TransferToInfeed(const Literal& literal) {
  return Guard([&] { state_->infeed.Push(literal); });
}

StatusOr<Literal> Client::TransferFromOutfeed(const Cancellation* cancellation) {
  return Try([&] { return state_->outfeed.Pop(Access::FlagOf(cancellation)); });
}

StatusOr<std::unique_ptr<GlobalData>> Client::Execute(const Computation& computation,
                                                      ArraySlice<const GlobalData*> arguments,
                                                      const RunOptions& options) {
  return Try([&] {
    auto result = std::make_shared<DataState>();
    result->shape = computation.result_shape();
    ExecuteInto(state_, computation, arguments, options,
                [&](const Shape& array) { return result->arrays.emplace_back(ByteSize(array), "a result").data(); });
    return Access::Make<GlobalData>(std::move(result));
  });
}

StatusOr<std::unique_ptr<Literal>> Client::ExecuteAndTransfer(const Computation& computation,
                                                              ArraySlice<const GlobalData*> arguments,
                                                              const RunOptions& options) {
  return Try([&] {
    std::vector<Literal> arrays;
    ExecuteInto(state_, computation, arguments, options,
                [&](const Shape& array) { return arrays.emplace_back(array).bytes().data(); });
    return std::make_unique<Literal>(FromLeaves(computation.result_shape(), std::move(arrays)));
  });
}

StatusOr<std::unique_ptr<Executable>> Client::Compile(const Computation& computation,
                                                      ArraySlice<Shape> argument_shapes) {
  return Try([&] {
    std::vector<Shape> shapes(argument_shapes.begin(), argument_shapes.end());
    if (shapes.empty()) shapes = computation.parameter_shapes();
    return Access::Make<Executable>(
        std::make_shared<internal::ExecutableState>(state_, internal::CodeFor(computation, state_->options, shapes)));
  });
}

void Client::SetSeed(uint64 seed) { state_->next_seed = seed; }

Client* ClientLibrary::ClientLibraryOrDie() {
  static Client* const client = Client::Create().ConsumeValueOrDie().release();
  return client;
}

Status RegisterCustomCallTarget(std::string_view name, CustomCallTarget target) {
  return Guard([&] { runtime::RegisterCustomCall(name, target); });
}

}  // namespace ingot

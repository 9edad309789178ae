#include "base/limits.h"
#include "base/machine.h"
#include "client/remote.h"
#include "runtime/host.h"

namespace ingot {
namespace {

using internal::Access;
using internal::DataState;
using internal::Try;

void CheckInProcessSize(const Shape& shape, size_t bytes) {
  ValidateShape(shape);
  if (shape.is_tuple()) Fail("TransferInProcess: expected an array, found {}", ToString(shape));
  if (static_cast<int64>(bytes) != ByteSize(shape)) {
    Fail("TransferInProcess: found {} bytes, expected the {} of {}", bytes, ByteSize(shape), ToString(shape));
  }
}

std::vector<const DataState*> StatesOf(ArraySlice<const GlobalData*> arguments, const Computation& computation) {
  std::vector<const DataState*> states;
  for (const GlobalData* argument : arguments) {
    if (argument == nullptr) Fail("argument {} of '{}' is null", states.size(), computation.name());
    states.push_back(Access::StateOf(*argument).get());
  }
  return states;
}

}  // namespace

namespace internal {

uint64 ClientState::TakeSeed(const RunOptions& run) {
  // An odd step with no pattern, so that the sequences from neighbouring seeds do not meet.
  constexpr uint64 kSeedStep = 0x9E3779B97F4A7C15U;
  return run.seed ? *run.seed : next_seed.fetch_add(kSeedStep);
}

std::vector<Shape> ShapesOf(ClientState::Arguments arguments) {
  std::vector<Shape> shapes;
  for (const DataState* argument : arguments) shapes.push_back(argument->shape);
  return shapes;
}

Literal FilledLiteral(const Shape& shape, const std::function<void(std::span<void* const>)>& fill) {
  CheckFitsInMemory(ByteSize(shape), "the result");
  std::vector<Literal> arrays;
  std::vector<void*> pointers;
  for (const Shape& array : Leaves(shape)) pointers.push_back(arrays.emplace_back(array).bytes().data());
  fill(pointers);
  return FromLeaves(shape, std::move(arrays));
}

std::vector<const void*> ArraysOf(const Literal& literal) {
  std::vector<const void*> arrays;
  for (const Literal* array : Leaves(literal)) arrays.push_back(array->bytes().data());
  return arrays;
}

}  // namespace internal

const Shape& GlobalData::shape() const { return state_->shape; }

StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  return Try([&] {
    Options settings = Options::FromEnvironment();
    if (options.threads < 0 || options.threads > kMaxThreads)
      Fail("threads is {}, expected 0 to {}", options.threads, kMaxThreads);
    if (options.threads > 0) settings.threads = options.threads;
    if (!options.backend.empty()) settings.backend = options.backend;
    settings.fast_math = options.fast_math;
    ClientOptions remote = options;
    if (const char* address = std::getenv("INGOT_REMOTE"); remote.remote.empty() && address != nullptr)
      remote.remote = address;
    std::shared_ptr<internal::ClientState> state =
        remote.remote.empty() ? internal::MakeLocalClient(settings) : internal::MakeRemoteClient(remote);
    state->next_seed = options.seed;
    return Access::Make<Client>(std::move(state));
  });
}

StatusOr<std::unique_ptr<GlobalData>> Client::TransferToServer(const Literal& literal) {
  return Try([&] {
    ValidateShape(literal.shape());
    return Access::Make<GlobalData>(state_->Upload(literal.shape(), internal::ArraysOf(literal)));
  });
}

StatusOr<Literal> Client::Transfer(const GlobalData& data) {
  return Try([&] {
    return internal::FilledLiteral(
        data.shape(), [&](std::span<void* const> arrays) { state_->Download(*Access::StateOf(data), arrays); });
  });
}

StatusOr<std::unique_ptr<GlobalData>> Client::TransferInProcess(const Shape& shape, std::span<const std::byte> source) {
  return Try([&] {
    CheckInProcessSize(shape, source.size());
    return Access::Make<GlobalData>(state_->Upload(shape, ArraySlice<const void*>{source.data()}));
  });
}

Status Client::TransferInProcess(const GlobalData& data, std::span<std::byte> destination) {
  return Guard([&] {
    CheckInProcessSize(data.shape(), destination.size());
    state_->Download(*Access::StateOf(data), ArraySlice<void*>{destination.data()});
  });
}

Status Client::TransferToInfeed(const Literal& literal) {
  return Guard([&] { state_->Infeed(literal); });
}

StatusOr<Literal> Client::TransferFromOutfeed(const Cancellation* cancellation) {
  return Try([&] { return state_->Outfeed(cancellation); });
}

StatusOr<std::unique_ptr<GlobalData>> Client::Execute(const Computation& computation,
                                                      ArraySlice<const GlobalData*> arguments,
                                                      const RunOptions& options) {
  return Try([&] {
    return Access::Make<GlobalData>(state_->Execute(computation, StatesOf(arguments, computation), options));
  });
}

StatusOr<std::unique_ptr<Literal>> Client::ExecuteAndTransfer(const Computation& computation,
                                                              ArraySlice<const GlobalData*> arguments,
                                                              const RunOptions& options) {
  return Try([&] {
    return std::make_unique<Literal>(
        state_->ExecuteAndTransfer(computation, StatesOf(arguments, computation), options));
  });
}

StatusOr<std::unique_ptr<Executable>> Client::Compile(const Computation& computation,
                                                      ArraySlice<Shape> argument_shapes) {
  return Try([&] {
    std::vector<Shape> shapes(argument_shapes.begin(), argument_shapes.end());
    if (shapes.empty()) shapes = computation.parameter_shapes();
    return Access::Make<Executable>(state_->Compile(computation, shapes));
  });
}

void Client::SetSeed(uint64 seed) { state_->next_seed = seed; }

Client& internal::SharedClient() {
  static Client* const shared = [] {
    StatusOr<std::unique_ptr<Client>> client = Client::Create();
    if (!client.ok()) throw Error(client.status().code(), client.status().message());
    return client.ConsumeValueOrDie().release();
  }();
  return *shared;
}

Client* ClientLibrary::ClientLibraryOrDie() {
  return Try([] { return &internal::SharedClient(); }).ValueOrDie();
}

Status RegisterCustomCallTarget(std::string_view name, CustomCallTarget target) {
  return Guard([&] { runtime::RegisterCustomCall(name, target); });
}

}  // namespace ingot

// What the public classes hide.
#pragma once

#include <mutex>
#include <optional>

#include "base/error.h"
#include "driver/compiled_graph.h"
#include "formats/device_program.h"
#include "ingot/client.h"

namespace ingot::internal {

struct Access {
  template <class Public, class State>
  static std::unique_ptr<Public> Make(std::shared_ptr<State> state) {
    return std::unique_ptr<Public>(new Public(std::move(state)));
  }
  template <class Public>
  static const auto& StateOf(const Public& object) {
    return object.state_;
  }
  static const std::atomic<int32>* FlagOf(const Cancellation* cancellation) {
    return cancellation == nullptr ? nullptr : &cancellation->flag_;
  }
};

// Each kind of client adds where the arrays are.
struct DataState {
  explicit DataState(Shape of) : shape(std::move(of)) {}
  virtual ~DataState() = default;

  Shape shape;
};

// A client in this process or of a server. Shapes and pointers are known to be good, and arrays are listed depth first.
struct ClientState : std::enable_shared_from_this<ClientState> {
  using Data = std::shared_ptr<const DataState>;
  using Arguments = std::span<const DataState* const>;

  virtual ~ClientState() = default;

  virtual bool HasCustomCall(std::string_view name) const = 0;
  virtual Data Upload(const Shape& shape, std::span<const void* const> arrays) = 0;
  virtual void Download(const DataState& data, std::span<void* const> arrays) = 0;
  virtual void Infeed(const Literal& item) = 0;
  virtual Literal Outfeed(const Cancellation* cancellation) = 0;
  virtual Data Execute(const Computation& computation, Arguments arguments, const RunOptions& run) = 0;
  virtual Literal ExecuteAndTransfer(const Computation& computation, Arguments arguments, const RunOptions& run) = 0;
  virtual std::shared_ptr<const ExecutableState> Compile(const Computation& computation,
                                                         const std::vector<Shape>& arguments) = 0;

  // For one execution that draws random numbers.
  uint64 TakeSeed(const RunOptions& run);

  std::atomic<uint64> next_seed = 0;
};

std::shared_ptr<ClientState> MakeLocalClient(const Options& options);

// That of ClientLibraryOrDie. Throws if it cannot be made.
Client& SharedClient();

struct RemoteProgram;

struct ComputationState {
  std::string name;
  ir::GraphPtr graph;  // null if building failed
  Status error;        // why
  std::vector<Shape> parameter_shapes;
  Shape result_shape;
  std::vector<Alias> aliases;
  std::vector<std::string> result_names;

  struct Compilation {
    Options options;
    std::vector<Shape> arguments;
    Dims donors;
    std::shared_ptr<const driver::CompiledGraph> code;
  };
  std::mutex mutex;
  std::vector<Compilation> compilations;
  std::vector<std::shared_ptr<const RemoteProgram>> remote_programs;
};

// Compiled code, with what checking each run needs worked out beforehand.
struct ExecutableState {
  struct Extent {
    uint64 bytes;
    uint64 alignment;
  };

  ExecutableState(const Computation& computation, std::vector<Shape> parameters);
  virtual ~ExecutableState() = default;
  // The pointers are known to be good.
  virtual void Run(std::span<const void* const> inputs, std::span<void* const> outputs, std::byte* scratch,
                   const RunOptions& run) const = 0;

  std::vector<Shape> parameter_shapes;
  Shape result_shape;
  std::vector<Extent> arguments;
  std::vector<Extent> results;
  Dims donors;  // by result: the argument that it may be, or -1
  int64 scratch_bytes = 0;
};

std::vector<Shape> ShapesOf(ClientState::Arguments arguments);
// A literal whose arrays `fill` writes.
Literal FilledLiteral(const Shape& shape, const std::function<void(std::span<void* const>)>& fill);
std::vector<const void*> ArraysOf(const Literal& literal);

std::unique_ptr<Computation> MakeComputation(formats::DeviceProgram program);
// Throws if the computation failed to build.
formats::DeviceProgram ProgramOf(const Computation& computation);
// Throws if the computation failed to build.
const ir::GraphPtr& GraphOf(const Computation& computation);
// Compiles at most once for each set of options and layouts.
std::shared_ptr<const driver::CompiledGraph> CodeFor(const Computation& computation, const Options& options,
                                                     const std::vector<Shape>& arguments, const Dims& donors = {});

// The function's result, or the error that it threw.
template <class Function>
auto Try(const Function& function) -> StatusOr<decltype(function())> {
  std::optional<decltype(function())> result;
  Status status = Guard([&] { result = function(); });
  if (!result) return status;
  return std::move(*result);
}

}  // namespace ingot::internal

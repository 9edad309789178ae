// What the public classes hide.
#pragma once

#include <mutex>
#include <optional>

#include "base/error.h"
#include "ingot/client.h"
#include "runtime/buffer.h"
#include "runtime/execute.h"
#include "runtime/host.h"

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

struct ClientState {
  Options options;
  runtime::LiteralQueue infeed;
  runtime::LiteralQueue outfeed;
  std::atomic<uint64> next_seed = 0;
};

struct DataState {
  Shape shape;
  std::vector<runtime::Buffer> arrays;  // depth first
};

struct ComputationState {
  std::string name;
  ir::GraphPtr graph;  // null if building failed
  Status error;        // why
  std::vector<Shape> parameter_shapes;
  Shape result_shape;

  struct Compilation {
    Options options;
    std::shared_ptr<const runtime::CompiledGraph> code;
  };
  std::mutex mutex;
  std::vector<Compilation> compilations;
};

// A compiled graph, with what each run needs worked out beforehand.
struct ExecutableState {
  struct Extent {
    uint64 bytes;
    uint64 alignment;
  };

  ExecutableState(std::shared_ptr<ClientState> owner, std::shared_ptr<const runtime::CompiledGraph> compiled);
  // The pointers are known to be good.
  void Run(std::span<const void* const> inputs, std::span<void* const> outputs, std::byte* scratch,
           const RunOptions& options) const;

  std::shared_ptr<ClientState> client;
  std::shared_ptr<const runtime::CompiledGraph> code;
  std::vector<Extent> arguments;
  std::vector<Extent> results;
  int64 scratch_bytes = 0;
};

std::unique_ptr<Computation> MakeComputation(ir::GraphPtr graph);
// Throws if the computation failed to build.
const ir::GraphPtr& GraphOf(const Computation& computation);
// Compiles at most once for each set of options and layouts.
std::shared_ptr<const runtime::CompiledGraph> CodeFor(const Computation& computation, const Options& options,
                                                      const std::vector<Shape>& arguments);

// The function's result, or the error that it threw.
template <class Function>
auto Try(const Function& function) -> StatusOr<decltype(function())> {
  std::optional<decltype(function())> result;
  Status status = Guard([&] { result = function(); });
  if (!result) return status;
  return std::move(*result);
}

}  // namespace ingot::internal

// The client that compiles and runs in this process.
#include <cstdint>
#include <cstring>

#include "backends/builtin.h"
#include "base/machine.h"
#include "client/state.h"
#include "driver/registry.h"
#include "runtime/host.h"

namespace ingot::internal {
namespace {

using Code = std::shared_ptr<const driver::CompiledGraph>;

struct LocalData : DataState {
  LocalData(Shape of, std::vector<runtime::Allocation> buffers)
      : DataState(std::move(of)), arrays(std::move(buffers)) {}

  std::vector<runtime::Allocation> arrays;  // depth first
};

const std::vector<runtime::Allocation>& BuffersOf(const DataState& data) {
  const auto* local = dynamic_cast<const LocalData*>(&data);
  if (local == nullptr) Fail("this {} is on a server; only the client that made it can use it", ToString(data.shape));
  return local->arrays;
}

class LocalClient : public ClientState {
 public:
  explicit LocalClient(Options options)
      : options_(std::move(options)), memory_(driver::FindBackend(options_.backend).memory()) {}

  bool HasCustomCall(std::string_view name) const override { return runtime::FindCustomCall(name) != nullptr; }

  Data Upload(const Shape& shape, std::span<const void* const> arrays) override {
    std::vector<runtime::Allocation> buffers;
    for (const Shape& array : Leaves(shape)) buffers.emplace_back(ByteSize(array), "an array", memory_);
    for (size_t i = 0; i < buffers.size(); ++i) buffers[i].Write(arrays[i]);
    return std::make_shared<LocalData>(shape, std::move(buffers));
  }

  void Download(const DataState& data, std::span<void* const> arrays) override {
    const std::vector<runtime::Allocation>& buffers = BuffersOf(data);
    for (size_t i = 0; i < buffers.size(); ++i) buffers[i].Read(arrays[i]);
  }

  void Infeed(const Literal& item) override { infeed_.Push(item); }
  Literal Outfeed(const Cancellation* cancellation) override { return outfeed_.Pop(Access::FlagOf(cancellation)); }

  Data Execute(const Computation& computation, Arguments arguments, const RunOptions& run) override {
    std::vector<const void*> inputs = InputsOf(arguments);
    const Code code = CodeFor(computation, options_, ShapesOf(arguments));
    runtime::DefaultHost host = HostFor(run);
    return std::make_shared<LocalData>(
        code->result_shape(),
        code->RunOnDevice(std::move(inputs), code->uses_rng() ? TakeSeed(run) : 0, &host, &driver::Program::Start));
  }

  Literal ExecuteAndTransfer(const Computation& computation, Arguments arguments, const RunOptions& run) override {
    if (!memory_.is_host()) {
      const Data result = Execute(computation, arguments, run);
      return FilledLiteral(result->shape, [&](std::span<void* const> arrays) { Download(*result, arrays); });
    }
    const std::vector<const void*> inputs = InputsOf(arguments);
    const std::shared_ptr<const ExecutableState> executable = Compile(computation, ShapesOf(arguments));
    return FilledLiteral(executable->result_shape, [&](std::span<void* const> outputs) {
      CheckFitsInMemory(ByteSize(executable->result_shape) + executable->scratch_bytes, "running the computation");
      const runtime::Allocation scratch(executable->scratch_bytes, "the computation's scratch");
      executable->Run(inputs, outputs, scratch.data(), run);
    });
  }

  std::shared_ptr<const ExecutableState> Compile(const Computation& computation,
                                                 const std::vector<Shape>& arguments) override;

  // Throws if the run is cancelled already.
  runtime::DefaultHost HostFor(const RunOptions& run) {
    const std::atomic<int32>* cancel = Access::FlagOf(run.cancellation);
    if (cancel != nullptr && *cancel != 0) throw Error(StatusCode::kCancelled, "the execution was cancelled");
    return runtime::DefaultHost(&infeed_, &outfeed_, cancel);
  }

 private:
  std::vector<const void*> InputsOf(Arguments arguments) const {
    std::vector<const void*> inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      for (const runtime::Allocation& array : BuffersOf(*arguments[i])) {
        if (&array.memory() != &memory_) Fail("argument {} is in the memory of another back end's device", i);
        inputs.push_back(array.data());
      }
    }
    return inputs;
  }

  const Options options_;
  const runtime::Memory& memory_;
  runtime::LiteralQueue infeed_;
  runtime::LiteralQueue outfeed_;
};

class LocalExecutable : public ExecutableState {
 public:
  LocalExecutable(std::shared_ptr<LocalClient> client, const Computation& computation, const std::vector<Shape>& shapes,
                  const Options& options)
      : ExecutableState(computation, shapes),
        client_(std::move(client)),
        is_staged_(!driver::FindBackend(options.backend).memory().is_host()),
        code_(CodeFor(computation, options, shapes, is_staged_ || computation.aliases().empty() ? Dims() : donors)),
        program_bytes_(is_staged_ ? 0 : RoundUp(code_->program().scratch_bytes(), sizeof(void*))) {
    scratch_bytes = program_bytes_;
    // The lists of pointers that end with the random state are also kept in the scratch.
    if (code_->uses_rng()) scratch_bytes += (std::ssize(arguments) + std::ssize(results) + 2) * int64{sizeof(void*)};
    if (scratch_bytes > 0) scratch_bytes += runtime::kBufferAlignment;
  }

  void Run(std::span<const void* const> inputs, std::span<void* const> outputs, std::byte* scratch,
           const RunOptions& run) const override {
    runtime::DefaultHost host = client_->HostFor(run);
    if (scratch_bytes > 0) scratch += -reinterpret_cast<std::uintptr_t>(scratch) % runtime::kBufferAlignment;
    if (!code_->uses_rng()) return Call(inputs.data(), outputs.data(), scratch, host);
    const driver::RngState before = {client_->TakeSeed(run), 0};
    driver::RngState after;
    auto** all_outputs = reinterpret_cast<void**>(scratch + program_bytes_);
    auto** all_inputs = const_cast<const void**>(all_outputs + outputs.size() + 1);
    *std::ranges::copy(inputs, all_inputs).out = before.data();
    *std::ranges::copy(outputs, all_outputs).out = after.data();
    Call(all_inputs, all_outputs, scratch, host);
  }

 private:
  void Call(const void* const* inputs, void* const* outputs, std::byte* scratch, ir::Host& host) const {
    if (is_staged_) return code_->RunOnHostArrays(inputs, outputs, &host);
    for (size_t i = 0; i < results.size(); ++i) {
      if (donors[i] >= 0 && inputs[donors[i]] != outputs[i] && results[i].bytes > 0)
        std::memcpy(outputs[i], inputs[donors[i]], results[i].bytes);
    }
    code_->program().Run(inputs, outputs, scratch, &host);
  }

  std::shared_ptr<LocalClient> client_;
  bool is_staged_;  // through a device's memory
  Code code_;
  int64 program_bytes_;  // of the caller's scratch
};

std::shared_ptr<const ExecutableState> LocalClient::Compile(const Computation& computation,
                                                            const std::vector<Shape>& arguments) {
  // Its runs allocate nothing and start no compiler.
  Options options = options_;
  if (options.tier == Tier::kAdaptive) options.tier = Tier::kOptimized;
  return std::make_shared<LocalExecutable>(std::static_pointer_cast<LocalClient>(shared_from_this()), computation,
                                           arguments, options);
}

}  // namespace

std::shared_ptr<ClientState> MakeLocalClient(const Options& options) {
  backends::RegisterBuiltins();
  return std::make_shared<LocalClient>(options);
}

}  // namespace ingot::internal

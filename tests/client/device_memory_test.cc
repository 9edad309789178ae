// The client on a back end whose memory is not the host's.
#include <gmock/gmock.h>

#include <mutex>

#include "backends/builtin.h"
#include "driver/compiled_graph.h"
#include "driver/registry.h"
#include "ingot/ingot.h"

namespace ingot {
namespace {

// Handles are addresses with a high bit flipped, so that dereferencing one crashes.
std::byte* Flipped(const void* pointer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(pointer) ^ (uint64{1} << 55));
}

class HiddenMemory : public runtime::Memory {
 public:
  std::byte* Allocate(int64 bytes, std::string_view what) const override {
    return Flipped(host_.Allocate(bytes, what));
  }
  void Free(std::byte* handle, int64 bytes) const noexcept override { host_.Free(Flipped(handle), bytes); }
  void Write(std::byte* handle, int64 offset, const void* source, int64 bytes) const override {
    host_.Write(Flipped(handle), offset, source, bytes);
  }
  void Read(const std::byte* handle, int64 offset, void* destination, int64 bytes) const override {
    host_.Read(Flipped(handle), offset, destination, bytes);
  }

 private:
  const runtime::Memory& host_ = runtime::HostMemory();
};

struct HiddenProgram : driver::Program {
  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    std::vector<void*> arrays(inputs + outputs);
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = Flipped(i < inputs ? arguments[i] : results[i - inputs]);
    *Flipped(scratch) = {};
    inner->Run(arrays.data(), arrays.data() + inputs, nullptr, host);
  }
  int64 scratch_bytes() const override { return 1; }

  std::unique_ptr<driver::Program> inner;
  size_t inputs = 0;
  size_t outputs = 0;
};

class HiddenBackend : public driver::Backend {
 public:
  std::vector<std::string> Devices() const override { return {}; }
  const runtime::Memory& memory() const override { return memory_; }
  std::string Show(const ir::GraphPtr&, const Options&, driver::Listing) const override { return ""; }
  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    auto program = std::make_unique<HiddenProgram>();
    program->inner = driver::FindBackend("interpreter").Compile(graph, options);
    program->inputs = graph->parameters().size();
    program->outputs = Leaves(graph->root()->shape).size();
    return program;
  }

 private:
  HiddenMemory memory_;
};

TEST(DeviceMemory, EveryWayOfRunningStagesItsArrays) {
  static const HiddenBackend backend;
  static std::once_flag once;
  backends::RegisterBuiltins();
  std::call_once(once, [] { driver::RegisterBackend("hidden", backend); });
  const auto device = Client::Create({.backend = "hidden"}).ConsumeValueOrDie();
  const auto host = Client::Create({.backend = "interpreter"}).ConsumeValueOrDie();
  const auto noisy = Computation::FromText(R"(HloModule noisy
    ENTRY main {
      x = f32[3] parameter(0)
      low = f32[] constant(0)
      high = f32[] constant(1)
      noise = f32[3] rng(low, high), distribution=rng_uniform
      ROOT sum = f32[3] add(x, noise)
    })")
                         .ConsumeValueOrDie();
  const Literal x = Literal::R1<float>({10, 20, 30});
  const auto on_host = host->TransferToServer(x).ConsumeValueOrDie();
  const auto on_device = device->TransferToServer(x).ConsumeValueOrDie();
  const RunOptions run = {.seed = 5};
  const std::string expected = host->ExecuteAndTransfer(*noisy, {on_host.get()}, run).ValueOrDie()->ToString();

  EXPECT_EQ(device->ExecuteAndTransfer(*noisy, {on_device.get()}, run).ValueOrDie()->ToString(), expected);
  const auto kept = device->Execute(*noisy, {on_device.get()}, run).ConsumeValueOrDie();
  EXPECT_EQ(device->Transfer(*kept).ValueOrDie().ToString(), expected);
  const auto executable = device->Compile(*noisy).ConsumeValueOrDie();
  Literal result(x.shape());
  std::vector<std::byte> scratch(executable->scratch_bytes());
  ASSERT_TRUE(executable->Run({x.bytes().data()}, {result.bytes().data()}, scratch, run).ok());
  EXPECT_EQ(result.ToString(), expected);
  EXPECT_THAT(device->Execute(*noisy, {on_host.get()}).status().message(), ::testing::HasSubstr("another back end"));
}

}  // namespace
}  // namespace ingot

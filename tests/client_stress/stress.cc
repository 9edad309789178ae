// The shared library under many threads, many compilations and an allocation counter.
#include <gtest/gtest.h>
#include <ingot/ingot.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define INGOT_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define INGOT_SANITIZED
#endif
#endif

#ifndef INGOT_SANITIZED
namespace {
thread_local int allocations = 0;
}

// Kept out of line, or GCC takes the call of free for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace ingot {
namespace {

std::unique_ptr<Computation> Scale(int64 size, float factor) {
  ComputationBuilder b(nullptr, "scale");
  b.Mul(b.Parameter(0, ShapeUtil::MakeShape(F32, {size}), "x"), b.ConstantR0(factor));
  return b.Build().ConsumeValueOrDie();
}

float LastOfRun(Client& client, const Computation& computation, const GlobalData& x) {
  return client.ExecuteAndTransfer(computation, {&x}).ConsumeValueOrDie()->data<float>().back();
}

std::unique_ptr<GlobalData> Filled(Client& client, int64 size, float value) {
  return client.TransferToServer(Literal::R1<float>(std::vector<float>(size, value))).ConsumeValueOrDie();
}

TEST(ClientStress, EightThreadsShareOneClient) {
  constexpr int kThreads = 8;
  constexpr int kRounds = 10;
  constexpr int64 kLarge = 1 << 19;  // enough for the thread pool
  const auto client = Client::Create({.threads = 2}).ConsumeValueOrDie();
  const auto shared = Scale(kLarge, 3);
  const auto shared_input = Filled(*client, kLarge, 2);
  ComputationBuilder b(client.get(), "relay");
  const auto noise = b.RngUniform(b.ConstantR0(0), b.ConstantR0(1), ShapeUtil::MakeShape(S32, {}));  // always 0
  b.Outfeed(b.Add(b.Infeed(ShapeUtil::MakeShape(S32, {})), noise));
  const auto relay = b.Build().ConsumeValueOrDie();

  std::atomic<int> relayed = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int id = 1; id <= kThreads; ++id) {
    threads.emplace_back([&, id] {
      for (int round = 0; round < kRounds; ++round) {
        EXPECT_EQ(LastOfRun(*client, *shared, *shared_input), 6);
        EXPECT_EQ(LastOfRun(*client, *Scale(id, static_cast<float>(round)), *Filled(*client, id, 2)), 2 * round);
        EXPECT_TRUE(client->TransferToInfeed(Literal::R0(id)).ok());
        EXPECT_TRUE(client->Execute(*relay, {}).ok());
        relayed += client->TransferFromOutfeed().ValueOrDie().Get<int>({});
      }
    });
  }
  threads.clear();
  EXPECT_EQ(relayed, kRounds * kThreads * (kThreads + 1) / 2);
}

#ifndef INGOT_SANITIZED  // the sanitizers have their own allocator, which holds freed memory back

int64 ResidentBytes() {
  int64 total = 0;
  int64 resident = 0;
  int64 of_files = 0;  // which the system drops and reads again as it likes
  std::ifstream("/proc/self/statm") >> total >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

// Each tier by itself, since how many of the cached kernels get both depends on the machine's load.
class InTier : public ::testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(ClientStress, InTier, ::testing::Values("quick", "optimized"));

TEST_P(InTier, TenThousandCyclesDoNotGrowMemory) {
  setenv("INGOT_CACHE", "off", 1);  // trimming it takes memory for each entry, until it is full
  setenv("INGOT_TIER", GetParam(), 1);
  const std::unique_ptr<Client> owned = Client::Create({}).ConsumeValueOrDie();
  unsetenv("INGOT_TIER");
  Client& client = *owned;
  const auto cycles = [&](int first, int count) {
    for (int i = first; i < first + count; ++i) {
      ASSERT_EQ(LastOfRun(client, *Scale(4, static_cast<float>(i)), *Filled(client, 4, 2)), 2 * i);
    }
  };
  cycles(0, 300);
  // A leak shows in every stretch, while the allocator settles in a few steps.
  std::array<int64, 5> growth{};
  for (int stretch = 0; stretch < std::ssize(growth); ++stretch) {
    const int64 before = ResidentBytes();
    cycles(300 + stretch * 2000, 2000);
    growth[stretch] = ResidentBytes() - before;
  }
  std::ranges::sort(growth);
  EXPECT_LT(growth[2], 2000 * 24);  // less than the smallest allocation in each cycle
}

TEST(ClientStress, AnExecutableAllocatesNothing) {
  ComputationBuilder b(nullptr, "noisy");
  const Shape shape = ShapeUtil::MakeShape(F32, {8});
  b.Add(b.Parameter(0, shape, "x"), b.RngUniform(b.ConstantR0(1.0F), b.ConstantR0(2.0F), shape));
  const auto client = Client::Create({.backend = "cpu"}).ConsumeValueOrDie();
  const auto executable = client->Compile(*b.Build().ConsumeValueOrDie()).ConsumeValueOrDie();
  const std::array<float, 8> x = {};
  std::array<float, 8> result = {};
  std::vector<std::byte> scratch(executable->scratch_bytes());
  const int before = allocations;
  const bool ok = executable->Run({x.data()}, {result.data()}, scratch).ok();
  EXPECT_EQ(allocations, before);
  EXPECT_GT(before, 0);
  EXPECT_TRUE(ok && result[7] >= 1);
}

#endif

}  // namespace
}  // namespace ingot

#include "backends/cpu/jit/tiers.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "backends/builtin.h"
#include "backends/cpu/image.h"
#include "driver/compiled_graph.h"
#include "support/oracle.h"
#include "support/random_data.h"

namespace ingot::cpu {
namespace {

// Each layer is a kernel that no other layer, and no other test, has.
ir::GraphPtr Layers(const Dims& factors) {
  ir::Builder b("layers");
  ir::Value x = b.Parameter(ArrayShape(F32, {64, 96}));
  const ir::Value w = b.Parameter(ArrayShape(F32, {96, 96}));
  for (const int64 factor : factors) {
    x = b.Emit(ir::Op::kDot, {x, w}, ir::DotSpec{{}, {}, {1}, {0}});
    x = b.Unary(ir::Op::kTanh, b.Binary(ir::Op::kDiv, x, b.FullLike(x, static_cast<double>(factor))));
  }
  return b.Finish(x);
}

class Tiers : public ::testing::Test {
 protected:
  Tiers() {
    backends::RegisterBuiltins();
    testing::Random random(3);
    for (const Dims& dims : {Dims{64, 96}, Dims{96, 96}})
      arguments.push_back(testing::RandomLiteral(random, ArrayShape(F32, dims), testing::Flavor::kModerate));
  }

  void SetUp() override {
    if (!MachineOf({}).has_quick_tier) GTEST_SKIP() << "this processor has no quick tier";
  }

  // Those that a compiled program of this graph runs.
  static std::vector<Routine::Ptr> RoutinesOf(const ir::GraphPtr& graph, const Options& options = {}) {
    runtime::PhaseTimer timer;
    std::vector<Routine::Ptr> routines;
    for (const Source& source :
         BuildImage(driver::Generator::Of(options).Choose(graph, options), options, timer).sources)
      routines.push_back(Routine::Find(source, Pick(routines, source.callees)));
    return routines;
  }

  static int64 Optimized(const std::vector<Routine::Ptr>& routines) {
    return std::ranges::count_if(routines, &Routine::is_optimized);
  }

  std::vector<Literal> arguments;
};

TEST_F(Tiers, KernelsAreSwappedWhileThreadsRunThem) {
  const ir::GraphPtr graph = Layers(Sequence(8, 101));
  const driver::CompiledGraph compiled(graph, {});
  const std::vector<Routine::Ptr> routines = RoutinesOf(graph);
  ASSERT_EQ(Optimized(routines), 0);
  const Literal first = compiled.Run(arguments);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      for (bool is_last = false; !is_last;) {
        is_last = Optimized(routines) == std::ssize(routines);
        ASSERT_EQ(testing::Difference(compiled.Run(arguments), first), "");
      }
    });
  }
}

TEST_F(Tiers, EditingALayerCompilesOnlyThatOne) {
  const driver::CompiledGraph before(Layers({201, 202, 203}), {.tier = Tier::kOptimized});
  const ir::GraphPtr edited = Layers({201, 204, 203});
  const driver::CompiledGraph after(edited, {});
  // The new layer, and the function that calls it, are still quick.
  const std::vector<Routine::Ptr> routines = RoutinesOf(edited);
  EXPECT_EQ(Optimized(routines), std::ssize(routines) - 2);
}

TEST_F(Tiers, AnotherProcessFindsOptimizedKernelsOnDisk) {
  const std::string folder = ::testing::TempDir() + "ingot_tiers_" + std::to_string(getpid());
  const pid_t child = fork();
  if (child == 0) {
    const driver::CompiledGraph compiled(Layers({301, 302}),
                                         {.threads = 1, .tier = Tier::kOptimized, .cache_folder = folder});
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  const ir::GraphPtr graph = Layers({301, 302, 303});
  const driver::CompiledGraph compiled(graph, {.threads = 1, .cache_folder = folder});
  EXPECT_EQ(Optimized(RoutinesOf(graph, {.threads = 1})), 2);
  std::filesystem::remove_all(folder);
}

TEST_F(Tiers, CodeOfFreedProgramsIsGivenBack) {
  const auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  };
  const auto compile = [](int64 first, int64 count) {
    for (int64 i = first; i < first + count; ++i) {
      ir::Builder b("one");
      const ir::Value x = b.Parameter(ArrayShape(S64, {100}));
      const driver::CompiledGraph compiled(b.Finish(b.Binary(ir::Op::kXor, x, b.FullLike(x, static_cast<double>(i)))),
                                           {});
    }
  };
  compile(1, 1100);
  const int64 routines = RoutineCount();
  const int64 mapped = mappings();
  compile(2000, std::getenv("INGOT_LONG_TESTS") != nullptr ? 100'000 : 2000);
  EXPECT_LE(RoutineCount(), routines);
  EXPECT_LE(mappings(), mapped + 1024);
}

}  // namespace
}  // namespace ingot::cpu

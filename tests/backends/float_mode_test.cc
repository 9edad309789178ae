#include "base/float_mode.h"

#include <gtest/gtest.h>

#include "backends/builtin.h"
#include "driver/compiled_graph.h"
#include "support/programs.h"

namespace ingot {
namespace {

// How many of a million subnormal numbers are not exactly halved.
int64 Flushed(FloatMode callers, bool fast_math) {
  backends::RegisterBuiltins();
  const ir::GraphPtr graph = testing::Program(R"(
    x = f32[1000000] parameter(0)
    half = f32[] constant(0.5)
    halves = f32[1000000] broadcast(half), dimensions={}
    y = f32[1000000] multiply(x, halves))");
  Options options;
  options.threads = 2;
  options.fast_math = fast_math;
  const driver::CompiledGraph code(graph, options);
  const std::vector<uint32> x(1'000'000, 1024);
  std::vector<uint32> y(x.size());
  const void* argument = x.data();
  void* result = y.data();
  const ScopedFloatMode mode(callers);
  code.RunOnHostArrays(&argument, &result, nullptr);
  EXPECT_EQ(ScopedFloatMode::Current(), callers);
  return std::ssize(y) - std::ranges::count(y, 512);
}

TEST(FloatMode, OnlyFastMathFlushesSubnormals) {
  for (const FloatMode callers : {FloatMode::kFlushing, FloatMode::kIeee}) {
    EXPECT_EQ(Flushed(callers, /*fast_math=*/true), 1'000'000);
    EXPECT_EQ(Flushed(callers, /*fast_math=*/false), 0);
  }
}

}  // namespace
}  // namespace ingot

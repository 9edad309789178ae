#include "ir/counted_loop.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/programs.h"

namespace ingot::ir {
namespace {

std::optional<int64> StepsOf(const char* type, int start, const char* direction, int bound, int stride) {
  const GraphPtr graph = testing::Program(
      fmt::format("i = {0}[] constant({1})\n loop = {0}[] while(i), condition=condition, body=body", type, start),
      fmt::format("condition {{\n i = {0}[] parameter(0)\n n = {0}[] constant({1})\n"
                  " ROOT go = pred[] compare(i, n), direction={2}\n}}\n"
                  "body {{\n i = {0}[] parameter(0)\n d = {0}[] constant({3})\n ROOT j = {0}[] add(i, d)\n}}",
                  type, bound, direction, stride));
  const Node& loop = *graph->root();
  return ConstantSteps(*loop.regions[0], *loop.regions[1], loop.operands);
}

TEST(CountedLoop, CountsInEitherDirection) {
  EXPECT_EQ(StepsOf("s32", 2, "LT", 11, 3), 3);
  EXPECT_EQ(StepsOf("s32", 2, "LE", 11, 3), 4);
  EXPECT_EQ(StepsOf("s32", 5, "GT", -5, -4), 3);
  EXPECT_EQ(StepsOf("s32", 5, "GE", 5, -1), 1);
  EXPECT_EQ(StepsOf("u8", 200, "LT", 100, 1), 0);
}

TEST(CountedLoop, GivesUpWhereTheCounterWrapsOrMovesAway) {
  EXPECT_EQ(StepsOf("s8", 0, "LT", 127, 1), 127);
  EXPECT_EQ(StepsOf("s8", 0, "LE", 127, 1), std::nullopt);
  EXPECT_EQ(StepsOf("u8", 0, "LT", 255, 2), std::nullopt);
  EXPECT_EQ(StepsOf("s32", 0, "LT", 9, -1), std::nullopt);
  EXPECT_EQ(StepsOf("s32", 0, "LT", 9, 0), std::nullopt);
}

}  // namespace
}  // namespace ingot::ir

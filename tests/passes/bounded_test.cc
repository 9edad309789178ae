#include "passes/bounded.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "support/bounded.h"
#include "support/programs.h"

namespace ingot::passes {
namespace {

// `body` has $B and $S for the two sizes, $P for their product, $T for $S + 1 and $L for $S - 1.
ir::GraphPtr AtSizes(std::string body, int64 batch, int64 length) {
  for (const auto& [letter, size] :
       {std::pair{'B', batch}, {'S', length}, {'P', batch * length}, {'T', length + 1}, {'L', length - 1}}) {
    for (size_t at = 0; (at = body.find(std::string("$") + letter)) != std::string::npos;)
      body.replace(at, 2, std::to_string(size));
  }
  return testing::Program(body);
}

void ExpectFollows(const std::string& body) {
  const BoundedGraph bounded(AtSizes(body, 5, 100), AtSizes(body, 3, 37));
  for (const auto& [batch, length] : {std::pair{5, 100}, {1, 2}, {2, 17}, {4, 64}, {3, 99}})
    EXPECT_EQ(testing::CompareBounded(bounded, AtSizes(body, batch, length), {.threads = 2}), "")
        << batch << " " << length << body;
}

TEST(Bounded, PaddingReachesNoSum) {
  ExpectFollows(R"(
    x = f32[$B,$S,24] parameter(0)
    y = f32[$B,$S,40] parameter(1)
    flat = f32[$P,24] reshape(x)
    each = f32[$B,24,40] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1}
    both = f32[24,40] dot(x, y), lhs_contracting_dims={1,0}, rhs_contracting_dims={1,0}
    merged = f32[24,24] dot(flat, flat), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    ROOT all = (f32[$B,24,40], f32[24,40], f32[24,24], f32[$P,24]) tuple(each, both, merged, flat))");
}

TEST(Bounded, PositionsCountFromTheRealEnd) {
  ExpectFollows(R"(
    x = s32[$B,$S] parameter(0)
    at = s32[] parameter(1)
    zero = s32[] constant(0)
    size = s32[] constant($S)
    last = s32[$B,1] slice(x), slice={[0:$B],[$L:$S]}
    longer = s32[$B,$T] concatenate(x, last), dimensions={1}
    padded = s32[$B,$T] pad(x, size), padding=0_0x0_1
    window = s32[$B,2] dynamic-slice(x, zero, size), dynamic_slice_sizes={$B,2}
    put = s32[$B,$S] dynamic-update-slice(x, window, zero, at)
    ROOT all = (s32[$B,$T], s32[$B,$T], s32[$B,$S]) tuple(longer, padded, put))");
}

TEST(Bounded, WhatCannotFollowIsRefusedByName) {
  const std::string body = "x = f32[$B,$S] parameter(0)\n ROOT y = f32[$B,$S] reverse(x), dimensions={1}";
  const Status status = Guard([&] { BoundedGraph(AtSizes(body, 5, 100), AtSizes(body, 3, 37)); });
  EXPECT_THAT(status.message(), ::testing::HasSubstr("reverse of f32[5,100] cannot follow a bounded axis"));
}

TEST(Bounded, AnotherProgramOrALargerSizeIsNotServed) {
  const auto scaled = [](int64 length, const std::string& factor) {
    return AtSizes("x = f32[$S] parameter(0)\n c = f32[] constant(" + factor +
                       ")\n d = f32[$S] broadcast(c), dimensions={}\n ROOT y = f32[$S] multiply(x, d)",
                   1, length);
  };
  const BoundedGraph bounded(scaled(100, "2"), scaled(37, "2"));
  EXPECT_TRUE(bounded.Bind(scaled(77, "2")));
  EXPECT_FALSE(bounded.Bind(scaled(77, "3")));
  EXPECT_FALSE(bounded.Bind(scaled(101, "2")));
  EXPECT_FALSE(bounded.Bind(scaled(0, "2")));
}

TEST(Bounded, KernelsPassOverThePadding) {
  const std::string body = R"(
    x = f32[$B,$S,64] parameter(0)
    w = f32[64,64] parameter(1)
    h = f32[$B,$S,64] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
    t = f32[$B,$S,64] tanh(h)
    ROOT y = f32[$B,$S,64] dot(t, w), lhs_contracting_dims={2}, rhs_contracting_dims={0})";
  const BoundedGraph bounded(AtSizes(body, 4, 256), AtSizes(body, 3, 37));
  const Literal padded = testing::RunPadded(bounded, AtSizes(body, 2, 20), {.threads = 1});
  // What is never written keeps the pattern that the test's memory starts with.
  const auto is_written = [&](int64 batch, int64 row) {
    return ElementBits(padded, (batch * 256 + row) * 64) != 0xA5A5A5A5;
  };
  EXPECT_TRUE(is_written(1, 19));
  EXPECT_FALSE(is_written(1, 100));
  EXPECT_FALSE(is_written(3, 5));
}

}  // namespace
}  // namespace ingot::passes

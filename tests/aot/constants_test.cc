#include <gmock/gmock.h>

#include "aot/compile.h"
#include "backends/cpu/backend.h"
#include "backends/cpu/image.h"
#include "driver/generator.h"
#include "ir/rewrite.h"
#include "schedule/schedule.h"
#include "support/compare.h"
#include "support/linked.h"
#include "support/programs.h"

namespace ingot::aot {
namespace {

using ir::Op;

// A program whose parameters after the first are weights, as the planner gets it.
struct Frozen {
  explicit Frozen(const ir::GraphPtr& program) {
    EXPECT_EQ(testing::CompareOnRandomInputs(program, {.backend = testing::kFrozen, .threads = 3}), "");
    testing::Random random(1);
    ir::Builder b("frozen");
    ir::Values arguments;
    for (ir::Value parameter : program->parameters()) {
      arguments.push_back(arguments.empty()
                              ? b.Parameter(parameter->shape)
                              : b.Constant(testing::RandomLiteral(random, parameter->shape, testing::Flavor::kTame)));
    }
    const target::Target target = target::ReferenceOf(cpu::MachineOf({}).target);
    runtime::PhaseTimer timer;
    driver::Precomputation precomputation(cpu::GetBackend(), {}, false);
    const driver::ChoicesPtr choices =
        driver::ChooseTogether({b.Finish(b.Inline(*program, arguments))}, target, 1, timer, &precomputation)[0];
    graph = choices->graph;
    constant_bytes = choices->plan.constant_bytes;
    packs_when_run = ToString(choices->schedule, choices->plan).find("B packed") != std::string::npos;
  }

  bool Has(Op op) const {
    return ir::AnyNode(*graph, [&](const ir::Node& node) { return node.op == op; });
  }

  ir::GraphPtr graph;
  int64 constant_bytes;
  bool packs_when_run;
};

TEST(Constants, WorkOnWeightsAloneIsDoneOnce) {
  const Frozen frozen(testing::Program(R"(
    x = f32[100,256] parameter(0)
    w = f32[384,256] parameter(1)
    scale = f32[384] parameter(2)
    scales = f32[384,256] broadcast(scale), dimensions={0}
    scaled = f32[384,256] multiply(w, scales)
    ROOT y = f32[100,384] dot(x, scaled), lhs_contracting_dims={1}, rhs_contracting_dims={1})"));
  EXPECT_FALSE(frozen.Has(Op::kMul));
  EXPECT_FALSE(frozen.packs_when_run);
  EXPECT_EQ(frozen.constant_bytes, 384 * 256 * 4);
}

TEST(Constants, ASharedWeightIsStoredOnce) {
  const Frozen frozen(testing::Program(R"(
    x = f32[100,256] parameter(0)
    w = f32[256,256] parameter(1)
    flipped = f32[256,256] transpose(w), dimensions={1,0}
    minus = f32[256,256] negate(flipped)
    y = f32[100,256] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    z = f32[100,256] dot(x, minus), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT both = (f32[100,256], f32[100,256]) tuple(y, z))"));
  EXPECT_EQ(frozen.constant_bytes, 256 * 256 * 4);
}

TEST(Constants, NarrowWeightsStayNarrow) {
  const Frozen frozen(testing::Program(R"(
    x = f32[100,256] parameter(0)
    w = bf16[384,256] parameter(1)
    wide = f32[384,256] convert(w)
    ROOT y = f32[100,384] dot(x, wide), lhs_contracting_dims={1}, rhs_contracting_dims={1})"));
  EXPECT_EQ(frozen.constant_bytes, 384 * 256 * 2);
}

TEST(Constants, ALoopReadsPackedWeights) {
  const std::string parameters =
      "i = s32[] parameter(0)\n x = s32[96,384] parameter(1)\n w = s32[384,384] parameter(2)";
  const std::string state = "(s32[], s32[96,384], s32[384,384])";
  const Frozen frozen(testing::Program(
      "x = s32[96,384] parameter(0)\n w = s32[384,384] parameter(1)\n zero = s32[] constant(0)\n loop = " + state +
          " while(zero, x, w), condition=condition, body=body\n ROOT y = s32[96,384] get-tuple-element(loop), index=1",
      "condition {\n" + parameters +
          "\n n = s32[] constant(2)\n ROOT go = pred[] compare(i, n), direction=LT\n}\nbody {\n" + parameters +
          "\n one = s32[] constant(1)\n j = s32[] add(i, one)\n" +
          "y = s32[96,384] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}\n ROOT next = " + state +
          " tuple(j, y, w)\n}"));
  EXPECT_TRUE(frozen.Has(Op::kWhile));
  EXPECT_FALSE(frozen.packs_when_run);
  EXPECT_EQ(frozen.constant_bytes / 1024, 384 * 384 * 4 / 1024);  // the counter starts from a constant too
}

}  // namespace
}  // namespace ingot::aot

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "driver/donation.h"
#include "driver/prepare.h"
#include "passes/pipeline.h"
#include "plan/fusion.h"
#include "plan/groups.h"
#include "plan/lifetimes.h"
#include "plan/signature.h"
#include "support/compare.h"
#include "support/programs.h"

namespace ingot::plan {
namespace {

using testing::CountedLoop;
using testing::Program;
using testing::RunLoop;

// Also checks that the compiled program is right.
ProgramPlan Planned(const std::string& body, const std::string& regions = "") {
  const ir::GraphPtr graph = Program(body, regions);
  EXPECT_EQ(testing::CompareOnRandomInputs(graph), "");
  const target::Target target{.vector_bytes = 32};
  return PlanProgram(passes::Optimize(graph, target), target);
}

int64 BytesCopiedInLoop(const ProgramPlan& plan) {
  int64 bytes = 0;
  for (const Step& step : std::ranges::find(plan.steps, Step::Kind::kWhile, &Step::kind)->blocks[1]) {
    if (step.kind == Step::Kind::kCopy && plan.buffers[step.buffers[0]].space != Space::kLocal)
      bytes += plan.buffers[step.buffers[0]].bytes;
  }
  return bytes;
}

// Whether a scatter of `op` of 500 elements computes that itself.
bool ScatterComputes(ir::Op op) {
  const ir::GraphPtr graph = Program(fmt::format(R"(
    x = f32[10] parameter(0)
    i = s32[500,1] parameter(1)
    u = f32[500] parameter(2)
    v = f32[500] {}(u)
    y = f32[10] scatter(x, i, v), update_window_dims={{}}, inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=max)",
                                                 ir::InfoOf(op).name));
  EXPECT_EQ(testing::CompareOnRandomInputs(graph), "");
  GraphPlan plan(graph);
  return std::ranges::count(CutIntoStages(plan, {.vector_bytes = 32}).back().ops, op) > 0;
}

TEST(Cut, AScatterOfElementsLeavesExpensiveWorkToVectors) {
  EXPECT_TRUE(ScatterComputes(ir::Op::kNeg));
  EXPECT_FALSE(ScatterComputes(ir::Op::kSqrt));
}

TEST(Buffers, AStencilCopiesNothingInItsLoop) {
  const ProgramPlan plan = Planned(RunLoop("f32[90,70]"), CountedLoop("f32[90,70]", 21, testing::kStencilStep));
  EXPECT_EQ(BytesCopiedInLoop(plan), 0);
  EXPECT_LE(plan.arena_bytes, RoundUp(90 * 70 * 4, 64));
}

TEST(Buffers, AStackThatALoopFillsIsNotInitialized) {
  const auto steps_before_loop = [](int steps, const char* position) {
    const ProgramPlan plan = Planned(RunLoop("f32[20,50]"), CountedLoop("f32[20,50]", steps,
                                                                        fmt::format(R"(
      zero = s32[] constant(0)
      end = s32[] constant(19)
      backward = s32[] subtract(end, i)
      double = s32[] add(i, i)
      number = f32[] convert(i)
      row = f32[1,50] broadcast(number), dimensions={{}}
      next = f32[20,50] dynamic-update-slice(state, row, {}, zero))",
                                                                                    position)));
    return std::ranges::find(plan.steps, Step::Kind::kWhile, &Step::kind) - plan.steps.begin();
  };
  // The counter is always copied.
  EXPECT_EQ(steps_before_loop(20, "i"), 1);
  EXPECT_EQ(steps_before_loop(20, "backward"), 1);
  EXPECT_EQ(steps_before_loop(19, "i"), 2);
  EXPECT_EQ(steps_before_loop(20, "double"), 2);
  EXPECT_EQ(steps_before_loop(20, "end"), 2);
}

TEST(Buffers, SmallMatricesStayInRegistersAroundALoop) {
  const ProgramPlan plan = Planned(RunLoop("s32[6,6]"), CountedLoop("s32[6,6]", 20, R"(
    square = s32[6,6] dot(state, state), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    mixed = s32[6,6] dot(square, state), lhs_contracting_dims={0}, rhs_contracting_dims={1}
    next = s32[6,6] add(mixed, state))"));
  int in_vectors = 0;
  for (const Step& step : std::ranges::find(plan.steps, Step::Kind::kWhile, &Step::kind)->blocks[1]) {
    EXPECT_TRUE(step.kind == Step::Kind::kCopy || step.inlined);
    for (int buffer : step.buffers) in_vectors += plan.buffers[buffer].in_vectors != nullptr ? 1 : 0;
  }
  EXPECT_GE(in_vectors, 2);
}

TEST(Buffers, KernelsAreOrderedForTheLowestPeak) {
  // As written, all six sorted arrays would be alive at once.
  std::string body = "zero = s32[] constant(0)\n total0 = s32[] parameter(0)\n";
  for (int i = 1; i <= 6; ++i)
    body += fmt::format(
        "x{0} = s32[70000] parameter({0})\n s{0} = s32[70000] sort(x{0}), dimensions={{0}}, to_apply=less\n", i);
  for (int i = 1; i <= 6; ++i)
    body += fmt::format("total{0} = s32[] reduce(s{0}, total{1}), dimensions={{0}}, to_apply=sum\n", i, i - 1);
  const std::string parameters = "{\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT r = ";
  const ProgramPlan plan = Planned(
      body, "less " + parameters + "pred[] compare(a, b), direction=LT\n}\nsum " + parameters + "s32[] add(a, b)\n}");
  EXPECT_LT(plan.arena_bytes, 2 * 70000 * 4);
}

TEST(Fusion, APaddedImageIsNeverWhole) {
  const ProgramPlan plan = Planned(R"(
    x = f32[1,300,200,16] parameter(0)
    w = f32[3,3,1,16] parameter(1)
    y = f32[1,300,200,16] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=16)");
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fusion, SeveralResultsShareOneLoop) {
  const ProgramPlan plan = Planned(R"(
    x = f32[50,70] parameter(0)
    zero = f32[] constant(0)
    e = f32[50,70] exponential(x)
    n = f32[50,70] negate(e)
    s = f32[50] reduce(e, zero), dimensions={1}, to_apply=add
    ROOT t = (f32[50,70], f32[50]) tuple(n, s))");
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.steps[0].kernel->stages.size(), 1);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fusion, NormalizingRowsIsOnePipeline) {
  const ProgramPlan plan = Planned("x = f32[211,300] parameter(0)\n" + testing::Normalized(211, 300));
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.steps[0].kernel->stages.size(), 3);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fusion, APipelineDoesNotTakeSingleColumns) {
  const ProgramPlan plan =
      Planned("t = f32[20000,40] parameter(0)\n x = f32[40,20000] transpose(t), dimensions={1,0}\n" +
              testing::Normalized(40, 20000));
  for (const Step& step : plan.steps) {
    for (const Stage& stage : step.kernel->stages) {
      const auto reads_argument = [](const Access& read) { return read.element.node->op == ir::Op::kParameter; };
      EXPECT_TRUE(stage.tiled_axes.empty() || std::ranges::none_of(stage.reads, reads_argument));
    }
  }
}

TEST(Fusion, AttentionDoesNotStoreItsScores) {
  const ProgramPlan plan =
      Planned(R"(
    q = f32[250,16] parameter(0)
    k = f32[200,16] parameter(1)
    v = f32[200,24] parameter(2)
    x = f32[250,200] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    )" + testing::Normalized(250, 200) +
              "ROOT y = f32[250,24] dot(normalized, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fusion, EqualLayersHaveEqualSignatures) {
  const ProgramPlan plan = Planned(R"(
    w = f32[16,16] parameter(0)
    x = f32[16,16] parameter(1)
    a = f32[16,16] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    b = f32[16,16] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT c = f32[16,16] dot(b, w), lhs_contracting_dims={0}, rhs_contracting_dims={0})");
  ASSERT_EQ(plan.steps.size(), 3);
  const auto signature = [&](int step) { return Signature(*plan.steps[step].graph, *plan.steps[step].kernel); };
  EXPECT_TRUE(signature(0) == signature(1));
  EXPECT_FALSE(signature(1) == signature(2));
}

TEST(Fusion, SkipsWhatOnlyCroppedPaddingNeeds) {
  const ProgramPlan plan = Planned(R"(
    x = f32[30] parameter(0)
    u = f32[9] parameter(1)
    i = s32[] parameter(2)
    fill = f32[] parameter(3)
    updated = f32[30] dynamic-update-slice(x, u, i)
    ROOT y = f32[20] pad(updated, fill), padding=20_-30)");
  EXPECT_EQ(plan.steps.size(), 1);
}

TEST(Buffers, ALoopUpdatesItsStateInPlace) {
  const ProgramPlan plan = Planned(RunLoop("f32[500]"), CountedLoop("f32[500]", 30, R"(
    old = f32[5] dynamic-slice(state, i), dynamic_slice_sizes={5}
    new = f32[5] reverse(old), dimensions={0}
    next = f32[500] dynamic-update-slice(state, new, i))"));
  EXPECT_EQ(BytesCopiedInLoop(plan), 0);
  EXPECT_LE(plan.arena_bytes, 128);
}

TEST(Buffers, AStateThatReadsItsNeighboursIsCopied) {
  const ProgramPlan plan =
      Planned(RunLoop("f32[500]"), CountedLoop("f32[500]", 31, "next = f32[500] reverse(state), dimensions={0}"));
  EXPECT_EQ(BytesCopiedInLoop(plan), 2000);
}

TEST(Buffers, ADonatedArgumentIsUpdatedAfterItsReaders) {
  const ir::GraphPtr graph = Program(R"(
    cache = f32[500] parameter(0)
    row = f32[50] parameter(1)
    i = s32[] parameter(2)
    updated = f32[500] dynamic-update-slice(cache, row, i)
    old = f32[100] dynamic-slice(cache, i), dynamic_slice_sizes={100}
    ROOT t = (f32[100], f32[500]) tuple(old, updated))");
  const target::Target target{.vector_bytes = 32};
  const ProgramPlan plan = PlanProgram(passes::Optimize(driver::WithDonors(graph, {-1, 0}), target), target);
  EXPECT_EQ(std::ranges::count(plan.steps, Step::Kind::kCopy, &Step::kind), 0);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Buffers, PackedBlocksNeverOverlapWhileInUse) {
  std::mt19937 random(2);
  std::vector<Block> blocks;
  int64 total = 0;
  for (int i = 0; i < 300; ++i) {
    const auto first = static_cast<int64>(random() % 200);
    blocks.push_back({first, first + static_cast<int64>(random() % 10), 1 + static_cast<int64>(random() % 5000)});
    total += blocks.back().bytes;
  }
  const int64 size = PackBlocks(blocks);
  EXPECT_LT(size, total / 5);
  for (const Block& a : blocks) {
    EXPECT_EQ(a.offset % 64, 0);
    EXPECT_LE(a.offset + a.bytes, size);
    for (const Block& b : blocks) {
      if (&a == &b || a.last < b.first || b.last < a.first) continue;
      ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
    }
  }
}

TEST(Groups, RefuseACycleAndKeepAnOrder) {
  // 0 -> 1 -> 3, 0 -> 3, and 2 -> 4 <- 0.
  Groups groups({{}, {0}, {}, {0, 1}, {0, 2}});
  for (int i = 0; i < 5; ++i) groups.AddNext();
  EXPECT_FALSE(groups.Merge(3, 0));
  EXPECT_TRUE(groups.Merge(4, 0));
  EXPECT_EQ(groups.InOrder(), (std::vector{2, 4, 1, 3}));
}

}  // namespace
}  // namespace ingot::plan

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "formats/program.h"
#include "passes/pipeline.h"
#include "passes/structure.h"
#include "support/compare.h"
#include "support/programs.h"

namespace ingot::passes {
namespace {

using ir::Op;
using testing::CountedLoop;
using testing::Program;
using testing::RunLoop;

// Also checks that the optimized program still computes the same.
ir::GraphPtr Optimized(const std::string& body, const std::string& regions = "") {
  const ir::GraphPtr graph = Program(body, regions);
  EXPECT_EQ(testing::CompareOnRandomInputs(graph), "");
  return Optimize(graph, {.vector_bytes = 32});
}

int64 Count(const ir::Graph& graph, Op op) { return std::ranges::count(graph.nodes(), op, &ir::Node::op); }

const ir::Graph& BodyOf(const ir::Graph& graph) {
  return *(*std::ranges::find(graph.nodes(), Op::kWhile, &ir::Node::op))->regions[1];
}

TEST(Windows, PaddingThatCutsOneEndStillAddsToTheOther) {
  for (const char* type : {"u8", "f32"}) {
    EXPECT_EQ(testing::CompareOnRandomInputs(Program(fmt::format(R"(
      x = {0}[37,45,3] parameter(0)
      w = {0}[3,3,20] parameter(1)
      y = {0}[37,22,20] convolution(x, w), window={{size=3 stride=2 pad=1_-1}}, dim_labels=b0f_0io->b0f)",
                                                                 type))),
              "");
  }
}

TEST(Inline, OpsWithoutASourceTakeTheirCallers) {
  const ir::GraphPtr graph = InlineCalls(formats::ReadProgram(R"(
    func.func private @f(%x: tensor<f32>) -> tensor<f32> {
      %0 = stablehlo.sine %x : tensor<f32> loc("own.py":3:1)
      %1 = stablehlo.cosine %0 : tensor<f32> loc("cos")
      return %1 : tensor<f32>
    }
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %0 = call @f(%x) : (tensor<f32>) -> tensor<f32> loc("caller.py":7:2)
      %1 = call @f(%0) : (tensor<f32>) -> tensor<f32>
      return %1 : tensor<f32>
    })",
                                                              "p.mlir"));
  std::vector<std::string> places;
  for (ir::Value node = graph->root(); node->op != Op::kParameter; node = node->operands[0])
    places.push_back(node->location.ToString());
  EXPECT_EQ(places, (std::vector<std::string>{"p.mlir:4:7", "own.py:3:1", "caller.py:7:2", "own.py:3:1"}));
}

// JAX's combiner, or with `tie` GT one that prefers the last of equal values.
std::string ArgMax(const std::string& tie) {
  return R"(pick {
    a = f32[] parameter(0)
    i = s32[] parameter(1)
    b = f32[] parameter(2)
    j = s32[] parameter(3)
    greater = pred[] compare(a, b), direction=GT
    nan = pred[] compare(a, a), direction=NE
    wins = pred[] or(greater, nan)
    equal = pred[] compare(a, b), direction=EQ
    before = pred[] compare(i, j), direction=)" +
         tie + R"(
    ties = pred[] and(equal, before)
    keeps = pred[] or(wins, ties)
    value = f32[] select(wins, a, b)
    position = s32[] select(keeps, i, j)
    ROOT r = (f32[], s32[]) tuple(value, position)
  })";
}

TEST(Lower, ArgMaxOfLongRowsIsTwoPlainReductions) {
  const std::string body = R"(
    x = f32[40,300] parameter(0)
    i = s32[40,300] iota(), iota_dimension=1
    low = f32[] constant(-inf)
    zero = s32[] constant(0)
    both = (f32[40], s32[40]) reduce(x, i, low, zero), dimensions={1}, to_apply=pick
    ROOT position = s32[40] get-tuple-element(both), index=1)";
  EXPECT_EQ(Count(*Optimized(body, ArgMax("LT")), Op::kReduce), 2);
  EXPECT_EQ(Count(*Optimized(body, ArgMax("GT")), Op::kReduce), 1);
  EXPECT_EQ(testing::CompareOnRandomInputs(Program(body, ArgMax("LT")), {}, testing::Flavor::kWild), "");
}

TEST(Lower, SeveralKeysAreSortedInTurn) {
  const ir::GraphPtr graph = Optimized(
      "x = s32[500] parameter(0)\n y = s32[500] parameter(1)\n"
      "s = (s32[500], s32[500]) sort(x, y), dimensions={0}, to_apply=both",
      R"(both {
           a = s32[] parameter(0)
           b = s32[] parameter(1)
           c = s32[] parameter(2)
           d = s32[] parameter(3)
           less = pred[] compare(a, b), direction=LT
           equal = pred[] compare(a, b), direction=EQ
           then = pred[] compare(c, d), direction=GT
           tie = pred[] and(equal, then)
           ROOT r = pred[] or(less, tie)
         })");
  EXPECT_EQ(Count(*graph, Op::kSort), 2);
}

TEST(Lower, FewColumnsAreTransposedRatherThanManyRows) {
  const auto dots = [](int columns) {
    return Count(*Optimized(fmt::format(R"(
      a = f32[301,203] parameter(0)
      b = f32[203,{0}] parameter(1)
      c = f32[301,{0}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}})",
                                        columns)),
                 Op::kDot);
  };
  EXPECT_EQ(dots(2), 0);
  EXPECT_EQ(dots(16), 1);
}

// Scatters 300 rows to first, first + step, ...
int64 ScattersLeft(const std::string& type, int first, int step) {
  return Count(*Optimized(fmt::format(R"(
    x = f32[601,5] parameter(0)
    u = f32[300,5] parameter(1)
    i = {0}[300,1] iota(), iota_dimension=0
    first = {0}[] constant({1})
    step = {0}[] constant({2})
    firsts = {0}[300,1] broadcast(first), dimensions={{}}
    steps = {0}[300,1] broadcast(step), dimensions={{}}
    scaled = {0}[300,1] multiply(i, steps)
    rows = {0}[300,1] add(scaled, firsts)
    y = f32[601,5] scatter(x, rows, u), update_window_dims={{1}}, inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add)",
                                      type, first, step)),
               Op::kScatter);
}

TEST(Lower, AStridedSliceNeedsNoScatter) {
  EXPECT_EQ(ScattersLeft("s32", 2, 2), 0);
  EXPECT_EQ(ScattersLeft("s32", 3, 2), 1) << "the last row is outside";
  EXPECT_EQ(ScattersLeft("s32", -1, 2), 1) << "the first row is outside";
  EXPECT_EQ(ScattersLeft("s32", 7, 0), 1) << "all rows are one";
  EXPECT_EQ(ScattersLeft("u8", 0, 2), 1) << "the indices wrap around";
}

// The dimensions inside a loop that takes each row's greatest element from the row.
Dims StateInLoop(int batch, int row, int steps) {
  const std::string shape = fmt::format("f32[{},{}]", batch, row);
  const ir::GraphPtr graph = Optimized(RunLoop(shape), CountedLoop(shape, steps,
                                                                   fmt::format(R"(
    low = f32[] constant(-inf)
    top = f32[{0}] reduce(state, low), dimensions={{1}}, to_apply=max
    tops = {1} broadcast(top), dimensions={{0}}
    next = {1} subtract(tops, state))",
                                                                               batch, shape)));
  return BodyOf(*graph).parameters()[1]->dims();
}

TEST(Blocking, ABatchOfShortRowsGoesLastInALoop) {
  EXPECT_EQ(StateInLoop(256, 6, 20), (Dims{2, 6, 128}));
  EXPECT_EQ(StateInLoop(101, 6, 20), (Dims{1, 6, 101}));
  EXPECT_EQ(StateInLoop(256, 64, 20), (Dims{256, 64})) << "the rows are long";
  EXPECT_EQ(StateInLoop(9, 6, 20), (Dims{9, 6})) << "the batch is small";
  EXPECT_EQ(StateInLoop(256, 6, 2), (Dims{256, 6})) << "two steps do not repay the transposes";
}

TEST(Lower, OneElementForEachRowNeedsNoScatter) {
  const ir::GraphPtr graph = Optimized(R"(
    zero = f32[] constant(0)
    zeros = f32[6,5,7] broadcast(zero), dimensions={}
    i = s32[7,6,1] parameter(0)
    u = f32[7,6] parameter(1)
    y = f32[6,5,7] scatter(zeros, i, u), update_window_dims={}, inserted_window_dims={1}, input_batching_dims={0,2}, scatter_indices_batching_dims={1,0}, scatter_dims_to_operand_dims={1}, index_vector_dim=2, to_apply=add)");
  EXPECT_EQ(Count(*graph, Op::kScatter), 0);
}

TEST(Simplify, RemovesOnlyExactIdentities) {
  const auto adds_after = [](const std::string& constant) {
    return Count(*Optimized("x = f32[] parameter(0)\n c = f32[] constant(" + constant + ")\n ROOT y = f32[] add(x, c)"),
                 Op::kAdd);
  };
  EXPECT_EQ(adds_after("-0"), 0);
  EXPECT_EQ(adds_after("0"), 1);  // -0 + 0 is +0
}

TEST(Simplify, MultipliesOnlyByExactReciprocals) {
  const auto divisions_after = [](const std::string& constant) {
    return Count(
        *Optimized("x = f32[] parameter(0)\n c = f32[] constant(" + constant + ")\n ROOT y = f32[] divide(x, c)"),
        Op::kDiv);
  };
  EXPECT_EQ(divisions_after("8"), 0);
  EXPECT_EQ(divisions_after("3"), 1);
  EXPECT_EQ(divisions_after("1.4e-45"), 1);  // its reciprocal overflows
}

TEST(Simplify, SharesEqualReductionsAndDropsDeadOnes) {
  const ir::GraphPtr graph =
      Optimized(R"(
    x = f32[40] parameter(0)
    zero = f32[] constant(0)
    a = f32[] reduce(x, zero), dimensions={0}, to_apply=add
    b = f32[] reduce(x, zero), dimensions={0}, to_apply=sum
    dead = f32[] reduce(x, zero), dimensions={0}, to_apply=max
    ROOT y = f32[] multiply(a, b))",
                "sum {\n p = f32[] parameter(0)\n q = f32[] parameter(1)\n ROOT s = f32[] add(p, q)\n}");
  EXPECT_EQ(Count(*graph, Op::kReduce), 1);
}

TEST(Simplify, FoldsSmallExactWorkOnly) {
  const auto after = [](const std::string& size, const std::string& op) {
    return Optimized("i = f32[" + size + "] iota(), iota_dimension=0\n ROOT y = f32[" + size + "] " + op + "(i)")
        ->root()
        ->op;
  };
  EXPECT_EQ(after("8", "negate"), Op::kConstant);
  EXPECT_EQ(after("8", "tanh"), Op::kTanh);
  EXPECT_EQ(after("100000", "negate"), Op::kNeg);
}

TEST(Lower, FoldsATransposeIntoItsDot) {
  const ir::GraphPtr graph = Optimized(R"(
    a = f32[32,24] parameter(0)
    b = f32[32,40] parameter(1)
    d = f32[24,40] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    ROOT t = f32[40,24] transpose(d), dimensions={1,0})");
  EXPECT_EQ(graph->root()->op, Op::kDot);
}

TEST(Lower, RecognizesCumulativeSums) {
  const ir::GraphPtr graph = Optimized(R"(
    x = f32[3,50] parameter(0)
    zero = f32[] constant(0)
    ROOT y = f32[3,50] reduce-window(x, zero), window={size=1x50 pad=0_0x49_0}, to_apply=add)");
  EXPECT_EQ(graph->root()->op, Op::kScan);
}

TEST(Lower, AScanFromTheRightKeepsTheOrderOfOperands) {
  const ir::GraphPtr graph = Optimized(R"(
    x = f32[3,50] parameter(0)
    zero = f32[] constant(0)
    ROOT y = f32[3,50] reduce-window(x, zero), window={size=1x50 pad=0_0x0_49}, to_apply=last_not_zero)",
                                       R"(last_not_zero {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    zero = f32[] constant(0)
    skips = pred[] compare(b, zero), direction=EQ
    ROOT r = f32[] select(skips, a, b)
  })");
  EXPECT_EQ(Count(*graph, Op::kScan), 1);
}

TEST(Lower, SplitsADilatedInputIntoPhases) {
  const ir::GraphPtr graph = Optimized(R"(
    x = f32[2,5,6,8] parameter(0)
    w = f32[3,3,8,16] parameter(1)
    ROOT y = f32[2,10,11,16] convolution(x, w), window={size=3x3 pad=2_1x1_1 lhs_dilate=2x2}, dim_labels=b01f_01io->b01f)");
  EXPECT_EQ(Count(*graph, Op::kDot), 4);
}

TEST(Loops, UnrollsOnlyShortOnes) {
  const auto loops_after = [](int steps) {
    return Count(*Optimized(RunLoop("f32[9]"), CountedLoop("f32[9]", steps, "next = f32[9] negate(state)")),
                 Op::kWhile);
  };
  EXPECT_EQ(loops_after(5), 0);
  EXPECT_EQ(loops_after(51), 1);
}

TEST(Loops, HoistsInvariantWork) {
  const ir::GraphPtr graph = Optimized(RunLoop("f32[9]"), CountedLoop("f32[9]", 20, R"(
    table = f32[9] constant({1, 4, 16, 64, 256, 1, 4, 16, 64})
    roots = f32[9] rsqrt(table)
    next = f32[9] maximum(state, roots))"));
  EXPECT_EQ(Count(*graph, Op::kRsqrt), 1);
  EXPECT_EQ(Count(BodyOf(*graph), Op::kRsqrt), 0);
}

TEST(Updates, TakeTheSelectThatGuardsThem) {
  const ir::GraphPtr graph = Optimized(R"(
    x = f32[100] parameter(0)
    u = f32[2] parameter(1)
    i = s32[] parameter(2)
    p = pred[] parameter(3)
    updated = f32[100] dynamic-update-slice(x, u, i)
    ps = pred[100] broadcast(p), dimensions={}
    ROOT y = f32[100] select(ps, x, updated))");
  EXPECT_EQ(graph->root()->op, Op::kDynamicUpdateSlice);
}

}  // namespace
}  // namespace ingot::passes

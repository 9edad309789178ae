// What the random programs cannot see: refusals, and the form of a gradient.
#include "interpreter/interpreter.h"
#include "ir/loop_states.h"
#include "ir/rewrite.h"
#include "support/errors.h"
#include "support/programs.h"
#include "transforms/min_cut.h"
#include "transforms/transforms.h"

namespace ingot::transforms {
namespace {

using ir::Op;

ir::GraphPtr GradientOf(const std::string& body, const std::string& regions = "") {
  const ir::GraphPtr graph = testing::Program(body, regions);
  return VjpGraph(graph, Mask(graph->parameters().size(), true), {true});
}

ir::Values NodesOf(const ir::Graph& graph, Op op) {
  ir::Values nodes = graph.nodes();
  std::erase_if(nodes, [&](ir::Value node) { return node->op != op; });
  return nodes;
}

TEST(Derivatives, WhatHasNoRuleIsRefusedByName) {
  EXPECT_REFUSED(GradientOf("x = f32[2] parameter(0)\n ROOT y = f32[2] zeta(x, x)"),
                 "zeta(f32[2], f32[2]): cannot be differentiated: only its second operand may vary");
  EXPECT_REFUSED(GradientOf("x = f32[2,2] parameter(0)\n s = (f32[2,2], f32[2,2]) schur(x)\n"
                            "ROOT t = f32[2,2] get-tuple-element(s), index=0"),
                 "schur(f32[2,2]): cannot be differentiated");
}

TEST(Derivatives, WhatNoResultNeedsIsNotRefused) {
  const ir::GraphPtr gradient =
      GradientOf("x = f32[] parameter(0)\n z = f32[] zeta(x, x)\n f = f32[] ceil(z)\n ROOT y = f32[] multiply(f, x)");
  EXPECT_EQ(interpreter::Evaluate(*gradient, {Literal::R0(2.0F), Literal::R0(3.0F)}).element(1).ToString(), "f32[] 3");
}

TEST(Derivatives, TheMaximumOfASoftmaxGetsNone) {
  const std::string softmax = R"(
    x = f32[4,6] parameter(0)
    low = f32[] constant(-inf)
    zero = f32[] constant(0)
    top = f32[4] reduce(x, low), dimensions={1}, to_apply=max
    tops = f32[4,6] broadcast(top), dimensions={0}
    shifted = f32[4,6] subtract(x, tops)
    e = f32[4,6] exponential(shifted)
    sum = f32[4] reduce(e, zero), dimensions={1}, to_apply=add
    sums = f32[4,6] broadcast(sum), dimensions={0}
  )";
  EXPECT_TRUE(NodesOf(*GradientOf(softmax + "ROOT y = f32[4,6] divide(e, sums)"), Op::kCompare).empty());
  EXPECT_FALSE(NodesOf(*GradientOf(softmax + "ROOT y = f32[4,6] multiply(e, sums)"), Op::kCompare).empty());
}

TEST(Derivatives, ALoopStacksOneArrayForEachExpensiveStep) {
  const std::string step = "twice = f32[8] add(state, state)\n t = f32[8] tanh(twice)\n next = f32[8] negate(t)";
  const ir::GraphPtr gradient = GradientOf(testing::RunLoop("f32[8]"), testing::CountedLoop("f32[8]", 50, step));
  const ir::Values loops = NodesOf(*gradient, Op::kWhile);
  ASSERT_EQ(loops.size(), 2);
  EXPECT_EQ(ToString(loops[0]->shape), "(s32[], f32[8], f32[50,8])");
  EXPECT_TRUE(ir::FilledStates(*loops[0])[2]);
}

TEST(Derivatives, SlicesThatTileAnArrayAreConcatenated) {
  const ir::GraphPtr gradient = GradientOf(
      "x = f32[6] parameter(0)\n a = f32[3] slice(x), slice={[0:3]}\n b = f32[3] slice(x), slice={[3:6]}\n ROOT y = "
      "f32[3] multiply(a, b)");
  EXPECT_EQ(gradient->results()[1]->op, Op::kConcatenate);
}

TEST(FlowNetwork, TakesTheLeastCutNearestTheSink) {
  // Both 0 -> 1 -> 3 and 0 -> 2 -> 3 lead on through 4 to 5.
  FlowNetwork network(6);
  network.AddEdge(0, 1, 2);
  network.AddEdge(0, 2, FlowNetwork::kUnlimited);
  network.AddEdge(1, 3, 2);
  network.AddEdge(2, 3, 1);
  network.AddEdge(3, 4, 4);
  network.AddEdge(4, 5, FlowNetwork::kUnlimited);
  EXPECT_EQ(network.SinkSide(0, 5), (std::vector{false, false, false, true, true, true}));
}

}  // namespace
}  // namespace ingot::transforms

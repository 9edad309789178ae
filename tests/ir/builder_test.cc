#include "ir/builder.h"

#include "ir/rewrite.h"
#include "support/errors.h"

namespace ingot::ir {
namespace {

class GraphBuilder : public ::testing::Test {
 protected:
  Value Of(PrimitiveType type, const Dims& dims = {}) { return b_.Parameter(ArrayShape(type, dims)); }

  Builder b_{"test"};
};

TEST_F(GraphBuilder, AnErrorHasThePlaceTheOpAndTheShapesAndAddsNothing) {
  const Values operands = {Of(F32, {2}), Of(F32, {3})};
  b_.set_location({std::make_shared<std::string>("model.py"), 12, 5});
  EXPECT_REFUSED(b_.Emit(Op::kAdd, operands),
                 "model.py:12:5: add(f32[2], f32[3]): the operands must have the same dim");
  EXPECT_EQ(b_.nodes().size(), 2);
}

TEST_F(GraphBuilder, SaysWhatEachOpExpected) {
  Value m = Of(F32, {4, 6});
  Value zero = Of(F32);
  Value index = Of(S32);
  const GraphPtr add = BinaryRegion(Op::kAdd, F32);
  EXPECT_REFUSED(b_.Unary(Op::kExp, index), "must be floating-point or complex, found s32");
  EXPECT_REFUSED(b_.Reshape(m, {5, 5}), "has 25 elements, expected 24");
  EXPECT_REFUSED(b_.Transpose(m, {1, 1}), "1 is repeated");
  EXPECT_REFUSED(b_.Broadcast(m, {4, 5}, {0, 1}), "dimension 1 has size 6");
  EXPECT_REFUSED(b_.SliceInDim(m, 0, 2, 5), "limit <= 4");
  EXPECT_REFUSED(b_.Bitcast(m, F64), "needs a last dimension of 2");
  EXPECT_REFUSED(b_.Emit(Op::kDynamicSlice, {m, index}, Dims{1, 1}), "expected 3 operands");
  EXPECT_REFUSED(b_.Emit(Op::kDot, {m, m}, DotSpec{{}, {}, {1}, {0}}),
                 "contracting dimensions have the sizes [6] and [4]");
  EXPECT_REFUSED(b_.Emit(Op::kGather, {m, index}, IndexingSpec{{0}, {0}, {}, {}, {0}, 0, {2, 6}}),
                 "dimension 0 is 2, expected 0 to 1");
  EXPECT_REFUSED(b_.Emit(Op::kReduce, {index, index}, Dims{}, {add}), "takes (f32[], f32[]), expected (s32[], s32[])");
  EXPECT_REFUSED(b_.Emit(Op::kWhile, {zero, zero}, {}, {add, add}), "returns f32[], expected pred[]");
  EXPECT_REFUSED(b_.Emit(Op::kCholesky, {m}, MatrixSpec{}), "square");
  EXPECT_REFUSED(b_.Emit(Op::kTopK, {m}, int64{7}), "k is 7, expected 0 to 6");
}

TEST_F(GraphBuilder, SizesNeverOverflow) {
  Value x = Of(F32, {4});
  Value zero = Of(F32);
  EXPECT_REFUSED(b_.Emit(Op::kPad, {x, zero}, PadSpec{{INT64_MAX}, {-INT64_MAX}, {0}}), "overflows");
  EXPECT_REFUSED(b_.Emit(Op::kPad, {x, zero}, PadSpec{{0}, {0}, {INT64_MAX}}), "overflows");
  EXPECT_REFUSED(b_.Emit(Op::kWindows, {x}, Window{{.size = 3, .dilation = INT64_MAX}}), "overflows");
  EXPECT_REFUSED(b_.Reshape(x, {(int64{1} << 62) + 1, 4}), "overflows");
}

TEST_F(GraphBuilder, FinishKeepsOnlyTheRootEffectsAndParameters) {
  Value x = Of(F32);
  Of(S32);
  b_.Unary(Op::kExp, x);
  b_.Emit(Op::kHostCall, {b_.Unary(Op::kAbs, x)}, HostCallSpec{});
  const GraphPtr graph = b_.Finish(b_.Unary(Op::kNeg, x));
  Verify(*graph);
  EXPECT_EQ(graph->nodes().size(), 5);
  EXPECT_TRUE(graph->has_effects() && b_.nodes().empty());
  EXPECT_FALSE(AnyNode(*graph, [](const Node& node) { return node.op == Op::kExp; }));
}

TEST_F(GraphBuilder, RefusesCallsThatExplodeOrNestTooDeeply) {
  const auto nest = [](int depth, int calls) {
    GraphPtr graph = BinaryRegion(Op::kAdd, F32);
    for (int level = 0; level < depth; ++level) {
      Builder b("level");
      Values x = {b.Parameter(ArrayShape(F32)), b.Parameter(ArrayShape(F32))};
      for (int call = 0; call < calls; ++call) x[0] = b.Emit(Op::kCall, x, {}, {graph});
      graph = b.Finish(x[0]);
    }
    return graph;
  };
  EXPECT_EQ(nest(255, 1)->depth(), 256);
  EXPECT_REFUSED(nest(256, 1), "limit of 256");
  EXPECT_REFUSED(nest(64, 2), "limit of 2000000");
}

TEST_F(GraphBuilder, RewritesALongChainAndASharedRegionOnce) {
  const GraphPtr add = BinaryRegion(Op::kAdd, F32);
  Value x = Of(F32);
  for (int i = 0; i < 100'000; ++i) x = b_.Emit(Op::kCall, {x, x}, {}, {add});
  int rewritten = 0;
  const GraphPtr graph =
      Rewrite(b_.Finish(x), [&](Builder& b, const Node& node, const Values& operands, const auto&) -> Value {
        if (node.op != Op::kAdd) return nullptr;
        ++rewritten;
        return b.Emit(Op::kMul, operands);
      });
  EXPECT_EQ(rewritten, 1);
  EXPECT_EQ(BinaryOpOf(*graph->root()->regions[0]), Op::kMul);
}

}  // namespace
}  // namespace ingot::ir

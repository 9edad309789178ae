#include "driver/compiled_graph.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "backends/builtin.h"
#include "driver/prepare.h"
#include "driver/registry.h"
#include "ir/builder.h"
#include "runtime/allocation.h"
#include "support/errors.h"

namespace ingot::driver {
namespace {

using ir::Op;

CompiledGraph Compiled(const ir::GraphPtr& graph, const std::string& dump_folder = "") {
  backends::RegisterBuiltins();
  return {graph, {.backend = "interpreter", .dump_folder = dump_folder}};
}

ir::Value Draw(ir::Builder& b, PrimitiveType type, const Dims& dims, double low, double high) {
  return b.Emit(Op::kRng, {b.Full(type, {}, low), b.Full(type, {}, high)},
                ir::RngSpec{ir::Distribution::kUniform, ArrayShape(type, dims)});
}

TEST(Execute, ALayoutBecomesThePhysicalShape) {
  ir::Builder b("layout");
  const ir::GraphPtr graph = b.Finish(b.Parameter(ShapeUtil::MakeShapeWithLayout(S32, {2, 3}, {{0, 1}, {4, 5}}), "m"));
  EXPECT_EQ(ToString(Prepare(graph)->parameters()[0]->shape), "s32[5,4]");
  const Literal m = Literal::R2<int32>({{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(Compiled(graph).Run({m}).ToString(), m.ToString());
  EXPECT_REFUSED(Compiled(graph).Run({Literal::R0(1)}), "argument 0 (m) of 'layout' is s32[], expected s32[2,3]");
}

TEST(Execute, TheRandomStatePassesThroughConditionsBodiesBranchesAndMaps) {
  ir::Builder b("draws");
  b.Parameter(ArrayShape(S32));
  const ir::GraphPtr draw = b.Finish(Draw(b, S32, {}, 0, 1e9));
  ir::Value counter = b.Parameter(ArrayShape(S32));
  Draw(b, S32, {10}, 0, 2);
  const ir::GraphPtr condition = b.Finish(b.Compare(ir::Direction::kLt, counter, b.Full(S32, {}, 3)));
  counter = b.Parameter(ArrayShape(S32));
  b.Emit(Op::kConditional, {counter, counter}, {}, {draw, draw});
  const ir::GraphPtr body = b.Finish(b.Binary(Op::kAdd, counter, b.Full(S32, {}, 1)));
  b.Emit(Op::kWhile, {b.Full(S32, {}, 0)}, {}, {condition, body});
  const CompiledGraph compiled = Compiled(b.Finish(b.Emit(Op::kMap, {b.Full(S32, {100}, 0)}, int64{1}, {draw})));

  RngState state = {7, 0};
  const Literal first = compiled.Run({}, nullptr, &state);
  EXPECT_EQ(state, (RngState{7, 4 * 10 + 3 + 100}));
  EXPECT_EQ(std::set(first.data<int32>().begin(), first.data<int32>().end()).size(), 100);
  EXPECT_NE(compiled.Run({}, nullptr, &state).ToString(), first.ToString());
  state = {7, 0};
  EXPECT_EQ(compiled.Run({}, nullptr, &state).ToString(), first.ToString());
}

TEST(Execute, UniformDrawsCoverTheirIntervalEvenly) {
  constexpr int64 kCount = 6000;
  for (const auto& [type, low, high] : {std::tuple{S8, -120.0, 120.0},
                                        {S64, -6e18, 6e18},
                                        {U64, 0, 1.35e19},
                                        {F32, -3e38, 3e38},
                                        {F64, 1, 4},
                                        {BF16, -1.5, 1.5}}) {
    ir::Builder b("uniform");
    const Literal values = Compiled(b.Finish(Draw(b, type, {kCount}, low, high))).Run({});
    std::array<int, 3> thirds = {};
    for (int64 i = 0; i < kCount; ++i) {
      const double x = ElementAsDouble(values, i);
      ASSERT_TRUE(x >= low && x < high) << x;
      ++thirds[static_cast<int>((x - low) / (high - low) * 3)];
    }
    for (int count : thirds) EXPECT_NEAR(count, 2000, 150) << InfoOf(type).name;  // four standard errors
  }
  ir::Builder b("empty");
  EXPECT_EQ(Compiled(b.Finish(b.Tuple({Draw(b, S32, {}, 5, 2), Draw(b, F32, {}, 5, 5)}))).Run({}).ToString(),
            "(s32[] 5, f32[] 5)");
}

TEST(Execute, DumpsTheStagesThatABackEndHas) {
  const std::string folder = ::testing::TempDir() + "ingot-dump-" + std::to_string(getpid());
  Compiled(ir::BinaryRegion(Op::kAdd, F32), folder);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
  std::filesystem::remove_all(folder);
}

TEST(Runtime, RefusesUnknownBackEndsAndHugeBuffers) {
  backends::RegisterBuiltins();
  EXPECT_REFUSED(FindBackend("abacus"), "interpreter");
  EXPECT_REFUSED(RegisterBackend("interpreter", FindBackend("interpreter")), "already");
  EXPECT_REFUSED(runtime::Allocation(int64{1} << 60, "the arena"), "the arena needs");
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(runtime::Allocation(3).data()) % runtime::kBufferAlignment, 0);
}

}  // namespace
}  // namespace ingot::driver

// What is chosen for a shape on a machine. Nothing here is compiled or run.
#include <gmock/gmock.h>

#include "backends/gpu/device.h"
#include "base/error.h"
#include "codegen/machine.h"
#include "driver/generator.h"
#include "ir/rewrite.h"
#include "support/programs.h"
#include "target/machines.h"

namespace ingot::schedule {
namespace {

using plan::Step;

class Chosen {
 public:
  Chosen(const ir::GraphPtr& graph, const char* machine, int threads, std::string_view overrides = "{}") {
    const target::Hardware hardware =
        target::WithOverrides(target::FindMachine(machine).value(), overrides, "overrides");
    target::Target target = hardware.is_gpu() ? gpu::TargetWith(256, 48 << 10, 500)
                                              : codegen::DescribeMachine(hardware.cpu, hardware.triple).target;
    target.hardware = hardware;
    runtime::PhaseTimer timer;
    choices_ = driver::Choose(graph, target, threads, timer);
  }
  Chosen(const std::string& body, const char* machine, int threads = 1, std::string_view overrides = "{}")
      : Chosen(testing::Program(body), machine, threads, overrides) {}

  const driver::Choices* operator->() const { return choices_.get(); }

  // Of this kind, the step with the most time in all.
  const StepSchedule& Heaviest(Step::Kind kind = Step::Kind::kKernel) const {
    const StepSchedule* heaviest = nullptr;
    const auto weight = [](const StepSchedule* step) { return step == nullptr ? -1 : step->calls * step->seconds; };
    for (const auto& [step, scheduled] : choices_->schedule.steps) {
      if (step->kind == kind && weight(&scheduled) > weight(heaviest)) heaviest = &scheduled;
    }
    Require(heaviest != nullptr, "no such step");
    return *heaviest;
  }
  const Division& division() const { return Heaviest().kernel->division; }
  template <class Form>
  const Form& form() const {
    return std::get<Form>(Heaviest().kernel->stages[0].form);
  }
  double seconds() const { return choices_->schedule.seconds; }

 private:
  driver::ChoicesPtr choices_;
};

std::string Multiplied(int m, int n, int k, const char* operands = "rows") {
  const bool transposes_a = operands == std::string_view("a");
  const bool transposes_b = operands == std::string_view("b");
  return fmt::format(
      "a = f32[{},{}] parameter(0)\n b = f32[{},{}] parameter(1)\n"
      "d = f32[{},{}] dot(a, b), lhs_contracting_dims={{{}}}, rhs_contracting_dims={{{}}}\n",
      transposes_a ? k : m, transposes_a ? m : k, transposes_b ? n : k, transposes_b ? k : n, m, n,
      transposes_a ? 0 : 1, transposes_b ? 1 : 0);
}

std::string Negated(int count) { return fmt::format("x = f32[{0}] parameter(0)\n y = f32[{0}] negate(x)", count); }

std::string NarrowProduct(const char* type, const char* result, int rows, const char* attributes = "") {
  return fmt::format(
      "a = {0}[{2},1024] parameter(0)\n b = {0}[2048,1024] parameter(1)\n"
      "d = {1}[{2},2048] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}{3}",
      type, result, rows, attributes);
}

TEST(Words, HoldAsManyFactorsAsEachInstructionSetTakes) {
  for (const auto& [machine, factors] : {std::pair("zen3", 2), {"zen5", 4}, {"sapphire-rapids", 4}, {"graviton3", 8}})
    EXPECT_EQ(Chosen(NarrowProduct("s8", "s32", 512), machine).form<Tiling>().factors, factors) << machine;
  EXPECT_EQ(Chosen(NarrowProduct("u8", "s32", 1), "zen5").form<InnerTiling>().factors, 4);
}

TEST(Words, OfBf16NeedAPrecisionThatAllowsFlushing) {
  EXPECT_EQ(Chosen(NarrowProduct("bf16", "f32", 4, ", allows_tf32=true"), "zen5").form<InnerTiling>().factors, 2);
  EXPECT_EQ(Chosen(NarrowProduct("bf16", "f32", 4), "zen5").form<InnerTiling>().factors, 1);
}

std::string FourBitProduct(int rows) {
  return fmt::format(R"(
    x = f32[{0},1024] parameter(0)
    bytes = u8[2048,32,16] parameter(1)
    scales = f16[2048,32] parameter(2)
    mask = u8[] constant(15)
    masks = u8[2048,32,16] broadcast(mask), dimensions={{}}
    four = u8[] constant(4)
    fours = u8[2048,32,16] broadcast(four), dimensions={{}}
    low = u8[2048,32,16] and(bytes, masks)
    high = u8[2048,32,16] shift-right-logical(bytes, fours)
    codes = u8[2048,32,32] concatenate(low, high), dimensions={{2}}
    wide = f32[2048,32,32] convert(codes)
    wide_scales = f32[2048,32] convert(scales)
    spread = f32[2048,32,32] broadcast(wide_scales), dimensions={{0,1}}
    scaled = f32[2048,32,32] multiply(wide, spread)
    w = f32[2048,1024] reshape(scaled)
    y = f32[{0},2048] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}})",
                     rows);
}

TEST(NarrowWeights, AreNeverStoredWide) {
  for (const char* machine : {"zen3", "zen5", "graviton3"}) {
    for (const int rows : {1, 4, 128})
      EXPECT_EQ(Chosen(FourBitProduct(rows), machine)->plan.arena_bytes, 0) << machine << rows;
  }
}

TEST(NarrowWeights, AreUnpackedOnceForAFewRowsAndPackedForMany) {
  const InnerTiling few = Chosen(FourBitProduct(4), "zen5").form<InnerTiling>();
  EXPECT_EQ(few.tile_rows, 4);
  EXPECT_EQ(few.step(), 32);
  EXPECT_EQ(few.staged.size(), 1);
  EXPECT_EQ(few.streams.size(), 2);
  EXPECT_EQ(Chosen(FourBitProduct(128), "zen5").form<Tiling>().pack_run, 2);
}

TEST(Tiles, FillTheRegistersOfEachInstructionSet) {
  for (const auto& [machine, lanes, registers] : {std::tuple("zen3", 8, 16), {"zen5", 16, 32}, {"graviton3", 4, 32}}) {
    const Tiling tiling = Chosen(Multiplied(1024, 1024, 1024), machine).form<Tiling>();
    const int64 sums = tiling.tile_rows * tiling.panel_columns / lanes;
    EXPECT_EQ(tiling.width, lanes) << machine;
    EXPECT_GE(2 * sums, registers) << machine;
    EXPECT_LT(sums, registers) << machine;
  }
}

TEST(Factorizations, TakeLanesRowsOrBlocksByTheirSize) {
  const auto lu = [](int batch, int n, int threads = 1) {
    return Chosen(
        fmt::format("a = f32[{0},{1},{1}] parameter(0)\n r = (f32[{0},{1},{1}], s32[{0},{1}], s32[{0},{1}]) lu(a)",
                    batch, n),
        "zen3", threads);
  };
  EXPECT_EQ(lu(1000, 8).form<Factoring>().lanes, 8);
  EXPECT_EQ(lu(1, 24).form<Factoring>().width, 8);
  EXPECT_FALSE(lu(1, 24).form<Factoring>().is_blocked);
  EXPECT_TRUE(lu(1000, 100).form<Factoring>().is_blocked);
  EXPECT_EQ(lu(1, 2000, 16).form<Factoring>().threads, 16);
  EXPECT_EQ(lu(1000, 100, 16).form<Factoring>().threads, 1);
  EXPECT_EQ(lu(1000, 100, 16).division().threads, 16);
}

TEST(Tiles, PackOnlyWhatIsReadOften) {
  EXPECT_TRUE(Chosen(Multiplied(1024, 1024, 1024), "zen3").form<Tiling>().packs);
  EXPECT_FALSE(Chosen(Multiplied(3, 2048, 2048), "zen3").form<Tiling>().packs);
  EXPECT_GT(Chosen(Multiplied(1024, 1024, 1024, "a"), "zen3").form<Tiling>().packed_tiles, 0);
  EXPECT_EQ(Chosen(Multiplied(1024, 1024, 1024), "zen3").form<Tiling>().packed_tiles, 0);
}

TEST(Tiles, FewRowsPrefetchTheWeightsInEitherOrientation) {
  for (const char* operands : {"rows", "b"})
    EXPECT_NE(Chosen(Multiplied(49, 512, 4096, operands), "zen5").form<Tiling>().b_source, nullptr) << operands;
  EXPECT_EQ(Chosen(Multiplied(4096, 4096, 4096), "zen5").form<Tiling>().b_source, nullptr);
}

TEST(Tiles, CachesChangeTheBlocksOfColumnsButNotOfTheSum) {
  const Tiling small = Chosen(Multiplied(2048, 2048, 5000), "zen3", 1, R"({"l2_bytes": 262144})").form<Tiling>();
  const Tiling large = Chosen(Multiplied(2048, 2048, 5000), "zen3", 1, R"({"l2_bytes": 2097152})").form<Tiling>();
  EXPECT_GT(small.column_blocks, 4 * large.column_blocks);
  EXPECT_EQ(small.SumBlockExtents(), large.SumBlockExtents());
  EXPECT_GT(Product(small.SumBlocks()), 1);
}

TEST(Loops, VectorsRunAlongMemory) {
  for (const int dimension : {0, 1}) {
    const Nest nest = Chosen(fmt::format("x = f32[200,200] parameter(0)\n zero = f32[] constant(0)\n"
                                         "s = f32[200] reduce(x, zero), dimensions={{{}}}, to_apply=add",
                                         dimension),
                             "zen3")
                          .form<Nest>();
    EXPECT_EQ(nest.axes[dimension].width, 8);
    EXPECT_EQ(nest.axes[1 - dimension].width, 1);
  }
}

TEST(Loops, ShortAxesShareOneVector) {
  const Nest nest =
      Chosen("x = f32[5000,2,2,2] parameter(0)\n y = f32[5000,2,2,2] reverse(x), dimensions={1,3}", "zen3")
          .form<Nest>();
  EXPECT_EQ(nest.axes.back().extent, 8);
  EXPECT_EQ(nest.axes.back().width, 8);
}

TEST(Prefetches, AreForWhatTheProcessorWouldNotSeeComing) {
  const auto count = [](const std::string& body) {
    const Chosen chosen(body, "zen5");
    size_t all = 0;
    for (const StageSchedule& stage : chosen.Heaviest().kernel->stages) all += stage.prefetches.size();
    return all;
  };
  const auto transposed = [](int side) {
    return fmt::format("x = f32[{0},{0}] parameter(0)\n y = f32[{0},{0}] transpose(x), dimensions={{1,0}}", side);
  };
  const auto normalized = [](int rows) {
    return fmt::format("x = f32[{},1000] parameter(0)\n", rows) + testing::Normalized(rows, 1000);
  };
  EXPECT_EQ(count(transposed(2000)), 2);
  EXPECT_EQ(count(transposed(200)), 0);
  EXPECT_EQ(count(normalized(20000)), 2);
  EXPECT_EQ(count(normalized(200)), 0);
  EXPECT_EQ(count(Negated(20000000)), 0);
}

TEST(Threads, GrowWithTheWork) {
  EXPECT_EQ(Chosen(Negated(2000), "zen5", 128).division().threads, 1);
  const int64 some = Chosen(Negated(200'000), "zen5", 128).division().threads;
  EXPECT_GT(some, 2);
  EXPECT_LT(some, 64);
  EXPECT_EQ(Chosen(Multiplied(4096, 4096, 4096), "zen5", 128).division().threads, 128);
  EXPECT_EQ(Chosen(Negated(200'000), "zen5", 128, R"({"fork_seconds": 0.001})").division().threads, 1);
}

TEST(Threads, ArithmeticScalesAndMemoryDoesNot) {
  const auto gain = [](const std::string& body) {
    return Chosen(body, "zen3", 1).seconds() / Chosen(body, "zen3", 64).seconds();
  };
  EXPECT_GT(gain(Multiplied(4096, 4096, 4096)), 48);
  EXPECT_LT(gain(Negated(500'000'000)), 12);
}

TEST(Threads, ShareALoopsStepsOnlyIfTheyAreIndependent) {
  const auto threads = [](const char* source) {
    const std::string step = fmt::format(R"(
      zero = s32[] constant(0)
      number = f32[] convert(i)
      fresh = f32[1,500] broadcast(number), dimensions={{}}
      old = f32[1,500] slice(state), slice={{[0:1], [0:500]}}
      row = f32[1,500] sine({})
      next = f32[900,500] dynamic-update-slice(state, row, i, zero))",
                                         source);
    const ir::GraphPtr graph =
        testing::Program(testing::RunLoop("f32[900,500]"), testing::CountedLoop("f32[900,500]", 900, step));
    return Chosen(graph, "zen3", 8).Heaviest(Step::Kind::kWhile).division.threads;
  };
  EXPECT_EQ(threads("fresh"), 8);
  EXPECT_EQ(threads("old"), 1);
}

// Attention for one head, in which a row sees the columns that are `direction` of it.
std::string Attention(int tokens, const char* direction) {
  return fmt::format(R"(
    q = f32[{0},64] parameter(0)
    k = f32[{0},64] parameter(1)
    v = f32[{0},64] parameter(2)
    scores = f32[{0},{0}] dot(q, k), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}
    i = s32[{0},{0}] iota(), iota_dimension=0
    j = s32[{0},{0}] iota(), iota_dimension=1
    mask = pred[{0},{0}] compare(j, i), direction={1}
    low = f32[] constant(-inf)
    lows = f32[{0},{0}] broadcast(low), dimensions={{}}
    x = f32[{0},{0}] select(mask, scores, lows)
    top = f32[{0}] reduce(x, low), dimensions={{1}}, to_apply=max
    tops = f32[{0},{0}] broadcast(top), dimensions={{0}}
    shifted = f32[{0},{0}] subtract(x, tops)
    e = f32[{0},{0}] exponential(shifted)
    out = f32[{0},64] dot(e, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}})",
                     tokens, direction);
}

TEST(Streams, TakeLinearMemoryOnEveryProcessor) {
  for (const char* machine : {"zen3", "zen5", "graviton3"}) {
    for (const int tokens : {4096, 100'000})
      EXPECT_LT(Chosen(Attention(tokens, "NE"), machine)->plan.arena_bytes, 2000 * tokens);
  }
}

TEST(Streams, SkipWhatAMaskEmpties) {
  const double whole = Chosen(Attention(8192, "NE"), "zen3").seconds();
  for (const char* direction : {"LE", "GE"})
    EXPECT_LT(Chosen(Attention(8192, direction), "zen3").seconds(), 0.6 * whole);
}

TEST(Streams, LeaveAWideLayerWhole) {
  const Chosen layers(Multiplied(2048, 3072, 768) + R"(
    t = f32[2048,3072] tanh(d)
    w = f32[3072,768] parameter(2)
    out = f32[2048,768] dot(t, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                      "zen5");
  EXPECT_FALSE(ir::AnyNode(*layers->graph, [](const ir::Node& node) { return node.op == ir::Op::kWhile; }));
}

TEST(Layouts, ANetworkWithItsFeaturesSecondIsTransposedOnlyAtItsEnd) {
  const Chosen network(R"(
    x = f32[2,64,14,14] parameter(0)
    w = f32[64,64,3,3] parameter(1)
    a = f32[2,64,14,14] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
    t = f32[2,64,14,14] tanh(a)
    b = f32[2,64,14,14] convolution(t, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
    s = f32[2,64,14,14] add(t, b)
    low = f32[] constant(-inf)
    p = f32[2,64,7,7] reduce-window(s, low), window={size=1x1x2x2 stride=1x1x2x2}, to_apply=max
    c = f32[2,64,7,7] convolution(p, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01)",
                       "zen5");
  int in_own_layout = 0;
  for (const plan::Kernel& kernel : network->plan.graphs[0].kernels) {
    const plan::Stage& stage = kernel.stages[0];
    in_own_layout += stage.kind != plan::StageKind::kMap && stage.anchor()->dims().back() != 64 ? 1 : 0;
  }
  EXPECT_EQ(in_own_layout, 0);
  EXPECT_TRUE(std::ranges::any_of(network->schedule.steps, [](const auto& entry) {
    const auto* tiling = std::get_if<Tiling>(&entry.second.kernel->stages[0].form);
    return tiling != nullptr && !tiling->run_order.empty();
  }));
}

TEST(Groups, TilesAreAsLargeAsKeepsTheDeviceBusy) {
  const auto tile = [](int m, int n) {
    const GroupTiling tiling = Chosen(Multiplied(m, n, 256), "h100").form<GroupTiling>();
    return Dims{tiling.sides[0].tile(), tiling.sides[1].tile()};
  };
  EXPECT_EQ(tile(4096, 4096), (Dims{128, 128}));
  EXPECT_EQ(tile(16, 65536)[0], 16);
  EXPECT_EQ(Product(tile(512, 512)), 2048);
  EXPECT_EQ(Chosen(Multiplied(2, 512, 512), "h100").form<GroupTiling>().depth, 0);
}

TEST(Groups, NeighbouringThreadsTouchNeighbouringMemory) {
  EXPECT_EQ(Chosen(Negated(1 << 20), "h100").form<GroupMap>().run, 4);
  EXPECT_EQ(Chosen(Negated(1 << 10), "h100").form<GroupMap>().run, 1);
  const std::string matrix = "x = f32[512,1024] parameter(0)\n zero = f32[] constant(0)\n";
  const GroupMap flipped = Chosen(matrix + "t = f32[1024,512] transpose(x), dimensions={1,0}", "h100").form<GroupMap>();
  EXPECT_EQ(flipped.transposed_reads.size(), 1U);
  const GroupLines rows =
      Chosen(matrix + "s = f32[512] reduce(x, zero), dimensions={1}, to_apply=add", "h100").form<GroupLines>();
  EXPECT_TRUE(rows.are_rows);
  EXPECT_EQ(rows.lanes, 64);
  EXPECT_FALSE(Chosen(matrix + "s = f32[1024] reduce(x, zero), dimensions={0}, to_apply=add", "h100")
                   .form<GroupLines>()
                   .are_rows);
}

TEST(Groups, TheLargerOperandOfAMatrixAndAVectorDecidesHowTheyAreRead) {
  const Chosen chosen(
      "x = bf16[2048] parameter(0)\n w = bf16[2048,2048] parameter(1)\n"
      "y = bf16[2048] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
      "h100");
  EXPECT_FALSE(chosen.form<GroupLines>().are_rows);
  EXPECT_EQ(chosen.form<GroupLines>().lines, 8);
  EXPECT_GE(chosen.division().items, 128);
}

TEST(Loops, LargeWeightsStayNarrow) {
  const std::string states = "i = s32[] parameter(0)\n x = f32[2048] parameter(1)\n w = bf16[2048,2048] parameter(2)\n";
  const std::string shape = "(s32[], f32[2048], bf16[2048,2048])";
  const ir::GraphPtr graph = testing::Program(
      states + "loop = " + shape +
          " while(i, x, w), condition=condition, body=body\n"
          "ROOT last = f32[2048] get-tuple-element(loop), index=1",
      "condition {\n" + states + "n = s32[] constant(99)\n ROOT go = pred[] compare(i, n), direction=LT\n}\nbody {\n" +
          states +
          "wide = f32[2048,2048] convert(w)\n one = s32[] constant(1)\n j = s32[] add(i, one)\n"
          "y = f32[2048] dot(x, wide), lhs_contracting_dims={0}, rhs_contracting_dims={0}\n"
          "ROOT next = " +
          shape + " tuple(j, y, w)\n}");
  for (const char* machine : {"zen5", "h100"})
    EXPECT_LT(Chosen(graph, machine, 2)->plan.arena_bytes, 1 << 20) << machine;
}

TEST(Machines, AFaultInADescriptionIsNamed) {
  const auto refusal = [](std::string_view json) {
    return Guard([&] { target::WithOverrides({}, json, "m.json"); }).message();
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal(R"({"l2": 5})"), HasSubstr("m.json: 'l2' is not a key of a machine; expected cpu"));
  EXPECT_THAT(refusal(R"({"cores": 2.5})"), HasSubstr("'cores' is 2.5, expected a whole number from 1"));
  EXPECT_THAT(refusal(R"({"l2_bytes": "1MB"})"), HasSubstr("'l2_bytes' is \"1MB\""));
  EXPECT_THAT(refusal(R"({"cores": 2,)"), HasSubstr("it is not JSON"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), HasSubstr("not lists or objects"));
  EXPECT_EQ(refusal("\xEF\xBB\xBF{\r\n// a comment\r\n\"l2_bytes\": 2e6}"), "");
}

}  // namespace
}  // namespace ingot::schedule

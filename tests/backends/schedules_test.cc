// Shapes that reach each schedule's blocks, tails and threads, at every vector width that this machine has, and
// on OpenCL.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <limits>

#include "backends/builtin.h"
#include "codegen/machine.h"
#include "driver/compiled_graph.h"
#include "support/compare.h"
#include "support/processors.h"
#include "support/programs.h"

namespace ingot {
namespace {

using testing::Program;

std::vector<Literal> ArgumentsFor(const ir::Graph& graph) {
  std::vector<Literal> arguments;
  testing::Random random(1);
  for (ir::Value parameter : graph.parameters())
    arguments.push_back(RandomLiteral(random, parameter->shape, testing::Flavor::kModerate));
  return arguments;
}

void ExpectRightOnCpu(const ir::GraphPtr& graph, const std::string& body) {
  for (const std::string& cpu : testing::Processors()) {
    EXPECT_EQ(testing::CompareOnRandomInputs(graph, {.threads = 3, .cpu = cpu}), "") << cpu << "\n" << body;
  }
  const std::vector<Literal> arguments = ArgumentsFor(*graph);
  const Literal serial = testing::RunGuarded(graph, arguments, {.threads = 1});
  for (const int threads : {2, 5}) {
    const Literal parallel = testing::RunGuarded(graph, arguments, {.threads = threads});
    EXPECT_TRUE(std::ranges::equal(
        Leaves(serial), Leaves(parallel),
        [](const Literal* a, const Literal* b) { return std::ranges::equal(a->bytes(), b->bytes()); }))
        << threads << " threads\n"
        << body;
  }
}

class Schedule : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (const Status found = testing::FindDevice(GetParam()); !found.ok()) GTEST_SKIP() << found.message();
  }

  static void ExpectRight(const std::string& body, const std::string& regions = "") {
    const ir::GraphPtr graph = Program(body, regions);
    if (GetParam() == std::string_view("cpu")) return ExpectRightOnCpu(graph, body);
    EXPECT_EQ(testing::CompareOnRandomInputs(graph, {.backend = GetParam()}), "") << body;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Schedule, ::testing::Values("cpu", "opencl", "cuda"),
                         [](const auto& info) { return info.param; });

std::string Product(int m, int n, int k, bool a_transposed = false, bool b_transposed = false,
                    const char* type = "f32") {
  return fmt::format(
      "a = {0}[{1},{2}] parameter(0)\n b = {0}[{3},{4}] parameter(1)\n"
      "d = {0}[{5},{6}] dot(a, b), lhs_contracting_dims={{{7}}}, rhs_contracting_dims={{{8}}}\n",
      type, a_transposed ? k : m, a_transposed ? m : k, b_transposed ? n : k, b_transposed ? k : n, m, n,
      a_transposed ? 0 : 1, b_transposed ? 1 : 0);
}

TEST_P(Schedule, Contraction_EveryOrientationWithTails) {
  for (const bool a_transposed : {false, true}) {
    for (const bool b_transposed : {false, true}) ExpectRight(Product(43, 85, 37, a_transposed, b_transposed));
  }
}

TEST_P(Schedule, Contraction_LongSumsAreBlockedAndPrefetched) { ExpectRight(Product(29, 131, 3203)); }
TEST_P(Schedule, Contraction_FewRowsStreamTheOtherOperand) { ExpectRight(Product(3, 701, 499)); }
TEST_P(Schedule, Contraction_ShortStreamedRowsSplitTheSum) { ExpectRight(Product(2, 389, 770)); }
TEST_P(Schedule, Contraction_FewTilesShareAShortPanel) { ExpectRight(Product(47, 333, 401)); }

TEST_P(Schedule, Contraction_TransposedRowsArePacked) {
  ExpectRight(Product(401, 70, 45, true));
  ExpectRight(Product(139, 150, 301, true));
}

TEST_P(Schedule, Contraction_SmallResultsSplitTheSum) { ExpectRight(Product(9, 17, 16000, true)); }

TEST_P(Schedule, Contraction_MatrixAndVector) {
  ExpectRight(Product(301, 1, 203));
  ExpectRight(Product(1, 19, 203));
}

TEST_P(Schedule, Contraction_OtherTypes) {
  for (const char* type : {"f64", "bf16", "s32", "s8"}) ExpectRight(Product(25, 70, 33, false, true, type));
}

TEST_P(Schedule, Contraction_BytesAreSummedExactly) {
  // Odd products near the largest, so that a sum any longer would round in f32.
  for (const auto& [type, fill, length] :
       {std::tuple("s8", -127, 1024), {"s8", -127, 1050}, {"u8", 255, 265}, {"u8", 255, 263}}) {
    ExpectRight(fmt::format(R"(
      x = {0}[9,{2}] parameter(0)
      y = {0}[{2},21] parameter(1)
      one = {0}[] constant({1})
      xs = {0}[9,{2}] broadcast(one), dimensions={{}}
      ys = {0}[{2},21] broadcast(one), dimensions={{}}
      a = {0}[18,{2}] concatenate(x, xs), dimensions={{0}}
      b = {0}[{2},42] concatenate(y, ys), dimensions={{1}}
      d = s32[18,42] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}})",
                            type, fill, length));
  }
}

TEST_P(Schedule, Contraction_AVectorTimesAComputedMatrix) {
  ExpectRight(R"(
    x = f32[603] parameter(0)
    w = f32[603,517] parameter(1)
    rounded = f32[603,517] floor(w)
    d = f32[517] dot(x, rounded), lhs_contracting_dims={0}, rhs_contracting_dims={0})");
}

TEST_P(Schedule, Contraction_AnEpilogueMayOverwriteItsOperand) {
  ExpectRight(Product(47, 90, 1700) + R"(
    c = f32[47,90] parameter(2)
    zero = f32[] constant(0)
    residual = f32[47,90] reduce-window(c, zero), window={size=1x5 pad=0_0x2_2}, to_apply=add
    ROOT y = f32[47,90] subtract(d, residual))");
}

TEST_P(Schedule, Convolution_LayoutsStridesAndGroups) {
  for (const auto& [x, w, y, settings] : std::vector<std::array<const char*, 4>>{
           {"2,13,11,5", "3,3,5,37", "2,13,11,37", "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f"},
           {"1,3,21,67", "20,3,5,5", "1,20,11,34",
            "window={size=5x5 stride=2x2 pad=2_2x2_2}, dim_labels=bf01_oi01->bf01"},
           {"2,9,14,40", "3,3,1,40", "2,9,14,40",
            "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=40"},
           {"6,9,9,4", "6,9,9,18", "3,3,4,18", "window={size=9x9 pad=1_1x1_1}, dim_labels=f01b_i01o->01bf"}}) {
    ExpectRight(fmt::format("x = f32[{}] parameter(0)\n w = f32[{}] parameter(1)\n y = f32[{}] convolution(x, w), {}",
                            x, w, y, settings));
  }
}

TEST_P(Schedule, Math_UnderflowInTheTypeWithoutZero) {
  ExpectRight(R"(
    s = f8e8m0fnu[2] constant({2, 2048})
    q = f8e8m0fnu[2] constant({2, 2})
    y = f8e8m0fnu[2] zeta(s, q))");
}

TEST_P(Schedule, Convolution_OfNothingButPadding) {
  ExpectRight(R"(
    x = f32[2,0,1] parameter(0)
    w = f32[2,1,3] constant({{{1, inf, 2}}, {{3, 4, nan}}})
    y = f32[2,2,3] convolution(x, w), window={size=2 pad=1_2}, dim_labels=b0f_0io->b0f)");
}

TEST_P(Schedule, Scatter_StridedWindowsThatAllLandInOnePlace) {
  ExpectRight(R"(
    x = f32[63,33] parameter(0)
    updates = f32[50,63] parameter(1)
    zero = s32[] constant(0)
    places = s32[50,1] broadcast(zero), dimensions={}
    y = f32[63,33] scatter(x, places, updates), update_window_dims={1}, inserted_window_dims={1}, scatter_dims_to_operand_dims={1}, index_vector_dim=1, to_apply=max)");
}

TEST_P(Schedule, Reduction_OfEqualTermsSharedUnevenly) {
  ExpectRight(R"(
    x = s64[] parameter(0)
    w = s64[43,8] parameter(1)
    terms = s64[43,8,12] broadcast(x), dimensions={}
    zero = s64[] constant(0)
    sums = s64[43,8] reduce(terms, zero), dimensions={2}, to_apply=plus
    scaled = s64[43,8] multiply(sums, w)
    spread = s64[2,43,8,12] broadcast(scaled), dimensions={1,2}
    ROOT all = (s64[2,43,8,12], s64[43,8,12]) tuple(spread, terms))",
              "plus { a = s64[] parameter(0)\n b = s64[] parameter(1)\n c = s64[] add(a, b) }");
}

TEST_P(Schedule, Reduction_RowsOfAHugeArrayAreReadInStreams) {
  ExpectRight(R"(
    x = f32[2053,2100] parameter(0)
    left = f32[2053,70] slice(x), slice={[0:2053], [0:70]}
    zero = f32[] constant(0)
    y = f32[2053] reduce(left, zero), dimensions={1}, to_apply=add)");
}

TEST_P(Schedule, Reduction_RowsColumnsAndEverything) {
  for (const auto& [from, to, dimensions] : std::vector<std::array<const char*, 3>>{{"301,203", "301", "1"},
                                                                                    {"1031,75", "75", "0"},
                                                                                    {"70001", "", "0"},
                                                                                    {"5003,3", "3", "0"},
                                                                                    {"7,11,13,6", "7,13", "1,3"}}) {
    for (const char* combiner : {"add", "max"}) {
      ExpectRight(
          fmt::format("x = f32[{}] parameter(0)\n zero = f32[] constant(0)\n y = f32[{}] reduce(x, zero), "
                      "dimensions={{{}}}, to_apply={}",
                      from, to, dimensions, combiner));
    }
  }
}

TEST_P(Schedule, Reduction_TheErrorOfALongSumDoesNotGrowWithItsLength) {
  backends::RegisterBuiltins();
  constexpr int64 kCount = 20'000'003;
  const ir::GraphPtr graph = Program(
      fmt::format("x = f32[] parameter(0)\n zero = f32[] constant(0)\n xs = f32[{}] broadcast(x), dimensions={{}}\n"
                  "y = f32[] reduce(xs, zero), dimensions={{0}}, to_apply=add",
                  kCount));
  const double want = static_cast<double>(0.1F) * kCount;
  EXPECT_NEAR(driver::CompiledGraph(graph, {}).Run({Literal::R0(0.1F)}).Get<float>({}), want, 1e-5 * want);
}

TEST_P(Schedule, Reduction_LongRowsAreDividedAmongLanesEvenWhenRowsVectorizeBetter) {
  const ir::GraphPtr graph = Program(R"(
    x = f32[] parameter(0)
    zero = f32[] constant(0)
    xs = f32[16,7537] broadcast(x), dimensions={}
    y = f32[16] reduce(xs, zero), dimensions={1}, to_apply=add)");
  EXPECT_EQ(testing::Compare(graph, {Literal::R0(-3.5282867F)}), "");
}

TEST_P(Schedule, Convolution_TheZerosOfADilatedInputMeetEveryTap) {
  const ir::GraphPtr graph = Program(R"(
    x = f32[1,1,3] parameter(0)
    w = f32[2,1,2] parameter(1)
    y = f32[1,2,6] convolution(x, w), window={size=2 lhs_dilate=3}, dim_labels=bf0_oi0->bf0)");
  const float infinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(testing::Compare(
                graph, {Literal::Of<float>({1, 1, 3}, {1, 2, 3}), Literal::Of<float>({2, 1, 2}, {1, infinity, 2, 3})}),
            "");
}

TEST_P(Schedule, Pipeline_ShortAndLongRowsWithAShortLastStep) {
  ExpectRight("x = f32[2003,10] parameter(0)\n" + testing::Normalized(2003, 10));
  ExpectRight("x = f32[67,1001] parameter(0)\n" + testing::Normalized(67, 1001));
}

TEST_P(Schedule, Movement_TransposesAndInterleaving) {
  ExpectRight("x = f32[37,5,53] parameter(0)\n y = f32[53,5,37] transpose(x), dimensions={2,1,0}");
  ExpectRight("x = u8[3,1001] parameter(0)\n y = u8[1001,3] transpose(x), dimensions={1,0}");
  ExpectRight("x = f64[1001,3] parameter(0)\n y = f64[3,1001] transpose(x), dimensions={1,0}");
}

TEST_P(Schedule, Movement_BordersArePeeled) {
  ExpectRight(
      "x = f32[150,171] parameter(0)\n v = f32[] parameter(1)\n y = f32[304,173] pad(x, v), padding=2_3_1x-1_3_0");
}

TEST_P(Schedule, Scan_LongRowsAndColumns) {
  for (const auto& [dims, dimension] : {std::pair("2,20001", 1), std::pair("301,77", 0)}) {
    ExpectRight(fmt::format("x = s32[{0}] parameter(0)\n zero = s32[] constant(0)\n y = s32[{0}] scan(x, zero), "
                            "dimensions={{{1}}}, to_apply=sum",
                            dims, dimension),
                "sum {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT r = s32[] add(a, b)\n}");
  }
}

TEST_P(Schedule, Scan_KeepsItsOrderOverAReshapedTranspose) {
  ExpectRight(R"(
    x = f32[3,53] parameter(0)
    t = f32[53,3] transpose(x), dimensions={1,0}
    flat = f32[159] reshape(t)
    low = f32[] constant(-inf)
    y = f32[159] scan(flat, low), dimensions={0}, to_apply=max
    zero = f32[] constant(0)
    z = f32[159] scan(flat, zero), dimensions={0}, to_apply=add
    ROOT both = (f32[159], f32[159]) tuple(y, z))");
}

TEST_P(Schedule, Ordering_SortsAreStableAtEveryLength) {
  for (const int length : {9, 37, 300, 9001}) {
    ExpectRight(fmt::format("x = f32[2,{0}] parameter(0)\n i = s32[2,{0}] iota(), iota_dimension=1\n"
                            "y = (f32[2,{0}], s32[2,{0}]) sort(x, i), dimensions={{1}}, to_apply=by_floor",
                            length),
                R"(by_floor {
                     a = f32[] parameter(0)
                     b = f32[] parameter(1)
                     i = s32[] parameter(2)
                     j = s32[] parameter(3)
                     fa = f32[] floor(a)
                     fb = f32[] floor(b)
                     ROOT r = pred[] compare(fa, fb), direction=GT, type=TOTALORDER
                   })");
  }
}

TEST_P(Schedule, Ordering_TopKBySelectionAndBySorting) {
  for (const int k : {7, 200})
    ExpectRight(fmt::format("x = f32[9,3001] parameter(0)\n y = (f32[9,{0}], s32[9,{0}]) topk(x), k={0}", k));
}

TEST_P(Schedule, Scatter_ThreadsShareTheBatches) {
  ExpectRight(R"(
    x = f32[5,67,3] parameter(0)
    i = s32[400,1,67,3] parameter(1)
    u = f32[400,67,3] parameter(2)
    y = f32[5,67,3] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0}, input_batching_dims={1,2}, scatter_indices_batching_dims={2,3}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add)");
}

TEST_P(Schedule, Scatter_SmallWindowsInChunks) {
  // Indices in order, which threads share; and scattered ones, some outside.
  for (const char* places : {"divide(count, seven)", "remainder(squares, limit)"}) {
    ExpectRight(fmt::format(R"(
      x = s32[3000,3] parameter(0)
      u = s32[22001,3] parameter(1)
      count = s32[22001,1] iota(), iota_dimension=0
      squares = s32[22001,1] multiply(count, count)
      c7 = s32[] constant(7)
      seven = s32[22001,1] broadcast(c7), dimensions={{}}
      top = s32[] constant(3301)
      limit = s32[22001,1] broadcast(top), dimensions={{}}
      i = s32[22001,1] {}
      y = s32[3000,3] scatter(x, i, u), update_window_dims={{1}}, inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=fold)",
                            places),
                "fold { a = s32[] parameter(0)\n b = s32[] parameter(1)\n c = s32[] subtract(b, a) }");
  }
}

TEST_P(Schedule, Factorization_EachFormGivesTheSameAtAnyThreadCount) {
  // A large diagonal makes the matrices well conditioned.
  for (const auto& [batch, n] : {std::pair(37, 7), {1, 21}, {2, 67}}) {
    ExpectRight(fmt::format(R"(
      x = f64[{0},{1},{1}] parameter(0)
      i = s32[{0},{1},{1}] iota(), iota_dimension=1
      j = s32[{0},{1},{1}] iota(), iota_dimension=2
      same = pred[{0},{1},{1}] compare(i, j), direction=EQ
      large = f64[] constant(10000)
      diagonal = f64[{0},{1},{1}] broadcast(large), dimensions={{}}
      a = f64[{0},{1},{1}] select(same, diagonal, x)
      l = f64[{0},{1},{1}] cholesky(a), lower=true
      y = f64[{0},{1},{1}] triangular-solve(a, x), lower=false, left_side=true
      ROOT both = (f64[{0},{1},{1}], f64[{0},{1},{1}]) tuple(l, y))",
                            batch, n));
  }
}

TEST_P(Schedule, Scatter_ThreadsShareTheRows) {
  ExpectRight(R"(
    x = f32[11,70] parameter(0)
    i = s32[900,1] parameter(1)
    u = f32[900,70] parameter(2)
    y = f32[11,70] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add)");
}

TEST_P(Schedule, Contraction_LargeTilesAndSumsOfAnyLength) {
  ExpectRight(Product(1500, 1410, 9));
  ExpectRight(Product(17, 19, 4099));
}

TEST_P(Schedule, Fusion_PaddedRowsExistAFewAtATime) {
  ExpectRight(R"(
    x = f32[331,77,9] parameter(0)
    low = f32[] constant(-inf)
    zero = f32[] constant(0)
    a = f32[166,77,9] reduce-window(x, low), window={size=5x3x1 stride=2x1x1 pad=2_2x1_1x0_0}, to_apply=max
    ROOT b = f32[166,77,9] reduce-window(a, zero), window={size=3x3x1 pad=1_1x1_1x0_0}, to_apply=add)");
  ExpectRight(R"(
    x = f32[1,203,170,20] parameter(0)
    w = f32[3,3,1,20] parameter(1)
    y = f32[1,203,170,20] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=20)");
}

TEST_P(Schedule, Fusion_LongChainsAreWidened) {
  for (const char* dims : {"100003", "301,1000", "50001,3"}) {
    ExpectRight(fmt::format("x = f32[{0}] parameter(0)\n y = f32[{0}] tanh(x)", dims));
  }
}

TEST_P(Schedule, Fusion_ATransposeBesideExpensiveWork) {
  ExpectRight(R"(
    x = f32[131,97] parameter(0)
    y = f32[97,131] parameter(1)
    quotient = f32[131,97] divide(x, x)
    t = f32[97,131] transpose(quotient), dimensions={1,0}
    ROOT z = f32[97,131] divide(t, y))");
}

// A processor's minimum and maximum have rules of their own for zeros and signalling NaNs.
TEST_P(Schedule, Loop_ASelectOfWhatItComparesIsNoMinimum) {
  constexpr uint32 kSignallingNan = 0x7F800001;
  for (const char* direction : {"LT", "GT"}) {
    for (const uint32 magnitude : {uint32{0}, kSignallingNan}) {
      ExpectRight(fmt::format(R"(
        random = u32[32] parameter(0)
        top = u32[] constant(31)
        tops = u32[32] broadcast(top), dimensions={{}}
        signs = u32[32] shift-left(random, tops)
        magnitude = u32[] constant({})
        magnitudes = u32[32] broadcast(magnitude), dimensions={{}}
        bits = u32[32] or(signs, magnitudes)
        x = f32[32] bitcast-convert(bits)
        zero = f32[] constant(0)
        zeros = f32[32] broadcast(zero), dimensions={{}}
        is_beyond = pred[32] compare(x, zeros), direction={}
        y = f32[32] select(is_beyond, x, zeros)
        ROOT result = u32[32] bitcast-convert(y))",
                              magnitude, direction));
    }
  }
}

TEST_P(Schedule, Fourier_ButterfliesAcrossSignalsAndAlongOne) {
  ExpectRight("x = c64[37,360] parameter(0)\n y = c64[37,360] fft(x), fft_type=IFFT, fft_length={360}");
  ExpectRight("x = f32[17,2048] parameter(0)\n y = c64[17,1025] fft(x), fft_type=RFFT, fft_length={2048}");
  ExpectRight("x = c128[26,40] parameter(0)\n y = f64[26,78] fft(x), fft_type=IRFFT, fft_length={26,78}");
}

TEST_P(Schedule, Ordering_AnyComparator) {
  ExpectRight(
      "x = s32[3,1500] parameter(0)\n i = s32[3,1500] iota(), iota_dimension=1\n"
      "y = (s32[3,1500], s32[3,1500]) sort(x, i), dimensions={1}, to_apply=by_difference",
      R"(by_difference {
                   a = s32[] parameter(0)
                   b = s32[] parameter(1)
                   i = s32[] parameter(2)
                   j = s32[] parameter(3)
                   zero = s32[] constant(0)
                   difference = s32[] subtract(a, b)
                   ROOT r = pred[] compare(difference, zero), direction=LT
                 })");
}

TEST_P(Schedule, Program_AStencilAlternatesBetweenTwoArrays) {
  for (const int steps : {20, 21}) {
    ExpectRight(testing::RunLoop("f32[90,70]"), testing::CountedLoop("f32[90,70]", steps, testing::kStencilStep));
  }
}

TEST_P(Schedule, Program_MoreArraysThanAKernelTakes) {
  std::string body = "s0 = f32[40] parameter(0)\n";
  for (int i = 1; i < 200; ++i)
    body += fmt::format("x{0} = f32[40] parameter({0})\n s{0} = f32[40] add(s{1}, x{0})\n", i, i - 1);
  ExpectRight(body);
}

TEST_P(Schedule, Program_ALongRunOfKernels) {
  std::string body = "w = s32[9,9] parameter(0)\n x0 = s32[9,9] parameter(1)\n";
  for (int i = 0; i < 30; ++i) {
    body += fmt::format("x{} = s32[9,9] dot(x{}, w), lhs_contracting_dims={{{}}}, rhs_contracting_dims={{0}}\n", i + 1,
                        i, i % 2);
  }
  ExpectRight(body);
}

TEST_P(Schedule, Program_IndicesDoNotGrowWithoutBound) {
  std::string body = "x0 = s32[6,35] parameter(0)\n";
  for (int i = 0; i < 60; ++i) {
    body += fmt::format("t{0} = s32[35,6] transpose(x{0}), dimensions={{1,0}}\n x{1} = s32[6,35] reshape(t{0})\n", i,
                        i + 1);
  }
  ExpectRight(body + "d = s32[6,6] dot(x60, x0), lhs_contracting_dims={1}, rhs_contracting_dims={1}");
}

TEST_P(Schedule, Program_AWideConcatenation) {
  std::string body = "x0 = s32[3] parameter(0)\n";
  std::string parts = "x0";
  for (int i = 1; i < 100; ++i) {
    body += fmt::format("x{} = s32[3] add(x{}, x0)\n", i, i - 1);
    parts += fmt::format(", x{}", i);
  }
  ExpectRight(body + "y = s32[300] concatenate(" + parts + "), dimensions={0}");
}

TEST(CpuProgram, IndicesPassTwoToThe31) {
  backends::RegisterBuiltins();
  const ir::GraphPtr graph =
      Program(R"(
    i = s64[2200000003] iota(), iota_dimension=0
    low = s64[] constant(0)
    top = s64[] reduce(i, low), dimensions={0}, to_apply=sum)",
              "sum {\n a = s64[] parameter(0)\n b = s64[] parameter(1)\n ROOT r = s64[] add(a, b)\n}");
  EXPECT_EQ(driver::CompiledGraph(graph, {}).Run({}).Get<int64>({}), int64{2200000003} * 1100000001);
}

TEST(CpuProgram, OneThreadStartsNoOther) {
  backends::RegisterBuiltins();
  const auto threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  const ir::GraphPtr graph = Program(Product(200, 200, 200));
  const int64 before = threads();
  driver::CompiledGraph(graph, {.threads = 1}).Run(ArgumentsFor(*graph));
  EXPECT_LE(threads(), before);
  driver::CompiledGraph(graph, {.threads = 11}).Run(ArgumentsFor(*graph));
  EXPECT_GE(threads(), before + 10);
}

TEST_P(Schedule, Pipeline_InALoopMayStartWithATinyStage) {
  ExpectRight(testing::RunLoop("f32[16,4096]"), testing::CountedLoop("f32[16,4096]", 30, R"(
    row = f32[16] iota(), iota_dimension=0
    step = f32[] convert(i)
    steps = f32[16] broadcast(step), dimensions={}
    sum = f32[16] add(row, steps)
    root = f32[16] sqrt(sum)
    roots = f32[16,4096] broadcast(root), dimensions={0}
    next = f32[16,4096] add(state, roots))"));
}

TEST_P(Schedule, Window_ARunningSumCountsItsPadding) {
  ExpectRight(R"(
    x = f32[4] constant({1, 2, 3, 4})
    one = f32[] constant(1)
    sums = f32[4] reduce-window(x, one), window={size=4 pad=3_0}, to_apply=add)");
}

}  // namespace
}  // namespace ingot

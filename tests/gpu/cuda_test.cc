// The cuda back end without a GPU: its host side against doubles of NVIDIA's libraries, and its PTX against ptxas.
#include <gmock/gmock.h>

#include <cstring>

#include "formats/hlo_printer.h"
#include "support/folder.h"
#include "support/programs.h"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Cuda : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(INGOT_CUDA_DOUBLES).empty()) GTEST_SKIP() << "the CUDA toolkit's headers are not installed";
  }

  void Write(const std::string& body, const std::string& regions = "") const {
    folder_.Write("p", formats::PrintHlo(*testing::Program(body, regions)));
  }

  std::string Ingot(const std::string& arguments, const std::string& settings = "", int status = 0) const {
    return folder_.Run(fmt::format("LD_LIBRARY_PATH='{}' DOUBLE_REPORT=1 INGOT_BACKEND=cuda {} '{}' {}; test $? = {}",
                                   INGOT_CUDA_DOUBLES, settings, INGOT_COMMAND, arguments, status));
  }

  // Gives the doubles' report.
  std::string AsOnCpu(const std::string& arguments, const std::string& settings = "") const {
    const std::string run = "run p --random-inputs " + arguments;
    std::string report = Ingot(run + " --output-dir ours", settings);
    Ingot(run + " --output-dir theirs --backend cpu");
    EXPECT_EQ(folder_.Run("diff -r ours theirs"), "");
    return report;
  }

  testing::Folder folder_;
};

constexpr const char* kNegate = "x = f32[1000] parameter(0)\n y = f32[1000] negate(x)";
// Too much for one group of threads, so a loop of it is no single kernel.
constexpr const char* kLarge = "f32[300000]";
constexpr const char* kThreeKernels = R"(
  low = f32[] constant(-inf)
  top = f32[] reduce(state, low), dimensions={0}, to_apply=max
  tops = f32[300000] broadcast(top), dimensions={}
  next = f32[300000] subtract(tops, state))";

std::string Multiplied(const char* type, int size) {
  return fmt::format(
      "a = {0}[{1},{1}] parameter(0)\n b = {0}[{1},{1}] parameter(1)\n"
      "c = {0}[{1},{1}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}\n",
      type, size);
}

TEST_F(Cuda, ArraysGoThereAndBack) {
  Write("x = s32[3] parameter(0)\n c = s32[2] constant({7, 8})\n y = (s32[3], s32[2]) tuple(x, c)");
  EXPECT_THAT(Ingot("run p '{1,2,3}'"), AllOf(HasSubstr("{1, 2, 3}"), HasSubstr("{7, 8}")));
  EXPECT_THAT(Ingot("devices", "DOUBLE_DEVICES=2"), HasSubstr("1: Double, 1024 MiB, sm_90"));
}

TEST_F(Cuda, ACountedLoopIsReplayedAsAGraphAndNeverRead) {
  Write(testing::RunLoop(kLarge), testing::CountedLoop(kLarge, 100, kThreeKernels));
  EXPECT_THAT(Ingot("run p --random-inputs", "DOUBLE_EXECUTE=0"),
              AllOf(HasSubstr("graphs 1."), HasSubstr("replays 99."), HasSubstr("reads 1.")));
}

TEST_F(Cuda, ABoundThatIsAnArgumentIsReadOnce) {
  const std::string states = "i = s32[] parameter(0)\n n = s32[] parameter(1)\n x = f32[300000] parameter(2)\n";
  Write(
      states + "loop = (s32[], s32[], f32[300000]) while(i, n, x), condition=condition, body=body",
      "condition {\n" + states + "ROOT go = pred[] compare(i, n), direction=LT\n}\nbody {\n" + states +
          "two = s32[] constant(2)\n j = s32[] add(i, two)\n ones = f32[1] slice(x), slice={[0:1]}\n"
          "rest = f32[299999] slice(x), slice={[1:300000]}\n y = f32[300000] concatenate(rest, ones), dimensions={0}\n"
          "ROOT next = (s32[], s32[], f32[300000]) tuple(j, n, y)\n}");
  EXPECT_THAT(AsOnCpu("3 20"), HasSubstr("reads 5."));
}

TEST_F(Cuda, TheDeviceFollowsALoopOfUnknownLength) {
  const std::string states = "n = s32[] parameter(0)\n x = f32[300000] parameter(1)\n";
  Write(states + "loop = (s32[], f32[300000]) while(n, x), condition=condition, body=body",
        "condition {\n" + states + "one = s32[] constant(1)\n ROOT go = pred[] compare(n, one), direction=GT\n}\n" +
            "body {\n" + states + "two = s32[] constant(2)\n half = s32[] divide(n, two)\n" +
            "y = f32[300000] reverse(x), dimensions={0}\n z = f32[300000] add(x, y)\n" +
            "ROOT next = (s32[], f32[300000]) tuple(half, z)\n}");
  EXPECT_THAT(AsOnCpu("100"), AllOf(HasSubstr("double: loops 1."), HasSubstr("reads 4.")));
  for (const char* lack : {"DOUBLE_VERSION=12030", "DOUBLE_NO_LOOPS=1"})
    EXPECT_THAT(AsOnCpu("100", lack), AllOf(Not(HasSubstr("double: loops")), HasSubstr("reads 9.")));
}

TEST_F(Cuda, RunsReuseTheirMemory) {
  Write(kNegate);
  // The warm-up's constants and the program's share one block. The others are the scratch, the argument and the result.
  EXPECT_THAT(Ingot("bench p --random-inputs --seconds 0.01"), HasSubstr("allocations 4."));
}

TEST_F(Cuda, CodeIsKeptInTheDiskCache) {
  Write(Multiplied("f16", 64));
  const std::string cached = "INGOT_CACHE=$PWD/cache";
  const std::string first = Ingot("run p --random-inputs", cached);
  EXPECT_EQ(folder_.Run("grep -rl mma.sync cache | wc -l"), "1\n");
  EXPECT_EQ(Ingot("run p --random-inputs", cached), first);
  EXPECT_THAT(Ingot("run p --random-inputs", cached + " DOUBLE_CAPABILITY=75"), HasSubstr("matrix instructions 0."));
}

TEST_F(Cuda, PlantedFaultsAreFound) {
  Write(Multiplied("f16", 96));
  const char* arguments = "run p --random-inputs --verify";
  EXPECT_THAT(Ingot(arguments), Not(HasSubstr("matrix instructions 0.")));
  // The second and third registers of A trade places, as they would with its quarters in the wrong order.
  EXPECT_THAT(Ingot(arguments, R"(DOUBLE_EDIT='(mma\.sync[^}]*\}, *\{%\w+, *)(%\w+), *(%\w+)=>$1$3, $2')", 1),
              HasSubstr("edited modules"));
  EXPECT_THAT(Ingot(arguments, R"(DOUBLE_EDIT='bar\.sync\s+0;=>')", 99), HasSubstr("race"));
}

TEST_F(Cuda, TilesAreReadInWholeSectorsAndWithoutBankConflicts) {
  for (const auto& [type, size] : {std::pair("f16", 256), {"s8", 1024}}) {
    Write(Multiplied(type, size));
    const std::string report = Ingot("run p --random-inputs", "DOUBLE_CHECKS=0");
    const auto count = [&](const std::string& name) {
      return std::stod(report.substr(report.find("double: " + name) + name.size() + std::strlen("double: ")));
    };
    EXPECT_LE(count("sectors"), 1.1 * count("least sectors")) << type;
    EXPECT_LE(count("bank conflicts"), 0.05 * count("warp instructions")) << type;
  }
}

TEST_F(Cuda, WithoutTheLibraryProductsAreGenerated) {
  Write(Multiplied("f32", 768));
  EXPECT_THAT(Ingot("run p --random-inputs"), HasSubstr("double: products"));
  for (const char* lack : {"DOUBLE_NO_BLAS=1 DOUBLE_EXECUTE=0", "DOUBLE_NO_ALGORITHM=1 DOUBLE_EXECUTE=0"})
    EXPECT_THAT(Ingot("run p --random-inputs", lack), AllOf(HasSubstr("double: kernels"), Not(HasSubstr("products"))));
}

TEST_F(Cuda, Tf32OnlyWhereThePrecisionAllowsIt) {
  const auto multiplied = [&](const char* type, const char* settings) {
    folder_.Write(
        "p",
        fmt::format(
            "func.func @main(%a: {0}) -> {0} {{\n %c = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0]{1}"
            " : ({0}, {0}) -> {0}\n return %c : {0}\n}}",
            fmt::format("tensor<512x512x{}>", type), settings));
    return Ingot("run p --random-inputs");
  };
  EXPECT_THAT(multiplied("f32", ", precision = [DEFAULT, HIGH]"), HasSubstr("double: tf32 products 1."));
  EXPECT_THAT(multiplied("f32", ", precision = [DEFAULT, HIGHEST]"), HasSubstr("double: products 1."));
  EXPECT_THAT(multiplied("f32", ""), HasSubstr("double: products 1."));
  EXPECT_THAT(multiplied("bf16", ""), HasSubstr("double: bf16 products 1."));
}

TEST_F(Cuda, EachObstacleIsNamed) {
  Write(kNegate);
  for (const auto& [settings, message] : {std::pair("DOUBLE_DEVICES=0", "finds no device"),
                                          {"DOUBLE_VERSION=10020", "is for CUDA 10.2, and Ingot needs one for 11.4"},
                                          {"DOUBLE_CAPABILITY=52", "is sm_52, and Ingot needs sm_60"},
                                          {"DOUBLE_FREE_BYTES=6000", "needs 4000 bytes, which Double cannot spare"},
                                          {"DOUBLE_FAULTS=1", "CUDA failed while running a program"}}) {
    EXPECT_THAT(Ingot("run p --random-inputs", settings, 1), HasSubstr(message));
  }
  EXPECT_THAT(Ingot("run p --random-inputs", "DOUBLE_CAPABILITY=75"), HasSubstr("kernels 1."));
}

TEST_F(Cuda, EveryScheduleAssembles) {
  Write("x = f32[300,200] parameter(0)\n h = f16[300,200] parameter(1)\n i = s32[300,1] parameter(2)\n" +
        testing::Normalized(300, 200) + R"(
    t = f16[200,300] transpose(h), dimensions={1,0}
    sine = f16[200,300] sine(t)
    rest = f32[300,200] remainder(x, normalized)
    d = f32[300,300] dot(x, rest), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    thin = f32[12000,5] reshape(x)
    generated = f32[12000,12000] dot(thin, thin), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    running = f32[300,300] scan(d, zero), dimensions={1}, to_apply=add
    best = (f32[300,5], s32[300,5]) topk(running), k=5
    values = f32[300,5] get-tuple-element(best), index=0
    spectrum = c64[300,101] fft(x), fft_type=RFFT, fft_length={200}
    added = f32[300,200] scatter(x, i, rest), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
    ROOT all = (f16[200,300], f32[300,5], c64[300,101], f32[300,200], f32[12000,12000]) tuple(sine, values, spectrum, added, generated))");
  const std::string ptx = Ingot("show p --stage asm");
  EXPECT_THAT(ptx,
              AllOf(HasSubstr(".target sm_80"), HasSubstr("ld.global.v4.f32"), HasSubstr("ld.shared.v4.f32"),
                    HasSubstr("bar.sync"), HasSubstr("mul.rn.f32"), Not(HasSubstr(".ftz")), Not(HasSubstr(".approx"))));
  folder_.Write("p.ptx", ptx);
  for (const char* architecture : {"sm_80", "sm_90"})
    EXPECT_EQ(folder_.Run(fmt::format("'{}' -arch={} p.ptx", INGOT_PTXAS, architecture)), "");
}

}  // namespace
}  // namespace ingot

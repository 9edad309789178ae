// The cuda back end without a GPU: its host side against doubles of NVIDIA's libraries, and its PTX against ptxas.
#include <gmock/gmock.h>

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

  testing::Folder folder_;
};

constexpr const char* kNegate = "x = f32[1000] parameter(0)\n y = f32[1000] negate(x)";
constexpr const char* kThreeKernels = R"(
  square = f32[40,40] dot(state, state), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  next = f32[40,40] dot(square, square), lhs_contracting_dims={1}, rhs_contracting_dims={1})";

TEST_F(Cuda, ArraysGoThereAndBack) {
  Write("x = s32[3] parameter(0)\n c = s32[2] constant({7, 8})\n y = (s32[3], s32[2]) tuple(x, c)");
  EXPECT_THAT(Ingot("run p '{1,2,3}'"), AllOf(HasSubstr("{1, 2, 3}"), HasSubstr("{7, 8}")));
  EXPECT_THAT(Ingot("devices", "DOUBLE_DEVICES=2"), HasSubstr("1: Double, 1024 MiB, sm_90"));
}

TEST_F(Cuda, ACountedLoopIsReplayedAsAGraphAndNeverRead) {
  Write(testing::RunLoop("f32[40,40]"), testing::CountedLoop("f32[40,40]", 100, kThreeKernels));
  EXPECT_THAT(Ingot("run p --random-inputs"), AllOf(HasSubstr("graphs 1."), HasSubstr("replays 99."),
                                                    HasSubstr("kernels 300."), HasSubstr("reads 1.")));
}

TEST_F(Cuda, ABoundThatIsAnArgumentIsReadOnce) {
  const std::string states = "i = s32[] parameter(0)\n n = s32[] parameter(1)\n";
  Write(states + "loop = (s32[], s32[]) while(i, n), condition=condition, body=body",
        "condition {\n" + states + "ROOT go = pred[] compare(i, n), direction=LT\n}\nbody {\n" + states +
            "two = s32[] constant(2)\n j = s32[] add(i, two)\n ROOT next = (s32[], s32[]) tuple(j, n)\n}");
  EXPECT_THAT(Ingot("run p 3 50"), AllOf(HasSubstr("kernels 24."), HasSubstr("reads 4.")));
}

TEST_F(Cuda, RunsReuseTheirMemory) {
  Write(kNegate);
  // The warm-up's constants and the program's share one block. The others are the scratch, the argument and the result.
  EXPECT_THAT(Ingot("bench p --random-inputs --seconds 0.01"), HasSubstr("allocations 4."));
}

TEST_F(Cuda, TheLibraryMultipliesInEveryOrientation) {
  for (const auto& [a, b, summed_a, summed_b] : std::vector<std::tuple<const char*, const char*, int, int>>{
           {"2,150,170", "2,170,190", 2, 1}, {"2,170,150", "2,170,190", 1, 1}, {"2,150,170", "2,190,170", 2, 2}}) {
    Write(fmt::format(
        "a = f32[{}] parameter(0)\n b = f32[{}] parameter(1)\n c = f32[2,150,190] dot(a, b), lhs_batch_dims={{0}}, "
        "rhs_batch_dims={{0}}, lhs_contracting_dims={{{}}}, rhs_contracting_dims={{{}}}",
        a, b, summed_a, summed_b));
    EXPECT_THAT(Ingot("run p --random-inputs --verify"),
                AllOf(HasSubstr("double: products"), Not(HasSubstr("double: kernels"))));
  }
  for (const char* lack : {"DOUBLE_NO_BLAS=1", "DOUBLE_NO_ALGORITHM=1"})
    EXPECT_THAT(Ingot("run p --random-inputs", lack), AllOf(HasSubstr("kernels 1."), Not(HasSubstr("products"))));
}

TEST_F(Cuda, Tf32OnlyWhereThePrecisionAllowsIt) {
  const auto multiplied = [&](const char* type, const char* settings) {
    folder_.Write(
        "p",
        fmt::format(
            "func.func @main(%a: {0}) -> {0} {{\n %c = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0]{1}"
            " : ({0}, {0}) -> {0}\n return %c : {0}\n}}",
            fmt::format("tensor<208x208x{}>", type), settings));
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

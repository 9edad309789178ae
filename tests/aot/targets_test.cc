// Object files for every target, run and compared with the interpreter.
#include <gmock/gmock.h>

#include "aot/compile.h"
#include "codegen/machine.h"
#include "support/compare.h"
#include "support/errors.h"
#include "support/linked.h"
#include "support/programs.h"

namespace ingot::aot {
namespace {

using testing::Program;

constexpr const char* kGemm = R"(
  a = f32[53,70] parameter(0)
  w = f32[191,70] parameter(1)
  ROOT c = f32[53,191] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={1})";

struct Target {
  const char* triple;
  const char* cpu;
};

class TargetTest : public ::testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    const auto [triple, cpu] = GetParam();
    if (*triple == '\0' && !codegen::DescribeMachine(cpu).runs_here) GTEST_SKIP() << "this processor lacks " << cpu;
  }
  static std::string Compare(const ir::GraphPtr& graph, const char* backend = testing::kLinked,
                             testing::Flavor flavor = testing::Flavor::kTame) {
    return testing::CompareOnRandomInputs(
        graph, {.backend = backend, .threads = 3, .cpu = GetParam().cpu, .target = GetParam().triple}, flavor);
  }
};

TEST_P(TargetTest, MatrixProducts) {
  EXPECT_EQ(Compare(Program(kGemm)), "");
  EXPECT_EQ(Compare(Program(kGemm), testing::kFrozen), "");
}

TEST_P(TargetTest, Convolution) {
  EXPECT_EQ(Compare(Program(R"(
    x = f32[1,12,13,19] parameter(0)
    k = f32[64,19,3,3] parameter(1)
    ROOT y = f32[1,12,13,64] convolution(x, k), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_oi01->b01f)"),
                    testing::kFrozen),
            "");
}

TEST_P(TargetTest, ReductionsAndSort) {
  EXPECT_EQ(Compare(Program(R"(
    x = f32[130,301] parameter(0)
    zero = f32[] constant(0)
    rows = f32[130] reduce(x, zero), dimensions={1}, to_apply=add
    columns = f32[301] reduce(x, zero), dimensions={0}, to_apply=max
    sorted = f32[130,301] sort(x), dimensions={1}, to_apply=less
    ROOT all = (f32[130], f32[301], f32[130,301]) tuple(rows, columns, sorted))",
                            "less {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n"
                            " ROOT r = pred[] compare(a, b), direction=LT\n}")),
            "");
}

TEST_P(TargetTest, Loop) {
  const std::string body = "twice = s32[37] add(state, state)\n next = s32[37] reverse(twice), dimensions={0}";
  EXPECT_EQ(Compare(Program(testing::RunLoop("s32[37]"), testing::CountedLoop("s32[37]", 21, body))), "");
}

// LLVM would call a library for these where an instruction is missing.
TEST_P(TargetTest, RoundingAndConversions) {
  EXPECT_EQ(Compare(Program(R"(
    x = f32[1001] parameter(0)
    y = f64[1001] parameter(1)
    a = f32[1001] floor(x)
    b = f32[1001] round-nearest-even(x)
    c = f64[1001] ceil(y)
    d = f64[1001] round-nearest-afz(y)
    e = f16[1001] convert(y)
    f = u64[1001] convert(x)
    g = f32[1001] convert(e)
    ROOT all = (f32[1001], f32[1001], f64[1001], f64[1001], u64[1001], f32[1001]) tuple(a, b, c, d, f, g))"),
                    testing::kLinked, testing::Flavor::kWild),
            "");
}

INSTANTIATE_TEST_SUITE_P(Aot, TargetTest,
                         ::testing::Values(Target{"", "baseline"}, Target{"", "avx2"}, Target{"", "avx512"},
                                           Target{"aarch64-linux-gnu", "cortex-a76"}, Target{"wasm32-wasi", ""}),
                         [](const auto& test) {
                           const std::string_view triple = test.param.triple;
                           return std::string(triple.empty() ? test.param.cpu : triple.substr(0, triple.find('-')));
                         });

TEST(Aot, EachSystemGetsItsObjectFormat) {
  const auto object = [](const std::string& body, const Options& options) {
    std::string first;
    Compile({{{Program(body)}}}, "m", options, false, [&](const Files& files) { first = files.object[0]; });
    return first;
  };
  const auto start = [&](const char* target) { return object(kGemm, {.target = target}); };
  EXPECT_THAT(start("aarch64-linux-android24"), ::testing::StartsWith("\177ELF"));
  EXPECT_THAT(start("arm64-apple-ios"), ::testing::StartsWith("\xCF\xFA\xED\xFE"));
  EXPECT_THAT(start("x86_64-apple-macos"), ::testing::StartsWith("\xCF\xFA\xED\xFE"));
  for (const char* target :
       {"x86_64-pc-windows-msvc", "riscv64-linux-gnu", "wasm64", "nvptx64-nvidia-cuda", "nonsense"})
    EXPECT_REFUSED(start(target), "cannot generate code for the target");
  EXPECT_REFUSED(object(kGemm, {.cpu = "avx2", .target = "aarch64-linux-gnu"}), "not a processor");
  EXPECT_REFUSED(object("x = f32[1100000000] parameter(0)", {.target = "wasm32"}), "4 GiB");
}

}  // namespace
}  // namespace ingot::aot

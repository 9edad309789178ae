// Runs the ingot program as a user does.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "formats/arrays/arrays.h"
#include "support/data.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr std::string_view kSum = "f32[2,3]\n{{11, 22, 33},\n {14, 25, 36}}\n";

class CommandTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "ingot-test-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    for (const char* data : {"arrays", "stablehlo", "hlo"}) fs::copy(testing::DataPath(data), folder_);
  }
  void TearDown() override { fs::remove_all(folder_); }

  // What it prints on both streams, in a folder that has the files of tests/data.
  std::string Ingot(const std::string& arguments, int expected_status = 0) const {
    const std::string command =
        fmt::format("cd '{}' && '{}' >printed 2>&1 {}", folder_.string(), INGOT_COMMAND, arguments);
    const int status = std::system(command.c_str());
    const std::string printed = Read("printed");
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status) << arguments << "\n" << printed;
    return printed;
  }
  std::string Read(const std::string& name) const { return formats::ReadFile(folder_ / name, 1 << 30, "expected"); }
  void Write(const std::string& name, const std::string& text) const { std::ofstream(folder_ / name) << text; }
  // A program that returns its one parameter.
  void WriteIdentity(const std::string& shape) const {
    Write("same.hlo", "ENTRY e { x = " + shape + " parameter(0) }");
  }

  fs::path folder_;
};

TEST_F(CommandTest, InputsInEveryFormGiveTheSameResult) {
  for (const char* inputs : {"version1.npy 'f32[3] {10,20,30}'", "fortran.npy '{10, 20, 30}'",
                             "'[[1,2,3],[4,5,6]]' '[10,20,30]'", "stored.npz", "compressed.npz", "named.safetensors",
                             "- '{10,20,30}' < big_endian.npy", "float64.npy 's8[3] {10,20,30}' --convert-inputs",
                             "stored.npz --backend interpreter", "stored.npz --threads 3 --fast-math"}) {
    EXPECT_EQ(Ingot(std::string("run add_bias.mlir ") + inputs), kSum) << inputs;
  }
  EXPECT_EQ(Ingot("run - stored.npz < add_bias.mlir"), kSum);
}

TEST_F(CommandTest, GradientsTakeCotangentsAfterTheParameters) {
  Write("grad.hlo", Ingot("grad add_bias.mlir"));
  EXPECT_EQ(Ingot("run grad.hlo '{{0,0,0},{0,0,0}}' '{0,0,0}' '{{1,2,3},{4,5,6}}'"),
            "0: f32[2,3]\n{{1, 2, 3},\n {4, 5, 6}}\n1: f32[3] {5, 7, 9}\n");
  EXPECT_THAT(Ingot("grad add_bias.mlir --weights-to w.safetensors", 1), HasSubstr("is for ONNX models"));
}

TEST_F(CommandTest, AGradientFailsRatherThanCutALoopShort) {
  Write("doubling.hlo",
        "small { x = f32[] parameter(0)\n n = f32[] constant(100)\n ROOT go = pred[] compare(x, n), direction=LT }\n"
        "twice { x = f32[] parameter(0)\n ROOT y = f32[] add(x, x) }\n"
        "ENTRY e { x = f32[] parameter(0)\n ROOT y = f32[] while(x), condition=small, body=twice }");
  EXPECT_THAT(Ingot("grad doubling.hlo", 1), HasSubstr("while(f32[]): cannot be differentiated"));
  Write("grad.hlo", Ingot("grad doubling.hlo --max-steps 6 --with-results"));
  EXPECT_EQ(Ingot("run grad.hlo 3 1"), "0: f32[] 192\n1: f32[] 64\n");
  EXPECT_THAT(Ingot("run grad.hlo 1 1", 1), HasSubstr("needs more than the 6 steps"));
}

TEST_F(CommandTest, EstimatesAndSchedulesAreForTheMachineThatIsNamed) {
  Write("product.hlo",
        "ENTRY e { x = f32[2048,2048] parameter(0)\n"
        "ROOT y = f32[2048,2048] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
  Write("many.json", R"({"cores": 16})");
  const auto estimate = [&](const std::string& options) {
    return nlohmann::json::parse(Ingot("estimate product.hlo --json " + options));
  };
  const nlohmann::json one = estimate("--threads 1");
  EXPECT_EQ(one["launches"], 1);
  EXPECT_EQ(
      one["temp_bytes"],
      nlohmann::json::parse(Ingot("bench product.hlo --random-inputs --json --seconds 0 --threads 1"))["temp_bytes"]);
  EXPECT_LT(estimate("--machine many.json")["seconds"].get<double>(), one["seconds"].get<double>() / 8);
  EXPECT_THAT(Ingot("show product.hlo --stage schedule --machine many.json"), HasSubstr("on 16 threads"));
  EXPECT_THAT(Ingot("show product.hlo --stage asm --machine graviton3"), HasSubstr("fmla"));
  EXPECT_EQ(Ingot("run add_bias.mlir stored.npz --machine many.json"), kSum);
  EXPECT_THAT(Ingot("estimate product.hlo --machine zen9", 1), HasSubstr("neither a file nor one of zen3"));
  EXPECT_THAT(Ingot("estimate product.hlo --machine h100 --backend cpu", 1), HasSubstr("is a GPU"));
  EXPECT_THAT(Ingot("estimate product.hlo --backend interpreter", 1), HasSubstr("does not use Ingot's"));
}

TEST_F(CommandTest, BareNumbersTakeTheTypeOfTheirParameter) {
  WriteIdentity("(f64[], s8[], pred[], c64[])");
  EXPECT_EQ(Ingot("run same.hlo -2.5e-3 -128 true '(1,2)'"),
            "0: f64[] -0.0025\n1: s8[] -128\n2: pred[] true\n3: c64[] (1, 2)\n");
  EXPECT_THAT(Ingot("run same.hlo 1 128 true 1", 1), HasSubstr("'128' is not a value of type s8"));
}

TEST_F(CommandTest, LiteralsAreReadAsPythonPrintsThem) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"pred[]", "True", "true"},
      {"pred[2]", "[ True False]", "{true, false}"},
      {"f32[]", "np.float32(1.5)", "1.5"},
      {"f32[]", "Array(2., dtype=float32, weak_type=True)", "2"},
      {"f32[4]", "[ 1.e-01 -2.e+00     nan    -inf]", "{0.1, -2, nan, -inf}"},
      {"f32[2]", "tensor([1., 2.], grad_fn=<AddBackward0>)", "{1, 2}"},
      {"s32[2]", "(1, 2)", "{1, 2}"},
      {"s32[2]", "[np.int64(1), np.int64(2)]", "{1, 2}"},
      {"s32[2,1]", "array([[1],\n       [2]], shape=(2, 1), dtype=int32)", "{{1},\n {2}}"},
      {"c64[]", "(1-2j)", "(1, -2)"},
      {"c64[]", "3j", "(0, 3)"},
      {"c64[3]", "[1. +2.e-1j 3.5-1.j 4.]", "{(1, 0.2), (3.5, -1), (4, 0)}"},
      {"c64[2]", "{(1,2), (3,4)}", "{(1, 2), (3, 4)}"},
  };
  for (const auto& [shape, literal, values] : cases) {
    WriteIdentity(shape);
    EXPECT_THAT(Ingot(fmt::format("run same.hlo '{}'", literal)), ::testing::EndsWith(std::string(values) + "\n"));
  }
  EXPECT_THAT(Ingot("run same.hlo '[1 ... 2]'", 1), HasSubstr("elements left out"));
}

TEST_F(CommandTest, ConvertingInputsOnlyRoundsFloats) {
  for (const auto& [shape, literal] : {std::pair("s32[]", "s64[] 4294967301"),
                                       {"u8[]", "s8[] -1"},
                                       {"s32[]", "f32[] 1.5"},
                                       {"s32[]", "f32[] nan"},
                                       {"pred[]", "s32[] 2"},
                                       {"f16[]", "f32[] 1e6"},
                                       {"f32[]", "c64[] (1,0.1)"}}) {
    WriteIdentity(shape);
    EXPECT_THAT(Ingot(fmt::format("run same.hlo '{}' --convert-inputs", literal), 1), HasSubstr("cannot hold"));
  }
  WriteIdentity("(bf16[], s8[], f32[])");
  EXPECT_EQ(Ingot("run same.hlo 'f64[] 1.001' 'f32[] -3' 'f64[] -inf' --convert-inputs"),
            "0: bf16[] 1\n1: s8[] -3\n2: f32[] -inf\n");
}

TEST_F(CommandTest, ArraysAndParametersWithOtherNamesAreNotPairedInOrder) {
  const auto write = [&](const char* first, const char* second) {
    Write("p.hlo",
          fmt::format("ENTRY e {{ a = f32[3] parameter(0), name=\"{}\"\n b = f32[2,3] parameter(1), name=\"{}\" }}",
                      first, second));
  };
  for (const char* command : {"run p.hlo named.safetensors", "compile p.hlo --weights named.safetensors -o m"}) {
    write("offset", "input");
    EXPECT_THAT(Ingot(command, 1), ::testing::ContainsRegex("arrays '.*bias', 'x'.* parameters 'offset', 'input'"));
    write("offset", "x");
    EXPECT_THAT(Ingot(command, 1), ::testing::ContainsRegex("arrays '.*bias'.* parameters 'offset'"));
    write("Arg_0.1", "args[1]");
    Ingot(command);
  }
  Write("p.hlo", "ENTRY e { b = f32[2,3] parameter(0), name=\"x\" }");
  EXPECT_THAT(Ingot("compile p.hlo --weights named.safetensors -o m"), ::testing::ContainsRegex("left out: '.*bias'"));
}

TEST_F(CommandTest, RandomNumbersRepeatOnlyWithASeed) {
  Write("rng.hlo",
        "ENTRY e { a = f32[] constant(0)\n b = f32[] constant(1)\n r = f32[4] rng(a, b), distribution=rng_uniform }");
  EXPECT_NE(Ingot("run rng.hlo"), Ingot("run rng.hlo"));
  const std::string seeded = Ingot("run rng.hlo --seed 7");
  EXPECT_NE(Ingot("run rng.hlo --seed 8"), seeded);
  setenv("INGOT_SEED", "7", 1);
  EXPECT_EQ(Ingot("run rng.hlo"), seeded);
  unsetenv("INGOT_SEED");
  EXPECT_THAT(Ingot("bench rng.hlo --seconds nan", 2), HasSubstr("seconds"));
}

TEST_F(CommandTest, FilesHaveNoNameUntilTheyAreWhole) {
  formats::FileWriter writer;
  writer.Add(folder_ / "out/a", {"text"});
  EXPECT_TRUE(fs::is_empty(folder_ / "out"));
  writer.Commit();
  EXPECT_EQ(Read("out/a"), "text");
}

TEST_F(CommandTest, MismatchedInputsAreExplained) {
  EXPECT_EQ(Ingot("run add_bias.mlir float64.npy '{1,2,3}'", 1),
            "ingot: float64.npy is f64[2,3] (NumPy's float64), but parameter 0 (x) is f32[2,3]; --convert-inputs "
            "converts f64 to f32\n");
  EXPECT_THAT(Ingot("run add_bias.mlir version1.npy version1.npy", 1),
              HasSubstr("is f32[2,3], but parameter 1 (params['bias']) is f32[3]"));
  EXPECT_THAT(Ingot("run add_bias.mlir version1.npy", 1),
              HasSubstr("takes 2 inputs (f32[2,3], f32[3]), but 1 was given"));
  EXPECT_THAT(Ingot("run add_bias.mlir bfloat16.npy '{1,2,3}'", 1), HasSubstr("2-byte elements"));
  EXPECT_THAT(Ingot("run add_bias.mlir absent.npy 1", 1), HasSubstr("absent.npy: cannot open it"));
  EXPECT_THAT(Ingot("run version1.npy", 1), HasSubstr("a program was expected"));
  EXPECT_THAT(Ingot("run .", 1), HasSubstr("cannot read it"));
}

TEST_F(CommandTest, ResultsAreWrittenAsNumpyWouldWriteThem) {
  WriteIdentity("(f32[2,3], (bf16[2,3]))");
  Ingot("run same.hlo fortran.npy bfloat16.npy --output-dir new/out");
  EXPECT_EQ(Read("new/out/0.npy"), Read("version1.npy"));
  EXPECT_EQ(Read("new/out/1.npy"), Read("bfloat16.npy"));
}

TEST_F(CommandTest, ResultsAreWrittenWholeOrNotAtAll) {
  fs::create_directories(folder_ / "out/1.npy");
  Write("out/0.npy", "earlier");
  EXPECT_THAT(Ingot("run control_flow.mlir --output-dir out", 1), HasSubstr("1.npy: cannot write it"));
  EXPECT_EQ(Read("out/0.npy"), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "out"), {}), 2);
  EXPECT_THAT(Ingot("run control_flow.mlir > /dev/full", 1), HasSubstr("cannot write to standard output"));
}

TEST_F(CommandTest, LongArraysAreShortened) {
  Write("iota.hlo", "ENTRY e { x = s32[1000] iota(), iota_dimension=0 }");
  EXPECT_EQ(Ingot("run iota.hlo"), "s32[1000] {0, 1, 2, ..., 997, 998, 999}\n");
}

TEST_F(CommandTest, WhatExceedsALimitIsRefusedBeforeItIsRead) {
  Write("huge.mlir", "");
  fs::resize_file(folder_ / "huge.mlir", kMaxProgramBytes + 1);
  EXPECT_THAT(Ingot("show huge.mlir", 1), HasSubstr("the limit of 2 GiB"));
  Write("iota.hlo", "ENTRY e { x = s32[1000000,1000000,1000] iota(), iota_dimension=0 }");
  for (const char* command : {"run iota.hlo", "bench iota.hlo"}) EXPECT_THAT(Ingot(command, 1), HasSubstr("needs"));
}

TEST_F(CommandTest, CheckCountsFilesAndNamesFailures) {
  Write("wrong.mlir",
        "func.func @a() { return }\n// -----\nfunc.func @b() {\n%x = stablehlo.iota dim = 0 : tensor<2xi32>\n"
        "check.expect_eq_const %x, dense<[0, 2]> : tensor<2xi32>\nreturn }");
  EXPECT_EQ(Ingot("check checked.mlir"), "1 passed, 0 failed\n");
  EXPECT_EQ(Ingot("check checked.mlir wrong.mlir absent.mlir", 1),
            "FAIL wrong.mlir:5:1: check.expect_eq: 1 of 2 values of s32[2] differ; element 1 is 1, expected 2\n"
            "FAIL absent.mlir: cannot open it: No such file or directory\n1 passed, 2 failed\n");
}

TEST_F(CommandTest, VerifyAcceptsCompiledCode) {
  for (const char* program : {"control_flow.mlir", "dumped.hlo", "every_op.hlo"}) {
    EXPECT_THAT(Ingot(fmt::format("run {} --random-inputs --verify", program)),
                HasSubstr("agree with the interpreter"));
  }
}

TEST_F(CommandTest, BenchReportsItsFigures) {
  const std::string json = Ingot("bench add_bias.mlir --random-inputs --seconds 0 --json");
  for (const char* key : {"compile_seconds", "median_seconds", "temp_bytes", "kernels"}) {
    EXPECT_THAT(json, ::testing::ContainsRegex(fmt::format("\"{}\":[0-9]", key)));
  }
  EXPECT_THAT(Ingot("bench add_bias.mlir --random-inputs --seconds 0 --profile"), HasSubstr("GFLOP/s"));
}

TEST_F(CommandTest, ShowPrintsEachStage) {
  Write("shown.hlo", Ingot("show add_bias.mlir"));
  EXPECT_EQ(Ingot("run shown.hlo compressed.npz"), kSum);
  Write("optimized.hlo", Ingot("show add_bias.mlir --stage optimized"));
  EXPECT_EQ(Ingot("run optimized.hlo stored.npz"), kSum);
  EXPECT_THAT(Ingot("show add_bias.mlir --stage llvm"), HasSubstr("fadd"));
  for (const char* stage : {"memory", "kernels", "asm"})
    EXPECT_NE(Ingot(fmt::format("show add_bias.mlir --stage {}", stage)), "");
}

TEST_F(CommandTest, WrongUsageHasItsOwnStatus) {
  for (const char* arguments : {"", "frobnicate", "run", "run add_bias.mlir --threads 0", "run add_bias.mlir --unknown",
                                "show add_bias.mlir --stage nowhere", "bench add_bias.mlir --seconds soon", "check"}) {
    EXPECT_THAT(Ingot(arguments, 2), HasSubstr("--help")) << arguments;
  }
  for (const char* command : {"", "run", "bench", "show", "check"})
    EXPECT_THAT(Ingot(fmt::format("{} --help", command)), HasSubstr("Example"));
  EXPECT_THAT(Ingot("devices"), HasSubstr("interpreter"));
  EXPECT_THAT(Ingot("run control_flow.mlir --backend abacus", 1), HasSubstr("interpreter"));
}

}  // namespace
}  // namespace ingot

#include <gmock/gmock.h>

#include <regex>

#include "cli/host.h"
#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "interpreter/interpreter.h"
#include "ir/rewrite.h"
#include "support/data.h"

namespace ingot::formats {
namespace {

using testing::DataFile;
using ::testing::HasSubstr;
using testing::Repeated;
using enum StatusCode;

// `body` is the second line of a function of %x.
std::string Function(const std::string& body, const std::string& type = "tensor<2xf32>") {
  return fmt::format("func.func @main(%x: {}) {{\n{}\nreturn\n}}", type, body);
}

std::string Refusal(StatusCode code, const std::string& text) {
  return testing::MessageOf(code, [&] { ReadProgram(text, "p.mlir"); });
}

TEST(Stablehlo, RegionsCaptureOuterValues) {
  const ir::GraphPtr graph = ReadProgram(DataFile("stablehlo/control_flow.mlir"), "p.mlir");
  EXPECT_EQ(interpreter::Evaluate(*graph, {}).ToString(), "(s32[] 3, f32[2] {0, 20})");
}

TEST(Stablehlo, StoredCallsOfLapackThroughPythonBecomeOps) {
  const std::string text = R"(func.func @main() -> (tensor<2x2xf32>, tensor<2xf32>) {
    %a = stablehlo.constant dense<[[5.0, 9.0], [0.0, 3.0]]> : tensor<2x2xf32>
    %r:2 = stablehlo.custom_call @ingot.python(%a) {backend_config = "lapack1 [\22eigh\22, {\22lower\22: true, \22sort_eigenvalues\22: true, \22subset_by_index\22: null}, [[[2, 2], \22float32\22], [[2, 2], \22float32\22], [[2], \22float32\22]]]", has_side_effect = false} : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
    return %r#0, %r#1 : tensor<2x2xf32>, tensor<2xf32>
  })";
  const std::string hlo = R"(ENTRY main {
    a = f32[2,2] constant({{5, 9}, {0, 3}})
    ROOT r = (f32[2,2], f32[2]) host-call(a), kind=custom_call, name="ingot.python", config="lapack1 [\"eigh\", {\"lower\": true}, []]", operand_shapes={(f32[2,2])}, result_shape={(f32[2,2], f32[2])}, has_effects=false
  })";
  for (const std::string& program : {text, hlo})
    EXPECT_EQ(interpreter::Evaluate(*ReadProgram(program, "p"), {}).ToString(),
              "(f32[2,2] {{0, 1}, {1, 0}}, f32[2] {3, 5})");
}

TEST(Stablehlo, DamagedCallsOfFactorizationsAreRefused) {
  const auto refusal = [](const std::string& call) {
    return Refusal(kInvalidArgument,
                   Function("%0 = stablehlo.custom_call " + call + " : (tensor<2xf32>) -> tensor<2xf32>"));
  };
  EXPECT_THAT(refusal("@lapack_sgetrf_ffi(%x)"), HasSubstr("expected matrices, found f32[2]"));
  EXPECT_THAT(refusal("@lapack_sgtsv_ffi(%x)"), HasSubstr("has 1 operands, expected 4"));
  EXPECT_THAT(refusal("@lapack_spotrf_ffi(%x) {mhlo.backend_config = {}}"), HasSubstr("uplo"));
  EXPECT_THAT(refusal("@ingot.factorization(%x) {backend_config = \"[3\"}"), HasSubstr("not those of a factorization"));
}

TEST(Stablehlo, EntryIsChosenByName) {
  const std::string text = DataFile("stablehlo/control_flow.mlir");
  EXPECT_EQ(interpreter::Evaluate(*ReadProgram(text, "p.mlir", "twice"), {Literal::R0(21)}).ToString(), "s32[] 42");
  EXPECT_THAT(testing::MessageOf(kInvalidArgument, [&] { ReadProgram(text, "p.mlir", "thrice"); }),
              HasSubstr("no function @thrice; choose the entry among @main, @twice"));
}

TEST(Stablehlo, LocationsGiveTheInnermostSourceLine) {
  const ir::GraphPtr graph = ReadProgram(DataFile("stablehlo/add_bias.mlir"), "p.mlir");
  EXPECT_EQ(graph->root()->location.ToString(), "model.py:7:11");
  EXPECT_EQ(graph->root()->operands[1]->location.ToString(), "p.mlir:6:5");
  EXPECT_EQ(graph->parameters()[0]->Get<ir::ParameterInfo>().name, "x");
}

TEST(Stablehlo, CompositionsAndConstantsGiveTheirKnownValues) {
  const std::vector<ir::GraphPtr> tests = ReadTests(DataFile("stablehlo/checked.mlir"), "p.mlir");
  ASSERT_EQ(tests.size(), 3);
  cli::CheckingHost host;
  for (const ir::GraphPtr& test : tests) {
    EXPECT_TRUE(test->has_effects());
    EXPECT_EQ(Guard([&] { interpreter::Evaluate(*test, {}, &host); }).message(), "");
  }
}

TEST(Stablehlo, TestsHideTheirConstantsExceptInCombiners) {
  const auto is_barrier = [](const ir::Node& node) { return node.op == ir::Op::kBarrier; };
  const ir::GraphPtr test = ReadTests(DataFile("stablehlo/checked.mlir"), "p.mlir")[1];
  const ir::Value reduce = *std::ranges::find(test->nodes(), ir::Op::kReduce, &ir::Node::op);
  EXPECT_TRUE(is_barrier(*reduce->operands[0]->operands[0]));
  EXPECT_FALSE(ir::AnyNode(*reduce->regions[0], is_barrier));
}

TEST(Stablehlo, HowTheTextWasSavedDoesNotMatter) {
  const std::string clean = DataFile("stablehlo/control_flow.mlir");
  const auto replaced = [&](const char* from, const char* to) {
    return std::regex_replace(clean, std::regex(from), to);
  };
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text : {"\xEF\xBB\xBF" + clean, replaced("\n", "\r\n"), replaced("\n", "\r"),
                                  replaced(" ", "\t"), replaced("\n", " // %x > {\n\n"), replaced(" ", "\xC2\xA0"),
                                  replaced("%\\w+ ", "\x1B[1;32m$&\x1B[0m"), utf16}) {
    EXPECT_EQ(interpreter::Evaluate(*ReadProgram(text, "p.mlir"), {}).ToString(), "(s32[] 3, f32[2] {0, 20})");
  }
}

TEST(Stablehlo, Utf16KeepsEveryLetterOfAName) {
  const std::u16string text = u"\uFEFFfunc.func @main(%x: tensor<f32> loc(\"gr\u00F6\u00DFe\U0001D465\")) { return }";
  std::string bytes(reinterpret_cast<const char*>(text.data()), 2 * text.size());
  for (int order = 0; order < 2; ++order) {
    EXPECT_EQ(ReadProgram(bytes, "p.mlir")->parameters()[0]->Get<ir::ParameterInfo>().name,
              "gr\u00F6\u00DFe\U0001D465");
    for (size_t i = 0; i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
  }
  EXPECT_THAT(Refusal(kInvalidArgument, bytes + "x"), HasSubstr("damaged at byte"));
}

TEST(Stablehlo, AProductsAlgorithmRoundsItsOperandsInBothFormats) {
  const std::string stablehlo = R"(func.func @main(%x: tensor<1xf32>) -> tensor<f32> {
    %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = bf16,
      rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1,
      num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<1xf32>, tensor<1xf32>) -> tensor<f32>
    return %0 : tensor<f32> })";
  const std::string hlo = R"(ENTRY e { x = f32[1] parameter(0)
    d = f32[] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32 })";
  for (const std::string& text : {stablehlo, hlo})
    EXPECT_EQ(interpreter::Evaluate(*ReadProgram(text, "p"), {Literal::R1<float>({3.001F})}).ToString(), "f32[] 9");
}

TEST(Stablehlo, ASplatIsNotWrittenOut) {
  const std::string type = "tensor<1000000x1000000xf32>";
  const ir::GraphPtr graph = ReadProgram(
      fmt::format("func.func @main() -> {0} {{ %0 = stablehlo.constant dense<1.5> : {0} return %0 : {0} }}", type), "");
  EXPECT_EQ(graph->root()->op, ir::Op::kBroadcast);
}

TEST(StablehloErrors, GiveThePlaceTheOperationAndTheShapes) {
  EXPECT_EQ(
      Refusal(kInvalidArgument, Function("%0 = stablehlo.negate %x : tensor<3xf32> loc(\"f.py\":4:1)")),
      "p.mlir:2:1: stablehlo.negate: result 0 is declared as f32[3], but its operands give f32[2] (from f.py:4:1)");
  EXPECT_THAT(Refusal(kInvalidArgument, Function("%i = stablehlo.iota dim = 0 : tensor<3xf32>\n"
                                                 "  %0 = stablehlo.add %x, %i : tensor<2xf32>")),
              ::testing::StartsWith("p.mlir:3:3: stablehlo.add(f32[2], f32[3]): "));
}

TEST(StablehloErrors, MalformedText) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "the program is empty"},
      {R"mlir("builtin.module"() ({ ^bb0(%a: tensor<f32>): func.func @main() -> tensor<f32> { return %a : tensor<f32> } }) : () -> ())mlir",
       "expected a module without arguments"},
      {"func.func @main(", "1:17: expected '%', found the end of the text"},
      {Function("%0 = stablehlo.abs %y : tensor<2xf32>"), "2:20: %y is not defined"},
      {Function("%x = stablehlo.abs %x : tensor<2xf32>"), "%x is defined twice"},
      {Function("%0 = stablehlo.abs %x#1 : tensor<2xf32>"), "none has the number 1"},
      {Function("%0 = stablehlo.add %x : tensor<2xf32>"), "it has 1 operands, expected 2"},
      {Function("%0 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<2x2xf32>"),
       "operand 0 is f32[2], but is used as f32[4]"},
      {Function("%0 = \"stablehlo.transpose\"(%x) : (tensor<2xf32>) -> tensor<2xf32>"), "'permutation' is missing"},
      {Function("%0 = stablehlo.compare LESS, %x, %x : tensor<2xi1>"), "expected one of EQ, NE, LT"},
      {Function("%0 = stablehlo.constant dense<[1, 2]> : tensor<3xi32>"), "has 2 entries, expected 3"},
      {Function("%0 = stablehlo.constant dense<256> : tensor<ui8>"), "'256' is not a value of type u8"},
      {Function("%0 = stablehlo.constant dense<\"0x00\"> : tensor<2xf32>"), "but f32[2] takes 8 bytes"},
      {Function("%0 = stablehlo.constant dense<[1]> : tensor<99999999999xi8>"), "too few values"},
      {Function("%0 = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>"), "were left out"},
      {Function("call @f() : () -> ()"), "there is no function @f"},
      {"func.func @main() -> tensor<f32> { return }", "declared to return (f32[])"},
      {"func.func @main() { }", "must end with a return"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Refusal(kInvalidArgument, text), HasSubstr(message)) << text;
}

TEST(StablehloErrors, WhatIsUnsupportedIsRefusedByName) {
  const std::pair<std::string, std::string> cases[] = {
      {Function("", "tensor<*xf32>"), "unknown rank"},
      {Function("", "tensor<2x!quant.uniform<i3:f32, 0.5>>"), "cannot be stored as 'i3'"},
      {Function("", "tensor<2xf80>"), "'f80'"},
      {Function("%0 = tosa.add %x <anything"), "tosa.add: this operation is unknown"},
      {Function("\"stablehlo.send\"(%x) : (tensor<2xf32>) -> ()"), "send: this kind of communication between devices"},
      {Function("stablehlo.custom_call @lapack_sgetrf() : () -> ()"), "for the platform 'ingot'"},
      {Function("stablehlo.custom_call @cu_threefry2x32() : () -> ()"), "'cu_threefry2x32' is not supported"},
      {Function("call @main(%x) : (tensor<2xf32>) -> ()"), "recursion"},
      {Function("%0 = stablehlo.negate %x {saturate = true} : tensor<2xf32>"), "the attribute 'saturate'"},
      {Function("%0 = stablehlo.log %x {result_accuracy = #stablehlo.result_accuracy<ulps = 1, mode = "
                "#stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<2xf64>",
                "tensor<2xf64>"),
       "result_accuracy"},
      {"module attributes {mhlo.num_partitions = 8 : i32} { func.func @main() { return } }", "several devices"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Refusal(kUnimplemented, text), HasSubstr(message)) << text;
}

// Function i calls function i + 1 `fan` times.
std::string CallTree(int depth, int fan) {
  std::string text =
      "func.func @main() -> tensor<f32> { %c = stablehlo.constant dense<1.0> : tensor<f32>\n"
      "%r = call @f0(%c) : (tensor<f32>) -> tensor<f32>\nreturn %r : tensor<f32> }\n";
  for (int i = 0; i <= depth; ++i) {
    text += fmt::format("func.func private @f{}(%0: tensor<f32>) -> tensor<f32> {{\n", i);
    const int calls = i < depth ? fan : 0;
    for (int k = 0; k < calls; ++k)
      text += fmt::format("%{} = call @f{}(%{}) : (tensor<f32>) -> tensor<f32>\n", k + 1, i + 1, k);
    text += fmt::format("return %{} : tensor<f32> }}\n", calls);
  }
  return text;
}

TEST(StablehloLimits, AreRefused) {
  const std::pair<std::string, std::string> cases[] = {
      {Function("", "tensor<" + Repeated("1x", 33) + "f32>"), "32"},
      {Function("", "tensor<4611686018427387904x2xf32>"), "63 bits"},
      {Function("", "tensor<99999999999999999999xf32>"), "63 bits"},
      {Function("", Repeated("tuple<", 100'000)), "limit of 256"},
      {Function("\"stablehlo.abs\"(%x) {a = " + Repeated("[", 100'000)), "limit of 256"},
      {Function(Repeated("\"stablehlo.case\"(%x) ({", 100'000)), "limit of 256"},
      {"#a = loc(" + Repeated("\"a\"(", 100'000), "limit of 256"},
      {CallTree(5'000, 1), "limit of 256"},
      {CallTree(60, 2), "limit of 2000000"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Refusal(kResourceExhausted, text), HasSubstr(message)) << text.substr(0, 100);
  }
}

TEST(StablehloLimits, WhatIsWithinThemIsRead) {
  EXPECT_EQ(ReadProgram(Function("", "tensor<" + Repeated("1x", 32) + "f32>"), "")->parameters()[0]->rank(), 32);
  EXPECT_EQ(ReadProgram(CallTree(254, 1), "")->depth(), 256);
  std::string chain = "func.func @main(%0: tensor<f32>) -> tensor<f32> {\n";
  for (int i = 0; i < 100'000; ++i) chain += fmt::format("%{} = stablehlo.sine %{} : tensor<f32>\n", i + 1, i);
  EXPECT_EQ(ReadProgram(chain + "return %100000 : tensor<f32> }", "")->nodes().size(), 100'001);
}

TEST(StablehloErrors, NoPrefixOfAProgramCrashes) {
  for (const char* name : {"stablehlo/add_bias.mlir", "stablehlo/control_flow.mlir", "hlo/dumped.hlo"}) {
    const std::string text = DataFile(name);
    for (size_t size = 0; size < text.size(); ++size) {
      EXPECT_NE(Guard([&] { ReadProgram(text.substr(0, size), name); }).code(), kInternal) << name << " " << size;
    }
  }
}

}  // namespace
}  // namespace ingot::formats

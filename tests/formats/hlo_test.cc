#include <gmock/gmock.h>

#include <random>
#include <set>

#include "formats/array_text.h"
#include "formats/hlo_parser.h"
#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "interpreter/interpreter.h"
#include "support/data.h"
#include "support/errors.h"

namespace ingot::formats {
namespace {

using testing::DataFile;
using ::testing::HasSubstr;
using enum StatusCode;

void ExpectSameGraph(const ir::Graph& a, const ir::Graph& b) {
  ASSERT_EQ(a.nodes().size(), b.nodes().size());
  EXPECT_EQ(a.name(), b.name());
  EXPECT_EQ(a.root()->id, b.root()->id);
  for (const ir::Value x : a.nodes()) {
    const ir::Value y = b.nodes()[x->id];
    SCOPED_TRACE(InfoOf(x->op).name);
    ASSERT_TRUE(x->op == y->op && x->shape == y->shape && x->attributes == y->attributes);
    EXPECT_EQ(x->location.ToString(), y->location.ToString());
    EXPECT_TRUE(std::ranges::equal(x->operands, y->operands, {}, &ir::Node::id, &ir::Node::id));
    ASSERT_EQ(x->regions.size(), y->regions.size());
    for (size_t i = 0; i < x->regions.size(); ++i) ExpectSameGraph(*x->regions[i], *y->regions[i]);
  }
}

TEST(Hlo, AHostCallMustDeclareTheBytesThatItHas) {
  const auto read = [](const std::string& operands, const std::string& result) {
    ParseHlo(
        "ENTRY e {\n x = f32[2] parameter(0)\n ROOT y = f32[2] host-call(x), kind=custom_call, name=\"f\", "
        "operand_shapes={" +
            operands + "}, result_shape={" + result + "}\n}",
        "call.hlo");
  };
  read("(c64[])", "f32[2]");
  EXPECT_REFUSED(read("(f32[9999])", "f32[2]"), "declares (f32[9999]), which does not have the bytes of (f32[2])");
  EXPECT_REFUSED(read("(f32[2])", "(f32[2], f32[2])"), "does not have the bytes");
}

TEST(Hlo, AHostCallThatOnlyReadsCannotHaveAResult) {
  for (const std::string call : {"kind=trace", "kind=outfeed", "kind=custom_call, name=\"dce_sink\""}) {
    EXPECT_REFUSED(
        ParseHlo("ENTRY e { y = f32[9] host-call(), operand_shapes={()}, result_shape={f32[9]}, " + call + " }",
                 "call.hlo"),
        "it gives no result, but declares f32[9]");
  }
}

TEST(Hlo, EveryOpRoundTrips) {
  std::set<ir::Op> seen = {ir::Op::kStream};  // which only a GPU's passes make
  for (const char* name : {"hlo/every_op.hlo", "hlo/dumped.hlo", "stablehlo/control_flow.mlir"}) {
    const ir::GraphPtr graph = ReadProgram(DataFile(name), name);
    ExpectSameGraph(*graph, *ReadProgram(PrintHlo(*graph), "printed"));
    for (const ir::Value node : graph->nodes()) seen.insert(node->op);
  }
  for (const ir::OpInfo& info : ir::AllOps())
    EXPECT_TRUE(ir::IsElementwise(info.op) || seen.contains(info.op) || info.op >= ir::Op::kDeviceId) << info.name;
}

TEST(Hlo, EveryBitPatternRoundTrips) {
  std::mt19937_64 random(0);
  for (const TypeInfo& type : AllTypes()) {
    if (type.type == TUPLE || type.type == C128) continue;
    Literal array(ArrayShape(type.type, {type.bits <= 16 ? int64{1} << type.bits : 10'000}));
    for (int64 i = 0; i < ElementCount(array.shape()); ++i) SetElementBits(array, i, type.bits <= 16 ? i : random());
    const std::string text = PrintElements(array);
    Scanner in(text, "printed");
    EXPECT_TRUE(std::ranges::equal(ParseElements(in, array.shape(), '{', '}').bytes(), array.bytes())) << type.name;
  }
}

TEST(Hlo, ReadsWhatXlaDumps) {
  const ir::GraphPtr graph = ReadProgram(DataFile("hlo/dumped.hlo"), "p.hlo");
  const auto run = [&](bool flag) {
    return interpreter::Evaluate(*graph, {Literal::R2<float>({{1, 2, 3}, {4, 5, 6}}), Literal::R0(flag)}).ToString();
  };
  EXPECT_EQ(run(true), "f32[6] {-1, -4, -2, -5, -3, -6}");
  EXPECT_EQ(run(false), "f32[6] {2, 4, 2, 5, 3, 5}");
  EXPECT_EQ(ReadProgram(DataFile("hlo/dumped.hlo"), "p.hlo", "fused_computation")->root()->location.ToString(),
            "model.py:12:4");
}

TEST(Hlo, ErrorsGiveTheirPlace) {
  const std::tuple<std::string, StatusCode, std::string> cases[] = {
      {"y = f32[3] negate(x)", kInvalidArgument,
       "p.hlo:3:1: negate: it is declared as f32[3], but its operands give f32[2]"},
      {"y = f32[2] negate(z)", kInvalidArgument, "p.hlo:3:19: %z is not defined"},
      {"y = f32[2] negate(f32[4] x)", kInvalidArgument, "%x is f32[2], but is used as f32[4]"},
      {"y = f32[2] call(x), to_apply=f", kInvalidArgument, "%f is not defined above"},
      {"y = f32[2] parameter(5)", kInvalidArgument, "numbered from 0"},
      {"y = f32[50] constant({...})", kInvalidArgument, "--xla_dump_large_constants"},
      {"y = f32[2] negate(x), rounding=up", kUnimplemented, "the attribute 'rounding'"},
      {"y = f32[2] all-reduce(x), replica_groups=[1,2]<=[2]", kUnimplemented, "all-reduce: this kind of communication"},
      {"n = s32[] constant(1) y = f32[2] set-dimension-size(x, n), dimensions={0}", kUnimplemented, "dynamic"},
      {"y = f32[<=2] negate(x)", kUnimplemented, "dynamic dimensions"},
      {"y = " + testing::Repeated("(", 100'000), kResourceExhausted, "limit of 256"},
  };
  for (const auto& [line, code, message] : cases) {
    const std::string text = "ENTRY main {\nx = f32[2] parameter(0)\n" + line + "\n}";
    EXPECT_THAT(testing::MessageOf(code, [&] { ParseHlo(text, "p.hlo"); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace ingot::formats

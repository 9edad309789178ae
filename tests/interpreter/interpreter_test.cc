// The interpreter against values known from elsewhere. StableHLO's own tests cover the common cases.
#include "interpreter/interpreter.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/builder.h"
#include "support/programs.h"

namespace ingot::interpreter {
namespace {

using ir::Op;
using Complex = std::complex<double>;

Literal Result(Op op, const std::vector<Literal>& operands, const ir::Attributes& attributes = {},
               const std::vector<ir::GraphPtr>& regions = {}) {
  ir::Builder b("test");
  for (const Literal& operand : operands) b.Parameter(operand.shape());
  return Evaluate(*b.Finish(b.Emit(op, b.nodes(), attributes, regions)), operands);
}

double Real(Op op, const std::vector<double>& operands, PrimitiveType type = F64) {
  std::vector<Literal> scalars;
  scalars.reserve(operands.size());
  for (double operand : operands) scalars.push_back(ScalarLiteral(type, operand));
  return ElementAsDouble(Result(op, scalars), 0);
}

TEST(Interpreter, IntegersWrapAtTheirOwnWidth) {
  EXPECT_EQ(Real(Op::kAdd, {7, 1}, S4), -8);
  EXPECT_EQ(Real(Op::kDiv, {-8, -1}, S4), -8);
  EXPECT_EQ(Real(Op::kDiv, {2, 0}, U2), 3);
  EXPECT_EQ(Real(Op::kRem, {-5, 0}, S8), -5);
  EXPECT_EQ(Real(Op::kClz, {1}, U4), 3);
  EXPECT_EQ(Real(Op::kShiftRightArithmetic, {128, 9}, U8), 255);
  EXPECT_EQ(Real(Op::kShiftLeft, {1, -1}, S32), 0);
  EXPECT_EQ(Real(Op::kMulHigh, {-0x1p62, 8}, S64), -2);
  EXPECT_EQ(Real(Op::kPow, {-1, -3}, S16), -1);
}

TEST(Interpreter, ConversionsRoundOnce) {
  // Through a double, each would first round to a tie and then to the even neighbour below.
  EXPECT_EQ(Result(Op::kConvert, {Literal::R0<int64>((int64{257} << 52) + 1)}, BF16).ToString(),
            ScalarLiteral(BF16, 258 * 0x1p52).ToString());
  EXPECT_EQ(Result(Op::kConvert, {Literal::R0<uint64>((uint64{0x1000001} << 39) + 1)}, F32).Get<float>({}),
            0x1000002p39F);
  EXPECT_EQ(Result(Op::kConvert, {Literal::R1<double>({-9.5, 7.9, NAN})}, S4).ToString(), "s4[3] {-8, 7, 0}");
}

// The values are mpmath's.
TEST(Interpreter, SpecialFunctions) {
  EXPECT_NEAR(Real(Op::kErfInv, {0.999}), 2.3267537655135244939, 1e-15);
  EXPECT_DOUBLE_EQ(Real(Op::kDigamma, {-2.5}), 1.1031566406452431872);
  EXPECT_DOUBLE_EQ(Real(Op::kBesselI1e, {40}), 0.062482229074442060748);
  EXPECT_DOUBLE_EQ(Real(Op::kBesselI1e, {-2}), -0.21526928924893765916);
  EXPECT_DOUBLE_EQ(Real(Op::kZeta, {3, -1.25}), -61.860683391831180184);
  EXPECT_DOUBLE_EQ(Real(Op::kZeta, {1.5, 3}), 1.2588219580922145811);
  EXPECT_DOUBLE_EQ(Real(Op::kPolygamma, {2, 0.5}), -16.828796644234319996);
  const auto logistic = Result(Op::kLogistic, {Literal::R0(Complex(1, 2))}).Get<Complex>({});
  EXPECT_DOUBLE_EQ(logistic.real(), 1.0214153641721805417);
  EXPECT_DOUBLE_EQ(logistic.imag(), 0.40343870608154248402);
  EXPECT_DOUBLE_EQ(Result(Op::kExpm1, {Literal::R0(Complex(1e-10, 1e-10))}).Get<Complex>({}).real(), 1e-10);
  EXPECT_EQ(Real(Op::kPow, {-HUGE_VAL, -0x1p63}), 0);
  EXPECT_TRUE(std::isnan(Real(Op::kPolygamma, {0x1p70, 0})));
}

TEST(Interpreter, SumsRoundOnce) {
  const Literal sum = Result(Op::kReduce, {Literal::R1<float>({0x1p24F, 1, 1}), Literal::R0(0.0F)}, Dims{0},
                             {ir::BinaryRegion(Op::kAdd, F32)});
  EXPECT_EQ(sum.Get<float>({}), 0x1p24F + 2);
}

TEST(Interpreter, IngotsOwnOps) {
  const Literal x = Literal::R1<int32>({1, 2, 3, 4, 5});
  EXPECT_EQ(Result(Op::kWindows, {x}, ir::Window{{.size = 2, .stride = 2, .dilation = 2}}).ToString(),
            "s32[2,2] {{1, 3}, {3, 5}}");
  EXPECT_EQ(Result(Op::kScan, {x, Literal::R0(0)}, ir::ScanSpec{0, true}, {ir::BinaryRegion(Op::kAdd, S32)}).ToString(),
            "s32[5] {15, 14, 12, 9, 5}");
  EXPECT_EQ(Result(Op::kDot, {Literal::R1<int32>({1, 10}), x}, ir::DotSpec{.result_type = S64, .permutation = {1, 0}})
                .ToString(),
            "s64[5,2] {{1, 10}, {2, 20}, {3, 30}, {4, 40}, {5, 50}}");
}

TEST(Interpreter, CholeskyReadsOneTriangleAndMarksFailure) {
  EXPECT_EQ(Result(Op::kCholesky, {Literal::R2<float>({{4, NAN}, {2, 10}})}, ir::MatrixSpec{}).ToString(),
            "f32[2,2] {{2, 0}, {1, 3}}");
  EXPECT_EQ(Result(Op::kCholesky, {Literal::R2<float>({{1, 2}, {2, 1}})}, ir::MatrixSpec{false}).ToString(),
            "f32[2,2] {{nan, nan}, {0, nan}}");
}

// The values are XLA's, through JAX 0.10.2. The counter wraps on the way.
TEST(Interpreter, RandomBitsAreXlas) {
  const auto draw = [](ir::RngAlgorithm algorithm) {
    return Result(Op::kRngBits, {Literal::R1<uint64>({0x0123456789ABCDEF, ~uint64{1}})},
                  ir::RngBitsSpec{algorithm, ArrayShape(U32, {5})})
        .ToString();
  };
  EXPECT_EQ(draw(ir::RngAlgorithm::kThreeFry),
            "(u64[2] {81985529216486895, 1}, u32[5] {2968789339, 3784990900, 188576916, 2901984476, 2862930057})");
  EXPECT_EQ(draw(ir::RngAlgorithm::kPhilox),
            "(u64[2] {81985529216486895, 0}, u32[5] {172511636, 1103493126, 3598856174, 948282324, 1105943027})");
}

TEST(Interpreter, AScatterAccumulatesInF32ThroughACall) {
  const std::string parameters = " {\n a = bf16[] parameter(0)\n b = bf16[] parameter(1)\n";
  const ir::GraphPtr graph = testing::Program(R"(
    total = bf16[1] constant({0})
    zero = s32[] constant(0)
    one = bf16[] constant(1)
    places = s32[1000,1] broadcast(zero), dimensions={}
    ones = bf16[1000] broadcast(one), dimensions={}
    added = bf16[1] scatter(total, places, ones), update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=outer)",
                                              "inner" + parameters + "ROOT r = bf16[] add(a, b)\n}\nouter" +
                                                  parameters + "ROOT r = bf16[] call(a, b), to_apply=inner\n}");
  EXPECT_EQ(ElementAsDouble(Evaluate(*graph, {}), 0), 1000);
}

TEST(Interpreter, AnUpdateInPlaceLeavesSharedArraysAlone) {
  ir::Builder b("update");
  ir::Value x = b.Unary(Op::kNeg, b.Parameter(ArrayShape(S32, {2})));
  ir::Value updated = b.Emit(Op::kDynamicUpdateSlice, {x, b.Full(S32, {1}, 9), b.Full(U64, {}, 1e30)});
  EXPECT_EQ(Evaluate(*b.Finish(b.Tuple({updated, x})), {Literal::R1<int32>({1, 2})}).ToString(),
            "(s32[2] {-1, 9}, s32[2] {-1, -2})");
}

}  // namespace
}  // namespace ingot::interpreter

// The decompositions against the interpreter's direct evaluation, at the sizes and values that random programs miss.
#include "passes/decompose.h"

#include <gtest/gtest.h>

#include <cmath>

#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "passes/structure.h"
#include "support/compare.h"
#include "support/errors.h"

namespace ingot::passes {
namespace {

using ir::Op;
using testing::Flavor;
using Complex = std::complex<double>;

const Options kOptions{.backend = testing::kDecomposed};

ir::GraphPtr OneOp(Op op, const std::vector<Shape>& operands, const ir::Attributes& attributes = {}) {
  ir::Builder b("test");
  for (const Shape& shape : operands) b.Parameter(shape);
  return b.Finish(b.Emit(op, b.nodes(), attributes));
}

TEST(Decompose, FlattensTuplesDepthFirst) {
  const Shape inner = ShapeUtil::MakeTupleShape({ArrayShape(S32), Shape(), ArrayShape(F32, {2})});
  const ir::GraphPtr flat = FlattenTuples(OneOp(Op::kTuple, {ShapeUtil::MakeTupleShape({inner}), ArrayShape(PRED)}));
  EXPECT_EQ(ToString(flat->root()->shape), "(s32[], f32[2], pred[])");
  EXPECT_EQ(flat->results(), flat->parameters());
  EXPECT_EQ(FlattenTuples(OneOp(Op::kTuple, {ArrayShape(F32)}))->root()->op, Op::kParameter);
}

TEST(Decompose, FftOfEveryKindOfLength) {
  // One stage, several, a large radix, Bluestein's algorithm, and that for a composite length.
  for (int64 n : {1, 2, 18, 31, 360, 1024, 2 * 127, 131, 6 * 137}) {
    for (ir::FftKind kind :
         {ir::FftKind::kForward, ir::FftKind::kInverse, ir::FftKind::kRealForward, ir::FftKind::kRealInverse}) {
      for (PrimitiveType type : {C64, C128}) {
        const Shape shape = ArrayShape(kind == ir::FftKind::kRealForward ? RealTypeOf(type) : type,
                                       {2, 3, kind == ir::FftKind::kRealInverse ? n / 2 + 1 : n});
        EXPECT_EQ(testing::CompareOnRandomInputs(OneOp(Op::kFft, {shape}, ir::FftSpec{kind, {3, n}}), kOptions,
                                                 Flavor::kModerate),
                  "")
            << n;
      }
    }
  }
}

TEST(Decompose, FftOfALongSignalHasNoLongTable) {
  for (const int64 n : {2'000'003, 3'000'000}) {
    int64 constant_bytes = 0;
    const ir::GraphPtr graph =
        DecomposeComposites(OneOp(Op::kFft, {ArrayShape(F32, {n})}, ir::FftSpec{ir::FftKind::kRealForward, {n}}));
    for (ir::Value node : graph->nodes()) constant_bytes += node->op == Op::kConstant ? ByteSize(node->shape) : 0;
    EXPECT_LT(constant_bytes, n) << n;
    EXPECT_LT(graph->nodes().size(), 1500) << n;
  }
}

TEST(Decompose, FftBeyondMemoryIsRefusedAtOnce) {
  const int64 n = (int64{1} << 58) + 1;
  EXPECT_REFUSED(DecomposeComposites(OneOp(Op::kFft, {ArrayShape(C64, {n})}, ir::FftSpec{{}, {n}})), "fft needs");
}

// Well conditioned in its lower triangle, with NaNs in the upper one, which must not be read.
Literal LowerMatrix(int64 n) {
  testing::Random random(n);
  Literal matrix(ArrayShape(F32, {n, n}));
  const std::span<float> elements = matrix.data<float>();
  for (int64 i = 0; i < n * n; ++i) {
    elements[i] = i % n > i / n    ? NAN
                  : i % n == i / n ? 2
                                   : static_cast<float>(random.Fraction() / static_cast<double>(n));
  }
  return matrix;
}

TEST(Decompose, TriangularOpsInRowsBlocksAndSegments) {
  testing::Random random(1);
  for (int64 n : {1, 32, 45, 520}) {
    const Literal a = LowerMatrix(n);
    EXPECT_EQ(testing::Compare(OneOp(Op::kCholesky, {a.shape()}, ir::MatrixSpec{}), {a}, kOptions), "") << n;
    for (bool left : {true, false}) {
      const Literal b = RandomLiteral(random, ArrayShape(F32, left ? Dims{n, 3} : Dims{3, n}), Flavor::kModerate);
      EXPECT_EQ(testing::Compare(OneOp(Op::kTriangularSolve, {a.shape(), b.shape()}, ir::MatrixSpec{true, left}),
                                 {a, b}, kOptions),
                "")
          << n;
    }
  }
}

TEST(Decompose, CholeskyFailsOnlyTheMatricesThatAreNotDefinite) {
  const Literal a = Literal::Of<float>({4, 2, 2}, {4, 2, 2, 10, -1, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 1});
  EXPECT_EQ(testing::RunGuarded(OneOp(Op::kCholesky, {a.shape()}, ir::MatrixSpec{}), {a}, kOptions).ToString(),
            "f32[4,2,2] {{{2, 0}, {1, 3}}, {{nan, 0}, {nan, nan}}, {{nan, 0}, {nan, nan}}, {{nan, 0}, {nan, nan}}}");
}

Literal Grid(const std::vector<double>& parts) {
  std::vector<Complex> numbers;
  for (double re : parts) {
    for (double im : parts) numbers.insert(numbers.end(), {{re, im}, {-re, im}, {re, -im}, {-re, -im}});
  }
  return Literal::R1<Complex>(numbers);
}

// Each part by itself: NaN for NaN, infinity for infinity, and otherwise within a few ULP.
TEST(Decompose, ComplexFunctionsAtCutsPolesAndExtremes) {
  const Literal z = Grid({0, 1e-300, 1e-9, 0.5, 1, 2, 30, 710, 1e200, 1.7e308, HUGE_VAL});
  for (Op op : {Op::kSqrt, Op::kExp, Op::kLog, Op::kSin, Op::kCos, Op::kTan, Op::kSinh, Op::kCosh, Op::kTanh, Op::kAsin,
                Op::kAcos, Op::kAtan, Op::kAsinh, Op::kAcosh, Op::kAtanh}) {
    const ir::GraphPtr graph = OneOp(op, {z.shape()});
    const Literal actual = testing::RunGuarded(graph, {z}, kOptions);
    const Literal expected = interpreter::Evaluate(*graph, {z});
    int wrong = 0;
    for (int64 i = 0; i < ElementCount(z.shape()) && wrong < 3; ++i) {
      const auto close = [](double x, double y) {
        return std::isnan(y) ? std::isnan(x)
                             : x == y || (std::isfinite(y) && std::abs(x - y) <= 1.5e-15 * std::abs(y) + 1e-320);
      };
      Complex x = actual.Get<Complex>({i});
      Complex y = expected.Get<Complex>({i});
      // Where the other part is NaN, C leaves the signs of infinities and zeros open.
      if (std::isnan(y.real()) || std::isnan(y.imag())) {
        x = {std::abs(x.real()), std::abs(x.imag())};
        y = {std::abs(y.real()), std::abs(y.imag())};
      }
      if (close(x.real(), y.real()) && close(x.imag(), y.imag())) continue;
      ++wrong;
      ADD_FAILURE() << ir::InfoOf(op).name << ElementToString(z, i) << " is " << ElementToString(actual, i)
                    << ", expected " << ElementToString(expected, i);
    }
  }
}

TEST(Decompose, ComplexMagnitudesNeitherOverflowNorLoseDigits) {
  const Literal z = Literal::R1<Complex>({{1.7e308, -1.7e308}, {3e-323, 1e-323}});
  const Literal w = Literal::R1<Complex>({{1e308, 1.5e308}, {2e-323, -5e-324}});
  for (const auto& [op, operands] :
       {std::pair{Op::kSign, std::vector{z}}, {Op::kCbrt, {z}}, {Op::kSqrt, {z}}, {Op::kDiv, {z, w}}}) {
    const ir::GraphPtr graph = OneOp(op, std::vector(operands.size(), z.shape()));
    const Literal actual = testing::RunGuarded(graph, operands, kOptions);
    const Literal expected = interpreter::Evaluate(*graph, operands);
    for (int64 i : {0, 1})
      EXPECT_LT(std::abs(actual.Get<Complex>({i}) / expected.Get<Complex>({i}) - 1.0), 1e-15) << ir::InfoOf(op).name;
  }
}

TEST(Decompose, ComplexFunctionsAwayFromTheirIllConditionedPlaces) {
  const Literal z = Grid({0, 1e-9, 0.3, 0.9});
  Literal w = z;
  for (Complex& number : w.data<Complex>()) number = number * Complex(0.25, 0.5) + 2.0;
  for (Op op : {Op::kExpm1, Op::kLogistic}) EXPECT_EQ(testing::Compare(OneOp(op, {z.shape()}), {z}, kOptions), "");
  EXPECT_EQ(testing::Compare(OneOp(Op::kPow, {z.shape(), z.shape()}), {w, z}, kOptions), "");
  EXPECT_EQ(testing::Compare(OneOp(Op::kAtan2, {z.shape(), z.shape()}), {w, z}, kOptions), "");
}

TEST(Decompose, BitcastsBetweenWidths) {
  for (const auto& [wide, narrow] : {std::pair{U64, PRED}, {F32, S4}, {C128, C64}, {S4, U2}}) {
    const Shape pieces = ArrayShape(narrow, {3, InfoOf(wide).bits / InfoOf(narrow).bits});
    EXPECT_EQ(
        testing::CompareOnRandomInputs(OneOp(Op::kBitcast, {ArrayShape(wide, {3})}, narrow), kOptions, Flavor::kWild),
        "");
    EXPECT_EQ(testing::CompareOnRandomInputs(OneOp(Op::kBitcast, {pieces}, wide), kOptions, Flavor::kWild), "");
  }
}

}  // namespace
}  // namespace ingot::passes

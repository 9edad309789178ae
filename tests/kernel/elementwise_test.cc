// Every element-wise op on every real type, against the interpreter, for each level of the instruction set.
#include "support/elementwise.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "formats/checks.h"
#include "interpreter/interpreter.h"
#include "kernel/math/bounds.h"

namespace ingot::kernel {
namespace {

using ir::Op;

constexpr int64 kEdges = 32;
constexpr int64 kCount = 2 * kEdges * kEdges;

std::vector<PrimitiveType> RealTypes() {
  std::vector<PrimitiveType> types;
  for (const TypeInfo& info : AllTypes()) {
    if (info.type != TUPLE && !IsComplex(info.type)) types.push_back(info.type);
  }
  return types;
}

bool Accepts(const ir::OpInfo& op, PrimitiveType type) {
  return (op.types & (type == PRED ? ir::kPreds : IsFloat(type) ? ir::kFloats : ir::kInts)) != 0;
}

uint64 EdgeValue(PrimitiveType type, int64 index) {
  constexpr double kNumbers[] = {0, 1, 2, 3, 0.5, 2.5, 7, 8, 32, 64, 0x1p31, 0x1p63, INFINITY, NAN};
  const uint64 top = uint64{1} << (InfoOf(type).bits - 1);
  const uint64 patterns[] = {1, top, top - 1, top + 1};
  if (index >= 2 * std::ssize(kNumbers)) return patterns[index % 4];
  return ElementBits(ScalarLiteral(type, kNumbers[index / 2] * (index % 2 == 0 ? 1 : -1)), 0);
}

// First all pairs of edge cases, then random patterns and random moderate numbers.
Literal TestValues(PrimitiveType type, int operand) {
  std::mt19937_64 random(operand);
  Literal array(ArrayShape(type, {kCount}));
  const uint64 mask = ~uint64{0} >> (64 - InfoOf(type).bits);
  for (int64 i = 0; i < kCount; ++i) {
    uint64 bits = random();
    if (i < kEdges * kEdges) {
      bits = EdgeValue(type, operand == 0 ? i % kEdges : i / kEdges);
    } else if (i % 2 == 0) {
      const double moderate = std::uniform_real_distribution<double>(-1, 1)(random) * (i % 4 == 0 ? 1 : 12);
      bits = ElementBits(ScalarLiteral(type, moderate), 0);
    }
    SetElementBits(array, i, bits & mask);
  }
  return array;
}

bool Agree(const ir::Node& node, uint64 got, uint64 wanted, bool cancels) {
  const PrimitiveType type = node.type();
  if (got == wanted || !IsFloat(type)) return got == wanted;
  const double x = DecodeFloat(type, got);
  const double y = DecodeFloat(type, wanted);
  if (x == y) return cancels;  // zeros of different signs
  if (cancels && std::abs(x - y) <= math::CancellationBound(type) * std::max(1.0, std::abs(y))) return true;
  return formats::UlpDistance(type, got, wanted) <= math::UlpBound(node.op, type);
}

struct Setting {
  const char* name;
  const char* cpu;
  int lanes;
};

class ElementwiseTest : public ::testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    if (*GetParam().cpu != '\0') GTEST_SKIP() << "this is not an x86 processor";
#endif
    if (!codegen::DescribeMachine(GetParam().cpu).runs_here) GTEST_SKIP() << "this processor is older";
  }

  // With `constant`, the last operand is that edge case in all places.
  static void Check(Op op, PrimitiveType type, const ir::Attributes& attributes = {}, int constant = -1) {
    ir::Builder b("test");
    std::vector<Literal> arrays;
    ir::Values parameters;
    for (int k = 0; k < InfoOf(op).arity; ++k) {
      Literal& array = arrays.emplace_back(TestValues(op == Op::kSelect && k == 0 ? PRED : type, k));
      const bool is_constant = constant >= 0 && k + 1 == InfoOf(op).arity;
      for (int64 i = 0; is_constant && i < kCount; ++i) SetElementBits(array, i, EdgeValue(type, constant));
      parameters.push_back(is_constant ? b.Constant(array) : b.Parameter(array.shape()));
    }
    std::vector<const Literal*> operands;
    operands.reserve(arrays.size());
    for (const Literal& array : arrays) operands.push_back(&array);
    const ir::Node& node = *b.Emit(op, parameters, attributes);
    const Literal wanted = interpreter::EvaluateNode(node, operands);
    const Literal got = testing::RunLowered(node, operands, GetParam().lanes, GetParam().cpu);
    for (int64 i = 0; i < kCount; ++i) {
      const bool cancels = math::MayCancel(op, ElementAsDouble(arrays.back(), i));
      if (Agree(node, ElementBits(got, i), ElementBits(wanted, i), cancels)) continue;
      std::string inputs;
      for (const Literal& array : arrays) inputs += " " + ElementToString(array, i);
      ADD_FAILURE() << InfoOf(op).name << " of " << InfoOf(type).name << inputs << " is " << InfoOf(node.type()).name
                    << " " << ElementToString(got, i) << ", expected " << ElementToString(wanted, i);
      return;
    }
  }
};

bool NeedsMore(Op op) {
  return op == Op::kCompare || op == Op::kConvert || op == Op::kReducePrecision || op == Op::kComplex;
}

TEST_P(ElementwiseTest, PlainOps) {
  for (const ir::OpInfo& op : ir::AllOps()) {
    if (!ir::IsElementwise(op.op) || NeedsMore(op.op)) continue;
    for (const PrimitiveType type : RealTypes()) {
      // A narrow float's math is f32's between two conversions, so one such type is enough.
      if (Accepts(op, type) && (op.exact || !IsNarrowFloat(type) || type == BF16)) Check(op.op, type);
    }
  }
}

TEST_P(ElementwiseTest, ConstantOperands) {
  for (const Op op : {Op::kMax, Op::kMin, Op::kDiv, Op::kRem, Op::kPow, Op::kShiftLeft}) {
    for (const PrimitiveType type : {S4, S32, U64, F32}) {
      if (!Accepts(InfoOf(op), type)) continue;
      for (const int constant : {0, 1, 3, 6, 12, 26, 29}) Check(op, type, {}, constant);
    }
  }
}

TEST_P(ElementwiseTest, Comparisons) {
  using enum ir::Direction;
  for (const PrimitiveType type : RealTypes()) {
    for (const ir::Direction direction : {kEq, kNe, kLt, kLe, kGt, kGe})
      Check(Op::kCompare, type, ir::Comparison{direction});
    if (!IsFloat(type)) continue;
    for (const ir::Direction direction : {kEq, kLt}) Check(Op::kCompare, type, ir::Comparison{direction, true});
  }
}

TEST_P(ElementwiseTest, Conversions) {
  for (const PrimitiveType from : RealTypes()) {
    for (const PrimitiveType to : RealTypes()) {
      if (InfoOf(from).bits > 16 || InfoOf(to).bits > 16 || (from + to) % 5 == 0) Check(Op::kConvert, from, to);
    }
  }
}

TEST_P(ElementwiseTest, ReducePrecision) {
  for (const PrimitiveType type : {F16, BF16, F32, F64, F8E4M3FN}) {
    for (const ir::Precision precision : {ir::Precision{5, 10}, {8, 7}, {2, 0}, {1, 1}, {11, 52}}) {
      Check(Op::kReducePrecision, type, precision);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, ElementwiseTest,
                         ::testing::Values(Setting{"Host", "", 16}, Setting{"Scalar", "", 1},
                                           Setting{"Avx2", "haswell", 8}, Setting{"Sse2", "x86-64", 4}),
                         [](const auto& test) { return test.param.name; });

Literal Lowered(Op op, const std::vector<Literal>& arrays, const ir::Attributes& attributes = {}, int lanes = 1) {
  ir::Builder b("test");
  ir::Values parameters;
  std::vector<const Literal*> operands;
  for (const Literal& array : arrays) {
    parameters.push_back(b.Parameter(array.shape()));
    operands.push_back(&array);
  }
  return testing::RunLowered(*b.Emit(op, parameters, attributes), operands, lanes);
}

TEST(Elementwise, NarrowingRoundsOnce) {
  // Each is just above a tie of bf16, and would land on the tie in a step between.
  EXPECT_EQ(ElementAsDouble(Lowered(Op::kConvert, {Literal::R0(1 + 0x1p-8 + 0x1p-40)}, BF16), 0), 1 + 0x1p-7);
  EXPECT_EQ(ElementAsDouble(Lowered(Op::kConvert, {Literal::R0((1 << 30) + (1 << 22) + 1)}, BF16), 0), 0x1p30 + 0x1p23);
  const int64 large = -((int64{1} << 62) + (int64{1} << 54) + 1);
  EXPECT_EQ(ElementAsDouble(Lowered(Op::kConvert, {Literal::R0(large)}, BF16), 0), -(0x1p62 + 0x1p55));
}

TEST(Elementwise, RepresentableResultsAreExact) {
  EXPECT_EQ(Lowered(Op::kPow, {Literal::R1<double>({10, 3, 2, 81, -7}), Literal::R1<double>({15, 20, -1074, 0.25, 3})})
                .ToString(),
            Literal::R1<double>({1e15, 3486784401, 0x1p-1074, 3, -343}).ToString());
  EXPECT_EQ(Lowered(Op::kPow, {Literal::R1<float>({10, 3, 81}), Literal::R1<float>({10, 15, 0.25})}).ToString(),
            Literal::R1<float>({1e10, 14348907, 3}).ToString());
  EXPECT_EQ(Lowered(Op::kCbrt, {Literal::R1<double>({27, -1000})}).ToString(), "f64[2] {3, -10}");
  for (const Op op : {Op::kExp, Op::kCos, Op::kCosh, Op::kErfc}) {
    EXPECT_EQ(Lowered(op, {Literal::R0(0.0F)}).ToString(), "f32[] 1") << InfoOf(op).name;
  }
}

TEST(Elementwise, LanesAreIndependent) {
  for (const Op op : {Op::kSin, Op::kTanh, Op::kErfInv, Op::kRsqrt, Op::kLog, Op::kPow, Op::kPolygamma}) {
    std::vector<Literal> arrays;
    arrays.reserve(2);
    for (int k = 0; k < InfoOf(op).arity; ++k) arrays.push_back(TestValues(F32, k));
    EXPECT_EQ(Lowered(op, arrays, {}, 1).ToString(), Lowered(op, arrays, {}, 16).ToString()) << InfoOf(op).name;
  }
}

}  // namespace
}  // namespace ingot::kernel

// A judge that passed everything would make every comparison worthless.
#include "support/oracle.h"

#include <gtest/gtest.h>

#include <cmath>

#include "interpreter/interpreter.h"
#include "ir/builder.h"

namespace ingot::testing {
namespace {

using ir::Op;

TEST(Oracle, AllowsAWitnessItsBoundAndNothingAfterIt) {
  ir::Builder b("test");
  ir::Value power = b.Unary(Op::kExp, b.Parameter(ArrayShape(F32)));
  const ir::GraphPtr graph = b.Finish(b.Tuple({power, b.Unary(Op::kNeg, power)}));
  const auto passes = [&](float first, float second) {
    return Judge(*graph, {Literal::R0(0.0F)}, Literal::Tuple({Literal::R0(first), Literal::R0(second)})).empty();
  };
  const float ulp = 0x1p-23F;
  EXPECT_TRUE(passes(1, -1));
  EXPECT_TRUE(passes(1 + ulp, -1 - ulp));
  EXPECT_FALSE(passes(1 + ulp, -1));
  EXPECT_FALSE(passes(1 + 8 * ulp, -1 - 8 * ulp));
  EXPECT_FALSE(passes(NAN, NAN));
}

TEST(Oracle, BoundsASumByItsTerms) {
  ir::Builder b("test");
  ir::Value x = b.Parameter(ArrayShape(F32, {3}));
  const ir::GraphPtr graph = b.Finish(b.Reduce(Op::kAdd, x, b.Full(F32, {}, 0), {0}));
  const std::vector<Literal> terms = {Literal::R1<float>({1000, 0.001F, -1000})};
  EXPECT_EQ(Judge(*graph, terms, Literal::R0(1000 + 0.001F - 1000)), "");
  EXPECT_NE(Judge(*graph, terms, Literal::R0(0.01F)), "");
}

TEST(Oracle, TellsZerosApartButNotNans) {
  EXPECT_NE(Difference(Literal::R0(0.0), Literal::R0(-0.0)), "");
  EXPECT_EQ(Difference(Literal::R0(NAN), Literal::R0(-NAN)), "");
  EXPECT_NE(Difference(Literal::R0(std::complex(NAN, 1.0F)), Literal::R0(std::complex(NAN, 2.0F))), "");
}

}  // namespace
}  // namespace ingot::testing

// Element types, shapes and literals.
#include <cmath>

#include "ir/shapes.h"
#include "support/errors.h"

namespace ingot {
namespace {

TEST(Types, EveryNarrowFloatRoundTripsAndRoundsToEven) {
  for (const TypeInfo& info : AllTypes()) {
    ASSERT_EQ(&InfoOf(info.type), &info);
    if (!IsNarrowFloat(info.type)) continue;
    for (uint64 bits = 0; bits < uint64{1} << info.bits; ++bits) {
      const double value = DecodeFloat(info.type, bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(EncodeFloat(info.type, value), bits) << info.name;
      const double next = DecodeFloat(info.type, bits + 1);
      if (!(std::abs(next) > std::abs(value)) || std::isinf(next) || info.format.mantissa_bits == 0) continue;
      const double middle = (value + next) / 2;
      ASSERT_EQ(EncodeFloat(info.type, middle), bits + bits % 2) << info.name;
      ASSERT_EQ(EncodeFloat(info.type, std::nextafter(middle, value)), bits) << info.name;
      ASSERT_EQ(EncodeFloat(info.type, std::nextafter(middle, next)), bits + 1) << info.name;
    }
  }
}

TEST(Types, HaveTheirPublishedRanges) {
  for (const auto& [type, highest] : {std::pair{F8E4M3FN, 448.0},
                                      {F8E4M3FNUZ, 240},
                                      {F8E4M3B11FNUZ, 30},
                                      {F8E5M2FNUZ, 57344},
                                      {F4E2M1FN, 6},
                                      {F6E2M3FN, 7.5},
                                      {F6E3M2FN, 28},
                                      {F8E8M0FNU, 0x1p127},
                                      {S4, 7},
                                      {U2, 3}}) {
    EXPECT_EQ(ElementAsDouble(HighestValue(type), 0), highest) << InfoOf(type).name;
  }
  EXPECT_EQ(ElementAsInteger(LowestValue(S64), 0), INT64_MIN);
  EXPECT_EQ(EncodeFloat(F16, 65519), 0x7BFF);
  EXPECT_EQ(EncodeFloat(F16, 65520), 0x7C00);
  EXPECT_EQ(EncodeFloat(F8E4M3FN, 1e9), 0x7F);
  EXPECT_EQ(EncodeFloat(F8E5M2FNUZ, -0.0), 0);
  EXPECT_EQ(DecodeFloat(F4E2M1FN, EncodeFloat(F4E2M1FN, -HUGE_VAL)), -6);
}

TEST(Shapes, AreRefusedPastTheLimits) {
  EXPECT_REFUSED(ValidateShape(ArrayShape(F32, {2, -1})), "f32[2,-1] has a negative size");
  EXPECT_REFUSED(ValidateShape(ArrayShape(F32, Dims(33, 1))), "rank 33");
  EXPECT_REFUSED(ValidateShape(ArrayShape(F32, {int64{1} << 31, 0, int64{1} << 30})), "overflows 63 bits");
  EXPECT_REFUSED(ValidateShape(ShapeUtil::MakeShapeWithLayout(F32, {2, 2}, {{1, 1}})), "each dimension once");
  EXPECT_REFUSED(AllocateLiteral(ArrayShape(F64, {int64{1} << 50})), "bytes");
  Shape nested;
  for (int depth = 0; depth < 256; ++depth) nested = ShapeUtil::MakeTupleShape({nested});
  EXPECT_REFUSED(ValidateShape(nested), "nested deeper");
}

TEST(Literals, PrintByLogicalIndexWhateverTheLayout) {
  const Literal stored =
      Literal::R2<int32>({{1, 2, 3}, {4, 5, 6}}).Relayout({{0, 1}, {3, 3}, PaddingValue::kOne}).ValueOrDie();
  EXPECT_TRUE(std::ranges::equal(stored.data<int32>(), std::vector{1, 4, 1, 2, 5, 1, 3, 6, 1}));
  EXPECT_EQ(stored.ToString(), "s32[2,3] {{1, 2, 3}, {4, 5, 6}}");
  EXPECT_EQ(
      Literal::Tuple({ScalarLiteral(BF16, 0.1), ScalarLiteral(C64, -2), ScalarLiteral(S4, -100), Literal()}).ToString(),
      "(bf16[] 0.1, c64[] (-2, 0), s4[] -8, ())");
}

TEST(LiteralsDeathTest, MisuseAbortsWithAMessage) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Literal::R0(1.0F).Get<int32>({}), "accessed as s32");
  EXPECT_DEATH(Literal::R1<float>({1}).Get<float>({1}), "has no index");
  EXPECT_DEATH(Literal::Of<float>({3}, {1, 2}), "2 values");
}

}  // namespace
}  // namespace ingot

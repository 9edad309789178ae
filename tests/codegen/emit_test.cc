#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "support/jit.h"
#include "support/processors.h"

namespace ingot::kernel {
namespace {

using ::testing::ElementsAre;
using testing::JitFunction;
constexpr Scalar kPointer = Scalar::kPointer;

TEST(Emit, LoopsCarryVariablesAndBreak) {
  const JitFunction sum({kPointer, Scalar::kI64}, [](Builder& b) {
    const Variable total = b.NewVariable(b.Int(0));
    b.For(b.Int(0), b.Argument(1), 2, [&](Value i) {
      b.BreakIf(i > 10);
      total.Set(total.Get() + i);
    });
    b.Store(b.Argument(0), total.Get());
  });
  int64 result = -1;
  for (const auto& [end, want] : {std::pair<int64, int64>{0, 0}, {5, 6}, {100, 30}}) {
    EXPECT_EQ(sum(&result, end), 0);
    EXPECT_EQ(result, want);
  }
}

TEST(Emit, MaskedLanesAreLeftAlone) {
  for (const std::string& cpu : testing::Processors()) {
    const JitFunction twice(
        {kPointer},
        [](Builder& b) {
          const Value mask = b.IntVector(Scalar::kBool, {1, 1, 1, 0});
          b.Store(b.Argument(0), b.Load({Scalar::kF32, 4}, b.Argument(0), mask) * 2, mask);
        },
        cpu);
    std::array<float, 4> data = {1, 2, 3, 4};
    twice(data.data());
    EXPECT_THAT(data, ElementsAre(2, 4, 6, 4)) << cpu;
  }
}

TEST(Emit, LookupWrapsAtEveryWidthAndTableSize) {
  for (const int lanes : {1, 4, 16, 32}) {
    for (const int size : {4, 32, 64}) {
      const JitFunction lookup({kPointer, kPointer}, [&](Builder& b) {
        std::vector<int64> table(size);
        for (int i = 0; i < size; ++i) table[i] = std::bit_cast<int32>(static_cast<float>(i * i));
        b.Store(b.Argument(1), b.Lookup(Scalar::kF32, table, b.Load({Scalar::kI32, lanes}, b.Argument(0))));
      });
      std::array<int32, 32> indices{};
      std::array<float, 32> found{};
      for (int i = 0; i < lanes; ++i) indices[i] = 7 * i + 67;
      lookup(indices.data(), found.data());
      for (int i = 0; i < lanes; ++i) EXPECT_EQ(found[i], (indices[i] % size) * (indices[i] % size));
    }
  }
}

TEST(Emit, ScaleUndoesMantissaAndExponent) {
  if (!codegen::DescribeMachine("").target.has_scale) GTEST_SKIP() << "this CPU has no AVX-512";
  for (const int lanes : {1, 2, 8, 16}) {
    const JitFunction rebuild({kPointer}, [&](Builder& b) {
      const Value x = b.Load({Scalar::kF64, lanes}, b.Argument(0));
      b.Store(b.Argument(0), Apply(Opcode::kScale, {Apply(Opcode::kMantissa, {x}), Apply(Opcode::kExponent, {x}) + 1}));
    });
    std::array<double, 16> data{};
    for (int i = 0; i < lanes; ++i) data[i] = std::ldexp(1.25, i);
    rebuild(data.data());
    for (int i = 0; i < lanes; ++i) EXPECT_EQ(data[i], std::ldexp(2.5, i));
  }
}

TEST(Machine, RefusesUnknownProcessors) {
  EXPECT_THROW(codegen::DescribeMachine("abacus"), Error);
  EXPECT_THROW(codegen::DescribeMachine("i386"), Error);
}

}  // namespace
}  // namespace ingot::kernel

#pragma once

#include <gmock/gmock.h>

#include "ingot/tensor.h"

namespace ingot::testing {

inline ::testing::AssertionResult IsNear(const Tensor& actual, const Tensor& expected, double tolerance = 1e-9) {
  if (actual.ok() && actual.dimensions() == expected.dimensions() &&
      All(Abs(actual - expected) <= tolerance).As<bool>())
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << actual << " is not " << expected;
}

}  // namespace ingot::testing

#define EXPECT_TENSOR(actual, text) EXPECT_EQ((actual).ToString(), text)
#define EXPECT_CLOSE(...) EXPECT_TRUE(::ingot::testing::IsNear(__VA_ARGS__))
#define EXPECT_FAILED(status, part) EXPECT_THAT((status).message(), ::testing::HasSubstr(part))

// For tests of what is refused.
#pragma once

#include <gmock/gmock.h>

#include "base/error.h"

// The statement must throw an error whose message holds `part`.
#define EXPECT_REFUSED(statement, part) \
  EXPECT_THAT(::ingot::Guard([&] { statement; }).message(), ::testing::HasSubstr(part))

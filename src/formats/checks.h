// The checks inside self-checking StableHLO programs. In the graph they are custom calls.
#pragma once

#include <string_view>

#include "ir/builder.h"

namespace ingot::formats {

inline constexpr std::string_view kExpectEqual = "check.expect_eq";
inline constexpr std::string_view kExpectClose = "check.expect_close";            // the tolerance is in ULP
inline constexpr std::string_view kExpectAlmostEqual = "check.expect_almost_eq";  // the tolerance is absolute

void AddCheck(ir::Builder& b, std::string_view name, ir::Value actual, ir::Value expected, double tolerance,
              const ir::Location& place);

bool IsCheck(const ir::HostCallSite& site);

// Performs the host call of a check. If it does not hold, throws an error that gives the first differing element.
void RunCheck(const ir::HostCallSite& site, const void* const* operands);

// How many values of a float type lie between two of them, given as bits. Two NaNs are 0 apart, and a NaN or an
// infinity is as far as can be from anything else.
uint64 UlpDistance(PrimitiveType type, uint64 a, uint64 b);

}  // namespace ingot::formats

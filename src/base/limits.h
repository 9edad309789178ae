// What Ingot refuses to go beyond.
#pragma once

#include "ingot/types.h"

namespace ingot {

inline constexpr int64 kMaxRank = 32;
inline constexpr int64 kMaxNesting = 256;             // of regions, calls, tuples and brackets
inline constexpr int64 kMaxInstructions = 2'000'000;  // after inlining
inline constexpr int64 kMaxProgramBytes = int64{1} << 31;
inline constexpr int64 kMaxTupleElements = 1'000'000;  // nested ones included
inline constexpr int kMaxThreads = 1024;

}  // namespace ingot

// An object's constants in a file of their own: a head that the object knows, and then their bytes.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "kernel/builder.h"

namespace ingot::aot {

// The checksum takes the bytes in blocks, with a lane for each word.
inline constexpr int kChecksumLanes = 16;
inline constexpr int64 kChecksumBlockBytes = kChecksumLanes * sizeof(uint32);

struct WeightsHead {
  std::array<char, 56> format = {"ingot weights 1\n"};
  int64 file_bytes = 0;
  std::array<uint32, kChecksumLanes> checksum = {};
};

// Fills up the last block of the constants.
WeightsHead HeadFor(std::vector<std::string_view>& constants);

// Returns kOtherWeights from the function unless `file` starts with this head.
void EmitHeadCheck(const WeightsHead& head, kernel::Value file);
// `int f(const void* file, size_t bytes)`, which reads all of it.
kernel::Function WeightsCheck(const WeightsHead& head, const target::Target& target, kernel::Scalar size_type);

}  // namespace ingot::aot

// The two floating-point formats of 16 bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace simulator {

inline float FromHalf(uint16_t bits, bool is_brain) {
  if (is_brain) return std::bit_cast<float>(uint32_t{bits} << 16);
  const uint32_t shifted = (bits & 0x7fffU) << 13;
  // Multiplying by 2^112 moves the exponent's bias from 15 to 127.
  const uint32_t magnitude = shifted >= 0x7c00U << 13
                                 ? shifted | 0x7f800000
                                 : std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  return std::bit_cast<float>(magnitude | (bits & 0x8000U) << 16);
}

// Rounds once, in the host's current mode.
inline uint16_t ToHalf(double value, bool is_brain) {
  if (std::isnan(value)) return 0x7fff;
  const int fraction_bits = is_brain ? 7 : 10;
  const int bias = is_brain ? 127 : 15;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | infinity;
  const int exponent =
      std::clamp(static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, 1 - bias, bias);
  const auto scale = std::bit_cast<double>(static_cast<uint64_t>(1023 + fraction_bits - exponent) << 52);
  // What is too large becomes a number just short of overflow, which goes to infinity only if the mode says so.
  const double limit = (2 << fraction_bits) - 0.25;
  const auto units = static_cast<int>(std::abs(std::nearbyint(std::clamp(value * scale, -limit, limit))));
  return sign | (((exponent + bias - 1) << fraction_bits) + units);
}

}  // namespace simulator

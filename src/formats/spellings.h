// The names of the graph's enumerations in text. StableHLO and HLO share most of them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>

#include "formats/scanner.h"

namespace ingot::formats {

// Each list is in the order of its enumeration.
using Spellings = std::span<const std::string_view>;
inline constexpr std::string_view kDirections[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
inline constexpr std::string_view kFftKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
inline constexpr std::string_view kTranspositions[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
inline constexpr std::string_view kStablehloRngAlgorithms[] = {"DEFAULT", "THREE_FRY", "PHILOX"};
inline constexpr std::string_view kStablehloDistributions[] = {"UNIFORM", "NORMAL"};
inline constexpr std::string_view kHloRngAlgorithms[] = {"rng_default", "rng_three_fry", "rng_philox"};
inline constexpr std::string_view kHloDistributions[] = {"rng_uniform", "rng_normal", "rng_bernoulli"};
inline constexpr std::string_view kHostCallKinds[] = {"infeed",    "outfeed", "trace",      "custom_call", "assert",
                                                      "device_id", "gather",  "all_to_all", "send"};

// The spatial dimensions in the dim_labels of a convolution. XLA stops at ten.
inline constexpr std::string_view kSpatialLabels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

template <class Enum>
std::string_view Spell(Spellings spellings, Enum value) {
  return spellings[static_cast<size_t>(value)];
}

template <class Enum>
Enum FromSpelling(Spellings spellings, std::string_view word) {
  const auto found = std::ranges::find(spellings, word);
  if (found != spellings.end()) return static_cast<Enum>(found - spellings.begin());
  Fail("expected one of {}, found '{}'", fmt::join(spellings, ", "), Excerpt(word));
}

}  // namespace ingot::formats

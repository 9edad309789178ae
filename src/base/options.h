// The settings of one compilation.
#pragma once

#include <string>

#include "base/float_mode.h"
#include "ingot/types.h"

namespace ingot {

// How the CPU's kernels become machine code.
enum class Tier : std::uint8_t {
  kAdaptive,   // quickly at first, and optimized once that repays
  kQuick,      // never optimized, if the quick tier can translate them
  kOptimized,  // from the start
};

struct Options {
  std::string backend = "cpu";
  int threads = 0;         // 0: as many as affinity and the cgroup's quota allow
  bool fast_math = false;  // allows contracting multiplies and adds, and flushing subnormals
  std::string cpu;         // an LLVM processor name such as "haswell"; empty for the host's
  std::string target;      // a triple such as "aarch64-linux-gnu", for code that is only shown or written out
  std::string machine;     // a built-in machine or a JSON file, to choose schedules for; empty for this one
  bool profile = false;    // time every kernel
  Tier tier = Tier::kAdaptive;
  std::string dump_folder;
  std::string cache_folder;  // empty for no disk cache

  FloatMode float_mode() const { return fast_math ? FloatMode::kFlushing : FloatMode::kIeee; }
  bool operator==(const Options&) const = default;

  // The defaults, changed by INGOT_BACKEND, INGOT_THREADS, INGOT_MACHINE, INGOT_TIER, INGOT_CACHE and INGOT_DUMP.
  // Throws on a bad value.
  static Options FromEnvironment();
};

// For the stateful random ops: INGOT_SEED, or else a number that differs at each call. Throws on a bad value.
uint64 SeedFromEnvironment();

// Throws unless the variable is unset, or a whole number from 1 to `most`.
int CountFromEnvironment(const char* name, int fallback, int most);

}  // namespace ingot

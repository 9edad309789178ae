// The cost model: how long some work takes on some hardware.
#pragma once

#include <array>

#include "target/target.h"

namespace ingot::target {

// In cycles of one core. These differ too little between processors to be described for each.
inline constexpr double kArithmeticLatency = 4;
inline constexpr double kTransposeCycles = 0.35;  // for an element
inline constexpr double kGatherCycles = 1;        // likewise
inline constexpr double kLaneSumCycles = 6;       // to add up a vector
inline constexpr double kTaskCycles = 200;        // to take a task from a shared counter

// Of a GPU's multiprocessor, from sm_80 on.
inline constexpr double kMemoryLatency = 600;
inline constexpr double kBarrierCycles = 60;  // with a value's way through shared memory
inline constexpr double kSharedBytesPerCycle = 128;
inline constexpr int64 kRegistersPerCore = 65536;
inline constexpr int64 kThreadsPerCore = 2048;
inline constexpr int64 kRegistersPerThread = 255;
// The host waits this many launches for an answer.
inline constexpr double kLaunchesPerAnswer = 5;

inline constexpr int64 kLineBytes = 64;
inline constexpr int64 kPrefetchBytes = 2048;  // what one core has on its way from memory

// How many independent sums keep the multipliers busy.
inline int64 SumsInFlight(const Hardware& hardware) {
  return static_cast<int64>(kArithmeticLatency * hardware.multiplies_per_cycle);
}

// Of one of a GPU's multiprocessors, in generated products with operands of this type, and in its library's.
double FlopsPerCycle(const Target& target, PrimitiveType type, bool allows_tf32);
double LibraryFlopsPerCycle(const Target& target, PrimitiveType type, bool allows_tf32);

// Bytes that are read or written. Each was last touched `footprint` bytes ago, which says which cache has it.
struct Traffic {
  double bytes = 0;
  double footprint = 0;
};

struct Work {
  double cycles = 0;                    // on one core, with all data at hand
  std::array<Traffic, 2> traffic = {};  // of intermediate values, and of the program's own arrays
};

// On `threads` threads that share `tasks` equal tasks, with their fork and join.
double Seconds(const Hardware& hardware, const Work& work, int64 threads = 1, int64 tasks = 1);

}  // namespace ingot::target

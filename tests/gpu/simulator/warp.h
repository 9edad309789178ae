// The state of a launch, as instructions see it.
#pragma once

#include <bit>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "simulator.h"

namespace simulator {

struct alignas(64) Row : std::array<uint32_t, kLanes> {};

inline constexpr Row kLaneBits = [] {
  Row bits = {};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

template <class T>
[[gnu::always_inline]] inline T Get(const Row* rows, int lane) {
  if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(rows[0][lane] | uint64_t{rows[1][lane]} << 32);
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(rows[0][lane]);
  } else {
    return static_cast<T>(rows[0][lane]);
  }
}

template <class T>
[[gnu::always_inline]] inline void Put(Row* rows, int lane, T value) {
  if constexpr (sizeof(T) == 8) {
    rows[0][lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(value));
    rows[1][lane] = std::bit_cast<uint64_t>(value) >> 32;
  } else if constexpr (sizeof(T) == 4) {
    rows[0][lane] = std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    rows[0][lane] = value ? kAllLanes : 0;
  } else {
    rows[0][lane] = static_cast<uint32_t>(int64_t{value});
  }
}

template <class F>
[[gnu::always_inline]] inline void ForEachLane(Mask lanes, F visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// The launch and its current group.
struct Group {
  Group(const Kernel& kernel, const Launch& launch, Memory& memory);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  const Kernel& kernel;
  const Launch& launch;
  Memory& memory;
  const int threads;
  int64_t number = 0;
  Region parameters;
  std::vector<Region> variables;
  Clock clock;
  std::vector<Shadow*> shadows;  // those of global memory that are in use
  Counters counters;
  int votes = 0;      // at a barrier, the threads whose predicate holds
  int64_t polls = 0;  // since global memory last changed
};

// Lanes that are at one instruction.
struct Strand {
  enum State : uint8_t { kReady, kYielded, kAwaitingLanes, kAwaitingGroup };

  uint32_t position;
  Mask lanes;
  State state = kReady;
};

struct PendingCopy {
  Region* region;
  uint64_t address;
  int size;
  int lane;
  uint32_t batch;  // how many commits of its thread came before it
  std::array<std::byte, 16> bytes;
};

struct Warp {
  Row* operator[](Slot slot) { return &rows[slot]; }

  Mask Holding(Slot predicate) const {
    Mask lanes = 0;
    for (int lane = 0; lane < kLanes; ++lane) lanes |= rows[predicate][lane] & kLaneBits[lane];
    return lanes;
  }

  // Writes the active lanes only.
  [[gnu::always_inline]] void Write(Slot slot, const Row& values) {
    Row& row = rows[slot];
    const Mask lanes = active;
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t chosen = (lanes & kLaneBits[lane]) != 0 ? kAllLanes : 0;
      row[lane] = (values[lane] & chosen) | (row[lane] & ~chosen);
    }
  }

  [[noreturn]] void Fail(const Instruction& at, int lane, const std::string& problem) const;

  Group& group;
  int first_thread;
  Mask existing;
  Mask active = 0;
  std::vector<Row> rows;
  std::vector<Strand> strands;  // in order of position
  uint32_t polls = 0;
  std::vector<PendingCopy> copies;
  std::array<uint32_t, kLanes> commits = {};
};

// Completes the active lanes' asynchronous copies, apart from those in their `kept` latest batches or in none yet. With
// -1, completes them all.
void LandCopies(Warp& warp, int kept);

// The handler that sets operand 0 to a function of the following ones. It computes inactive lanes too, so that the loop
// is vectorized, and the function must accept any values.
template <class Result, class... Arguments, class F>
Handler Lanewise(F /*function*/) {
  return []<size_t... kIndex>(std::index_sequence<kIndex...>)->Handler {
    return [](Warp& warp, const Instruction& instruction) {
      const std::array<const Row*, sizeof...(Arguments)> sources = {warp[instruction.operands[kIndex + 1]]...};
      std::array<Row, sizeof(Result) == 8 ? 2 : 1> results;
      for (int lane = 0; lane < kLanes; ++lane)
        Put(results.data(), lane, static_cast<Result>(F{}(Get<Arguments>(sources[kIndex], lane)...)));
      for (size_t half = 0; half < results.size(); ++half) warp.Write(instruction.operands[0] + half, results[half]);
    };
  }
  (std::index_sequence_for<Arguments...>{});
}

}  // namespace simulator

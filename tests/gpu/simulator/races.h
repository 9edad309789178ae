// Finds accesses to one place that nothing orders. Only barriers order: fences and flags do not, so what one group
// hands to another within a launch must be written and read with atomic or volatile accesses.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace simulator {

struct Access {
  // The time of an asynchronous copy's write until its thread has waited for it.
  static constexpr uint32_t kInFlight = ~uint32_t{0};
  static constexpr int kInstructionBits = 20;

  uint32_t time;  // 0 for no access
  uint32_t thread : 10;
  uint32_t is_strong : 1;   // atomic, volatile, relaxed, acquire or release
  uint32_t is_by_warp : 1;  // ldmatrix, whose lanes read for each other
  uint32_t instruction : kInstructionBits;
};

// What stands between an access and a later one.
enum class Distance : uint8_t { kOrdered, kOtherLane, kOtherWarp, kOtherGroup, kInFlight };

// A launch's time, which advances at each group's start and at each barrier.
class Clock {
 public:
  uint32_t now() const { return now_; }
  void StartGroup();
  void SynchronizeGroup() { barrier_ = ++now_; }
  void SynchronizeLanes(int warp, uint32_t lanes);
  int64_t GroupAt(uint32_t time) const;
  bool IsSinceBarrier(Access access) const { return access.time >= barrier_; }

  // Shared memory is new in each group, so only in global memory do earlier groups count.
  Distance Between(Access earlier, Access later, bool is_global) const {
    if (!IsSinceBarrier(earlier))
      return is_global && earlier.time != 0 && earlier.time < group_start_ ? Distance::kOtherGroup : Distance::kOrdered;
    if (earlier.time == Access::kInFlight) return Distance::kInFlight;
    if (earlier.thread / 32 != later.thread / 32) return Distance::kOtherWarp;
    if (earlier.time < warp_barriers_[later.thread / 32]) return Distance::kOrdered;
    if (earlier.is_by_warp || later.is_by_warp) return Distance::kOtherLane;
    if (earlier.thread == later.thread) return Distance::kOrdered;
    return !heard_.empty() && earlier.time < heard_[later.thread][earlier.thread % 32] ? Distance::kOrdered
                                                                                       : Distance::kOtherLane;
  }

 private:
  uint32_t now_ = 0;
  uint32_t group_start_ = 0;
  uint32_t barrier_ = 0;
  std::array<uint32_t, 32> warp_barriers_ = {};
  // Vector clocks, made at the first barrier of part of a warp: when each thread last heard of each lane.
  std::vector<std::array<uint32_t, 32>> heard_;
  std::vector<uint32_t> group_starts_;
};

struct Race {
  Access earlier;
  Distance distance = Distance::kOrdered;
  bool was_write;

  explicit operator bool() const { return distance != Distance::kOrdered; }
};

// What the current launch did to a region. A page of it is made when first touched, with one cell for as many bytes as
// its narrowest access so far.
class Shadow {
 public:
  Shadow(uint64_t start, size_t size, bool is_global);

  bool is_empty() const { return touched_.empty(); }
  void Clear();

  // Each records an access, which is aligned to its size, unless it returns a race.
  Race Read(const Clock& clock, Access access, uint64_t address, int size);
  // Writes that agree on the value do not race. `after` is null for an atomic operation, whose value depends on order.
  Race Write(const Clock& clock, Access access, uint64_t address, int size, const std::byte* before,
             const std::byte* after);
  // Gives a write that was in flight the present time.
  void Land(const Clock& clock, uint64_t address, int size);
  // Null if this launch has written none of the bytes.
  const Access* AnyWrite(uint64_t address, int size);

 private:
  // The latest access, and of the earlier ones that which is most likely to race with what comes.
  using History = std::array<Access, 2>;
  struct Cell {
    History writes;
    History reads;
  };
  struct Page {
    int cell_shift = 0;
    std::vector<Cell> cells;
  };
  struct Cells {
    Cell* first;
    int count;
    int shift;
  };

  Cells CellsAt(uint64_t address, int size);
  void Refine(size_t index, int cell_shift);
  bool IsSettled(const Clock& clock, const Cell& cell) const;
  Race Check(const Clock& clock, const History& history, Access access, bool of_writes) const;
  void Remember(const Clock& clock, History& history, Access access) const;

  uint64_t origin_;
  size_t page_count_;
  bool is_global_;
  std::vector<Page> pages_;
  std::vector<size_t> touched_;
};

}  // namespace simulator

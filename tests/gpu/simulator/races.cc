#include "races.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace simulator {
namespace {

constexpr size_t kPageBytes = 1024;
constexpr size_t kMostThreads = 1024;

}  // namespace

void Clock::StartGroup() {
  SynchronizeGroup();
  group_starts_.push_back(group_start_ = now_);
}

void Clock::SynchronizeLanes(int warp, uint32_t lanes) {
  ++now_;
  if (lanes == ~uint32_t{0}) {
    warp_barriers_[warp] = now_;
    return;
  }
  heard_.resize(kMostThreads);
  std::array<uint32_t, 32> merged = {};
  for (int lane = 0; lane < 32; ++lane) {
    if ((lanes >> lane & 1) == 0) continue;
    for (int other = 0; other < 32; ++other) merged[other] = std::max(merged[other], heard_[32 * warp + lane][other]);
    merged[lane] = now_;
  }
  for (int lane = 0; lane < 32; ++lane) {
    if ((lanes >> lane & 1) != 0) heard_[32 * warp + lane] = merged;
  }
}

int64_t Clock::GroupAt(uint32_t time) const {
  return std::ranges::upper_bound(group_starts_, time) - group_starts_.begin() - 1;
}

Shadow::Shadow(uint64_t start, size_t size, bool is_global)
    : origin_(start - start % kPageBytes), page_count_(size / kPageBytes + 2), is_global_(is_global) {}

void Shadow::Clear() {
  for (size_t index : touched_) pages_[index] = {};
  touched_.clear();
}

void Shadow::Refine(size_t index, int cell_shift) {
  Page& page = pages_[index];
  std::vector<Cell> cells(kPageBytes >> cell_shift);
  if (page.cells.empty()) {
    touched_.push_back(index);
  } else {
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = page.cells[i >> (page.cell_shift - cell_shift)];
  }
  page = {cell_shift, std::move(cells)};
}

inline Shadow::Cells Shadow::CellsAt(uint64_t address, int size) {
  if (pages_.empty()) pages_.resize(page_count_);
  const size_t index = (address - origin_) / kPageBytes;
  Page& page = pages_[index];
  if (page.cells.empty() || size >> page.cell_shift == 0) Refine(index, std::countr_zero(static_cast<unsigned>(size)));
  return {&page.cells[address % kPageBytes >> page.cell_shift], size >> page.cell_shift, page.cell_shift};
}

inline Race Shadow::Check(const Clock& clock, const History& history, Access access, bool of_writes) const {
  for (const Access earlier : history) {
    if (earlier.time == 0) break;
    const Distance distance = clock.Between(earlier, access, is_global_);
    if (distance != Distance::kOrdered && !(earlier.is_strong && access.is_strong))
      return {earlier, distance, of_writes};
  }
  return {};
}

inline void Shadow::Remember(const Clock& clock, History& history, Access access) const {
  // A plain access can race with more than a strong one can. In global memory it can even when it is ordered so far,
  // since other groups follow.
  const auto rank = [&](Access earlier) {
    const int distance = static_cast<int>(clock.Between(earlier, access, is_global_));
    const bool is_exposed = !earlier.is_strong && (distance != 0 || (is_global_ && earlier.time != 0));
    return distance + (is_exposed ? 8 : 0);
  };
  if (history[0].time != 0 && rank(history[0]) > rank(history[1])) history[1] = history[0];
  history[0] = access;
}

// Whether the reads so far would race with any write, so that there can have been none that matters to another read.
inline bool Shadow::IsSettled(const Clock& clock, const Cell& cell) const {
  const auto& [latest, other] = cell.reads;
  if (other.time == 0 || other.is_strong) return false;
  if (clock.IsSinceBarrier(other)) return !latest.is_strong && latest.thread / 32 != other.thread / 32;
  return cell.writes[0].time == 0 && clock.Between(other, latest, is_global_) == Distance::kOtherGroup;
}

Race Shadow::Read(const Clock& clock, Access access, uint64_t address, int size) {
  const Cells cells = CellsAt(address, size);
  for (int i = 0; i < cells.count; ++i) {
    if (IsSettled(clock, cells.first[i])) continue;
    if (const Race race = Check(clock, cells.first[i].writes, access, true)) return race;
    Remember(clock, cells.first[i].reads, access);
  }
  return {};
}

Race Shadow::Write(const Clock& clock, Access access, uint64_t address, int size, const std::byte* before,
                   const std::byte* after) {
  const Cells cells = CellsAt(address, size);
  for (int i = 0; i < cells.count; ++i) {
    if (const Race race = Check(clock, cells.first[i].writes, access, true)) {
      const int offset = i << cells.shift;
      if (race.distance == Distance::kInFlight || after == nullptr ||
          std::memcmp(before + offset, after + offset, size_t{1} << cells.shift) != 0)
        return race;
    }
    if (const Race race = Check(clock, cells.first[i].reads, access, false)) return race;
    Remember(clock, cells.first[i].writes, access);
  }
  return {};
}

void Shadow::Land(const Clock& clock, uint64_t address, int size) {
  const Cells cells = CellsAt(address, size);
  for (int i = 0; i < cells.count; ++i) cells.first[i].writes[0].time = clock.now();
}

const Access* Shadow::AnyWrite(uint64_t address, int size) {
  const Cells cells = CellsAt(address, size);
  for (int i = 0; i < cells.count; ++i) {
    if (cells.first[i].writes[0].time != 0) return cells.first[i].writes.data();
  }
  return nullptr;
}

}  // namespace simulator

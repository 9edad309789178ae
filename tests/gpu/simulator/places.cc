#include "places.h"

#include <algorithm>
#include <sstream>

namespace simulator {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

std::string NameOf(Space space) {
  return std::array{"generic", "shared", "local", "parameter", "global"}[static_cast<int>(space)];
}

std::string Where(const Region& region, uint64_t address) {
  return "offset " + std::to_string(static_cast<int64_t>(address - region.start)) + " of " +
         std::to_string(region.size) + " bytes of " + NameOf(region.space) + " memory";
}

Region* RegionNear(Group& group, uint64_t address) {
  if (Region* global = group.memory.Near(address)) return global;
  if (address >> 32 == WindowOf(Space::kParameter) >> 32) return &group.parameters;
  const uint64_t index = ((static_cast<uint32_t>(address) + (1U << (kVariableShift - 1))) >> kVariableShift) - 1ULL;
  const bool exists = index < group.variables.size() && group.variables[index].start >> 32 == address >> 32;
  return exists ? &group.variables[index] : nullptr;
}

}  // namespace

Places::Places(Warp& warp, const Instruction& instruction, const Address& address, int size, Mask lanes,
               const Row* lengths)
    : warp_(warp), instruction_(instruction), size_(size), lanes_(lanes), lengths_(lengths) {
  const Row* base = warp[address.base];
  const uint64_t window = WindowOf(address.space);
  if (address.is_wide) {
    for (int lane = 0; lane < kLanes; ++lane) addresses_[lane] = window + Get<uint64_t>(base, lane) + address.offset;
  } else {
    for (int lane = 0; lane < kLanes; ++lane)
      addresses_[lane] = window + static_cast<uint32_t>(Get<uint32_t>(base, lane) + address.offset);
  }
  Region* region = nullptr;
  Mask global = 0;
  Mask shared = 0;
  ForEachLane(lanes, [&](int lane) {
    const uint64_t at = addresses_[lane];
    if (region == nullptr || !region->Holds(at, size))
      region = Find(lane, address.space, lengths != nullptr ? Get<int>(lengths, lane) : size);
    if ((at & (size - 1)) != 0)
      warp.Fail(instruction, lane, "misaligned access of " + std::to_string(size) + " bytes at " + Where(*region, at));
    const size_t copy = region->space == Space::kLocal ? warp.first_thread + lane : 0;
    regions_[lane] = region;
    bytes_[lane] = region->bytes.data() + copy * region->size + (at - region->start);
    global |= region->space == Space::kGlobal ? kLaneBits[lane] : 0;
    shared |= region->space == Space::kShared ? kLaneBits[lane] : 0;
  });
  if (global != 0) CountSectors(global);
  if (shared != 0) CountBankConflicts(shared);
}

Region* Places::Find(int lane, Space space, int length) const {
  const uint64_t address = addresses_[lane];
  Region* region = RegionNear(warp_.group, address);
  if (region == nullptr || (space != Space::kGeneric && space != region->space)) {
    std::ostringstream text;
    text << "out-of-bounds access: no " << NameOf(space) << " memory is near 0x" << std::hex
         << address - WindowOf(space);
    warp_.Fail(instruction_, lane, text.str());
  }
  if (!region->Holds(address, length))
    warp_.Fail(instruction_, lane,
               "out-of-bounds access of " + std::to_string(length) + " bytes at " + Where(*region, address));
  return region;
}

void Places::CountSectors(Mask lanes) const {
  std::array<uint64_t, kLanes> sorted;
  int count = 0;
  ForEachLane(lanes, [&](int lane) { sorted[count++] = addresses_[lane]; });
  if (!std::is_sorted(sorted.begin(), sorted.begin() + count)) std::sort(sorted.begin(), sorted.begin() + count);
  int sectors = 1;
  int distinct = 1;
  for (int i = 1; i < count; ++i) {
    sectors += sorted[i] / kSectorBytes != sorted[i - 1] / kSectorBytes ? 1 : 0;
    distinct += sorted[i] != sorted[i - 1] ? 1 : 0;
  }
  warp_.group.counters.sectors += sectors;
  warp_.group.counters.least_sectors += (distinct * size_ + kSectorBytes - 1) / kSectorBytes;
}

// A phase serves as many lanes as fill the banks once. It takes a pass for each different word of its busiest bank.
void Places::CountBankConflicts(Mask lanes) const {
  const unsigned unit_bytes = std::max(size_, kBankBytes);
  const int unit_shift = std::countr_zero(unit_bytes);
  const int phase_lanes = kBanks * kBankBytes >> unit_shift;
  for (int first = 0; first < kLanes; first += phase_lanes) {
    std::array<std::array<uint32_t, kLanes>, kBanks> units;
    std::array<uint8_t, kBanks> counts = {};
    int passes = 1;
    ForEachLane(lanes & kAllLanes >> (kLanes - phase_lanes) << first, [&](int lane) {
      const auto unit = static_cast<uint32_t>(addresses_[lane] >> unit_shift);
      const uint32_t bank = unit & (phase_lanes - 1);
      for (int i = 0; i < counts[bank]; ++i) {
        if (units[bank][i] == unit) return;
      }
      units[bank][counts[bank]++] = unit;
      passes = std::max<int>(passes, counts[bank]);
    });
    warp_.group.counters.bank_conflicts += passes - 1;
  }
}

// Null for memory that threads do not share.
inline Shadow* Places::ShadowOf(int lane) const {
  Region& region = *regions_[lane];
  if (region.space == Space::kGlobal && region.shadow.is_empty()) warp_.group.shadows.push_back(&region.shadow);
  return region.space == Space::kGlobal || region.space == Space::kShared ? &region.shadow : nullptr;
}

inline Access Places::AccessBy(int lane, uint32_t manner) const {
  const Group& group = warp_.group;
  return {(manner & kAsynchronous) != 0 ? Access::kInFlight : group.clock.now(),
          static_cast<uint32_t>(warp_.first_thread + lane), (manner & kStrong) != 0, (manner & kByWarp) != 0,
          static_cast<uint32_t>(&instruction_ - group.kernel.code.data())};
}

inline void Places::NoteRead(int lane, uint32_t manner, uint64_t address, int size) const {
  Shadow* shadow = ShadowOf(lane);
  if (shadow == nullptr) return;
  if (const Race race = shadow->Read(warp_.group.clock, AccessBy(lane, manner), address, size))
    Report(lane, race, false);
  if ((manner & kNonCoherent) == 0) return;
  if (const Access* write = shadow->AnyWrite(address, size))
    warp_.Fail(instruction_, lane, "a non-coherent load may miss the write " + Describe(*write));
}

void Places::NoteReads(uint32_t manner) const {
  if (!warp_.group.launch.checks_races) return;
  uint64_t previous = 0;
  int repeats = 0;
  ForEachLane(lanes_, [&](int lane) {
    const uint64_t address = addresses_[lane];
    if (lengths_ != nullptr && Get<int>(lengths_, lane) < size_) {
      for (int i = 0; i < Get<int>(lengths_, lane); ++i) NoteRead(lane, manner, address + i, 1);
      return;
    }
    // Whatever races with a third reader in the warp races with one of the first two.
    repeats = std::exchange(previous, address) == address ? repeats + 1 : 0;
    if (repeats < 2) NoteRead(lane, manner, address, size_);
  });
}

void Places::NoteWrite(int lane, uint32_t manner, const std::byte* value) const {
  if (regions_[lane]->space == Space::kGlobal && value != nullptr) warp_.group.polls = 0;
  Shadow* shadow = warp_.group.launch.checks_races ? ShadowOf(lane) : nullptr;
  if (shadow == nullptr) return;
  if (const Race race =
          shadow->Write(warp_.group.clock, AccessBy(lane, manner), addresses_[lane], size_, bytes_[lane], value))
    Report(lane, race, true);
}

std::string Places::Describe(Access access) const {
  const Group& group = warp_.group;
  return "at line " + std::to_string(group.kernel.code[access.instruction].line) + " by thread " +
         std::to_string(access.thread) + " of group " + std::to_string(group.clock.GroupAt(access.time));
}

void Places::Report(int lane, const Race& race, bool writes) const {
  const char* reason = race.distance == Distance::kInFlight     ? ", a cp.async that has not been waited for"
                       : race.distance == Distance::kOtherGroup ? ", and they are not both atomic or volatile"
                       : race.distance == Distance::kOtherWarp  ? ", with no barrier between them"
                                                                : ", with no barrier or bar.warp.sync between them";
  warp_.Fail(instruction_, lane,
             std::string("race: this ") + (writes ? "write" : "read") + " of " +
                 Where(*regions_[lane], addresses_[lane]) + " follows the " + (race.was_write ? "write " : "read ") +
                 Describe(race.earlier) + reason);
}

}  // namespace simulator

// Where the lanes of one instruction access memory: checks of bounds, alignment and races, and counts of the traffic.
#pragma once

#include <array>

#include "warp.h"

namespace simulator {

// How an instruction accesses memory, as bits of Instruction::number.
enum Manner : uint8_t { kStrong = 1, kNonCoherent = 2, kByWarp = 4, kAsynchronous = 8 };

class Places {
 public:
  // Fails unless each of the lanes has `size` bytes, aligned to that size, within one region. With `lengths`, only so
  // many of the bytes are accessed.
  Places(Warp& warp, const Instruction& instruction, const Address& address, int size, Mask lanes,
         const Row* lengths = nullptr);

  std::byte* bytes(int lane) const { return bytes_[lane]; }
  Region* region(int lane) const { return regions_[lane]; }
  uint64_t address(int lane) const { return addresses_[lane]; }

  // These look for races. A write is noted before it is made, and an atomic one with a null value.
  void NoteReads(uint32_t manner) const;
  void NoteWrite(int lane, uint32_t manner, const std::byte* value) const;

 private:
  Region* Find(int lane, Space space, int length) const;
  Shadow* ShadowOf(int lane) const;
  Access AccessBy(int lane, uint32_t manner) const;
  void NoteRead(int lane, uint32_t manner, uint64_t address, int size) const;
  std::string Describe(Access access) const;
  [[noreturn]] void Report(int lane, const Race& race, bool writes) const;
  void CountSectors(Mask lanes) const;
  void CountBankConflicts(Mask lanes) const;

  Warp& warp_;
  const Instruction& instruction_;
  int size_;
  Mask lanes_;
  const Row* lengths_;
  std::array<uint64_t, kLanes> addresses_;  // generic
  std::array<Region*, kLanes> regions_;
  std::array<std::byte*, kLanes> bytes_;
};

}  // namespace simulator

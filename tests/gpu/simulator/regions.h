// The device's address space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "races.h"

namespace simulator {

enum class Space : uint8_t { kGeneric, kShared, kLocal, kParameter, kGlobal };

// What cvta adds. Global addresses are generic already.
constexpr uint64_t WindowOf(Space space) { return space == Space::kGlobal ? 0 : static_cast<uint64_t>(space) << 56; }

// Shared and local variables lie 2^20 bytes apart, so that an access that misses one does not hit the next.
inline constexpr int kVariableShift = 20;

// What is in memory and registers before they are written: a NaN in every floating-point type, and a large integer.
inline constexpr uint32_t kJunkWord = 0x7ffb7ffb;

// An allocation or a variable.
struct Region {
  // A local variable has a copy for each thread.
  Region(Space space, uint64_t start, size_t size, size_t copies = 1);

  void FillWithJunk();
  bool Holds(uint64_t address, size_t count) const {
    return address - start <= size && count <= size - (address - start);
  }

  Space space;
  uint64_t start;  // a generic address
  size_t size;
  std::vector<std::byte> bytes;
  Shadow shadow;
};

// Global memory. Addresses are far apart, are never used again, and cannot be dereferenced by the host.
class Memory {
 public:
  uint64_t Allocate(size_t bytes);
  void Free(uint64_t start);
  // The live allocation nearest to the address, which need not hold it. Null if there is none.
  Region* Near(uint64_t address) const;

 private:
  std::vector<std::unique_ptr<Region>> regions_;
};

}  // namespace simulator

#include "regions.h"

#include <algorithm>
#include <cstring>

namespace simulator {
namespace {

constexpr uint64_t kFirstAllocation = uint64_t{1} << 60;
constexpr uint64_t kAllocationSpacing = uint64_t{1} << 36;

}  // namespace

Region::Region(Space space, uint64_t start, size_t size, size_t copies)
    : space(space), start(start), size(size), bytes(size * copies), shadow(start, size, space == Space::kGlobal) {
  FillWithJunk();
}

void Region::FillWithJunk() {
  if (bytes.empty()) return;
  std::memcpy(bytes.data(), &kJunkWord, std::min(sizeof(kJunkWord), bytes.size()));
  for (size_t done = sizeof(kJunkWord); done < bytes.size(); done *= 2)
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
}

uint64_t Memory::Allocate(size_t bytes) {
  const uint64_t start = kFirstAllocation + regions_.size() * kAllocationSpacing;
  regions_.push_back(std::make_unique<Region>(Space::kGlobal, start, bytes));
  return start;
}

void Memory::Free(uint64_t start) { regions_.at((start - kFirstAllocation) / kAllocationSpacing).reset(); }

Region* Memory::Near(uint64_t address) const {
  const uint64_t index = (address - kFirstAllocation + kAllocationSpacing / 2) / kAllocationSpacing;
  return index < regions_.size() ? regions_[index].get() : nullptr;
}

}  // namespace simulator

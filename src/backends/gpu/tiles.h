// Blocks of matrices in shared memory, and the loop that brings the next ones in while one is used.
#pragma once

#include "backends/gpu/group.h"
#include "schedule/group_forms.h"

namespace ingot::gpu {

// What matrix instructions take at a time: 16 rows or columns by 32 bytes of the sum, as four registers of a warp.
using Fragment = std::array<Value, 4>;
inline constexpr int64 kFragmentSide = 16;
inline constexpr int64 kFragmentBytes = 32;

// A few slots, each for one block. Elements outside the matrix are zeros.
class SharedTile {
 public:
  // The matrix's element at a point of the axes that its sides group.
  using Source = std::function<index::Element(const Indices& point)>;
  SharedTile(Group& group, const schedule::Staging& staging, PrimitiveType type, int64 slots);

  // Starts to fill a slot with the block from `first` on. What passes through registers is stored by calling the
  // result.
  std::function<void()> Fetch(const plan::Stage& stage, const Source& source, const Indices& corner,
                              const std::array<Index, 2>& first, const Index& slot) const;

  PrimitiveType type() const { return type_; }
  const schedule::Staging& staging() const { return staging_; }
  Value Read(const Index& slot, const std::array<Index, 2>& at) const;
  void Write(const Index& slot, const std::array<Index, 2>& at, Value value) const;

  // From `position` along one side and `step` along the other, which is `summed`. Of 8 steps of f32, a thread holds t
  // and t + 4, or if `in_pairs`, 2 t and 2 t + 1, as it holds a product's columns.
  Fragment Load(const Index& slot, int summed, const Index& position, int64 step, bool in_pairs = false) const;
  // Whether a fragment has the even positions in its first half, and the odd ones in its second.
  bool Interleaves(int summed) const { return bytes_ == 1 && staging_.inner != summed; }

 private:
  Value AddressOf(const Index& slot, const std::array<Index, 2>& at) const;

  Group& group_;
  schedule::Staging staging_;
  PrimitiveType type_;
  int64 bytes_;
  MemRef memory_;
};

// Runs `use` for the blocks from `first` up to `last`, of `count` in all. `fetch` starts on a block, and gives what
// finishes that. Afterwards the slots may still be in use until a barrier.
using Fetches = std::vector<std::function<void()>>;
void ForEachBlock(Group& group, Value first, Value last, int64 count, int64 slots,
                  const std::function<Fetches(const Index& block, const Index& slot)>& fetch,
                  const std::function<void(const Index& block, const Index& slot)>& use);

}  // namespace ingot::gpu

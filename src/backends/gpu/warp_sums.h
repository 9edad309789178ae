// A tile of a product, spread over a warp's registers as matrix instructions spread it.
#pragma once

#include "backends/gpu/tiles.h"

namespace ingot::gpu {

// Thread 4 g + t of the warp holds the rows g, g + 8, ... of the columns 2 t, 2 t + 1, 2 t + 8, 2 t + 9, ...
class WarpSums {
 public:
  // Both sizes are multiples of 16. `type` is that of the sums.
  WarpSums(Group& group, PrimitiveType type, int64 rows, int64 columns);

  // The thread's own rows and columns, by number, and where they are in the tile.
  int64 rows() const { return rows_ / 8; }
  int64 columns() const { return columns_ / 4; }
  Index RowOf(int64 i, bool is_interleaved = false) const;
  Index ColumnOf(int64 j, bool is_interleaved = false) const;
  const Variable& At(int64 i, int64 j) const { return sums_[i * columns() + j]; }

  // A block of a tile in shared memory, from a position along the side that is not summed.
  struct Operand {
    const SharedTile& tile;
    Index slot;
    int summed;
    Index position;
  };
  // Adds a product over the whole of the blocks, by matrix instructions or else by plain arithmetic.
  void Add(const Operand& a, const Operand& b, bool by_instructions) const;
  // By matrix instructions, with a first operand whose element (i, j) the thread holds as it would a sum.
  void Add(const std::function<Value(int64 i, int64 j)>& a, const Operand& b) const;

 private:
  void Multiply(const std::function<Fragment(int64 row, int64 step)>& a, const Operand& b, bool in_pairs) const;

  Group& group_;
  PrimitiveType type_;
  int64 rows_;
  int64 columns_;
  std::vector<Variable> sums_;
};

}  // namespace ingot::gpu

// How a GPU's groups of threads share each kind of stage.
#pragma once

#include <array>
#include <optional>

#include "schedule/box.h"
#include "target/target.h"

namespace ingot::schedule {

// For a sort or a top-k on any target. Its items are rows.
enum class Ordering : std::uint8_t { kRank, kRadix, kMerge, kHeap, kNetwork, kSelection };

inline constexpr int64 kAccessBytes = 16;   // the most that a thread moves at once
inline constexpr int64 kAlignedBytes = 64;  // the plan aligns arrays of this size or more to that

// A stage whose points are independent. Neighbouring threads take neighbouring runs of points.
struct GroupMap {
  int run = 1;
  // Reads that are contiguous along another axis than the results pass through shared memory, in squares.
  std::vector<size_t> transposed_reads = {};
  int64 read_axis = -1;
  int64 square = 0;
};

// A reduction or a scan.
struct GroupLines {
  bool are_rows = true;  // whether memory is contiguous along a line, or else across the lines
  int64 lanes = 1;       // the threads that share a line
  int run = 1;           // the neighbouring elements of a line that a thread takes at a time
  int lines = 1;         // and the neighbouring lines
  // A scan goes through a row in tiles of lanes * run, or else gives each lane one stretch of it.
  bool in_tiles = false;
  bool is_chained = false;  // each tile has a group, which waits for the totals of those before it
};

// A contraction by plain arithmetic. A group takes a tile of the result, or else each thread one element.
struct GroupTiling {
  // The rows, from operand 0, or the columns.
  struct Side {
    AxisGroup axes;
    bool is_along_sum = false;  // the operand's memory
    int64 threads = 1;
    int64 per_thread = 1;
    int64 run = 1;  // a thread's share is in runs of this many, which it reads as vectors

    int64 tile() const { return threads * per_thread; }
    int64 tiles() const { return CeilDiv(axes.size(), tile()); }
  };

  std::array<Side, 2> sides;
  AxisGroup batch;
  AxisGroup summed;
  int64 depth = 0;         // the steps of the sum that are in shared memory at a time, if there are tiles
  int64 block_length = 0;  // of a long sum
};

// How blocks of a matrix come into shared memory.
struct Staging {
  std::array<AxisGroup, 2> sides;
  int inner = 1;           // the side that is contiguous there
  int run = 1;             // the elements that a thread moves at a time
  bool is_copied = false;  // asynchronously, without passing through registers
  std::array<int64, 2> block = {};
  // Rows are swizzled if their length is a power of two, and otherwise padded, so that a column is in all the banks.
  int64 PitchFor(int64 element_bytes) const;
  int64 BytesFor(int64 element_bytes) const { return block[1 - inner] * PitchFor(element_bytes); }
};

// A contraction by matrix instructions. A group takes a tile of the result, and each of its warps a part of that.
struct MatrixTiling {
  struct Side {
    int operand;
    Staging staging;  // of [this side, the sum]
    int64 warps = 1;
    int64 per_warp = 0;
    int64 tile() const { return warps * per_warp; }
    int64 tiles() const { return CeilDiv(staging.sides[0].size(), tile()); }
  };
  std::array<Side, 2> sides;  // the result is contiguous along the second
  AxisGroup batch;
  int64 slots = 2;  // blocks of the sum that are in shared memory or on their way
  int64 band = 1;   // tiles of the first side that neighbouring groups take, so that they share the other's operand
  int run = 1;      // of the maps
};

// A contraction by the device's library: result[batch, rows, columns] = a[batch, rows, depth] b[batch, depth, columns].
struct LibraryProduct {
  // In elements. Its second dimension is contiguous, or if it is transposed its first, and the other has `stride`.
  struct Matrix {
    int array;  // -1 for the kernel's workspace
    int64 offset, stride, batch_stride;
    bool is_transposed = false;
  };
  PrimitiveType type, result_type;
  bool allows_tf32;
  int64 batch, rows, columns, depth;
  Matrix a, b, result;
  // Added to the result: a matrix that is laid out as it is, or one row.
  std::optional<Matrix> addend = {};
  bool is_bias = false;
  int run = 1;  // of the maps, which follow in a launch of their own if the result is in the workspace
};

// A stream. A group takes some rows, and passes over their columns a block at a time.
struct StreamTiling {
  // A dot's operand in the callee, as [rows or columns, steps or features].
  struct Operand {
    ir::Value node;
    bool has_rows;
    Staging staging;
  };
  std::vector<Operand> operands = {};
  int64 warps = 1;
  int64 per_warp = 0;  // rows
  int64 block = 0;     // columns
  // By tile of rows: the blocks outside the margins. Empty if there are none.
  Dims first_blocks = {};
  Dims last_blocks = {};
};

bool UsesMatrixInstructions(const ir::Node& dot, const target::Target& target);

// One thread applies all the updates of an element, in their order.
struct GroupScatter {
  AxisGroup apart;      // a thread for each
  AxisGroup colliding;  // in turn, or if they are sorted by where they land, only those that land together
  std::optional<Ordering> sorting = {};
};

}  // namespace ingot::schedule

// How a contraction is cut into register tiles, cache blocks and tasks.
//
// Each element of the result is a sum of products of an operand A, which is mostly read in place, and an operand B,
// which is read in vectors along the result's last axis. A tile is a few rows by one panel of columns.
#pragma once

#include "backends/cpu/scope.h"

namespace ingot::cpu {

// A sum this short is written out, so that neighbouring rows of a stencil share their loads.
inline constexpr int64 kMaxUnrolledSum = 9;

struct Tiling {
  AxisGroup batch;
  AxisGroup rows;  // on which B does not depend
  AxisGroup columns;
  std::vector<AxisGroup> sums;   // outermost first
  std::array<Index, 2> offsets;  // in the arrays that A and B come from

  ir::Value b_source = nullptr;  // B's array, if its next block is worth prefetching

  int width = 1;
  int64 tile_rows = 1;
  int64 panel_columns = 1;
  int64 partials = 1;  // of each sum, when a tile has too few to hide a multiply's latency
  bool packs = false;  // whether B's panels are copied into a contiguous buffer
  // Whether a short panel stays in the nearest cache while all tiles pass, rather than a tile's rows while panels do.
  bool holds_panel = false;
  int64 packed_tiles = 0;  // how many tiles' rows of A are copied at a time, if any

  // A block of the sum is one step of each group before `cut`, `cut_length` steps of that one, and all of the rest.
  size_t cut = 0;
  int64 cut_length = 1;

  int64 column_blocks = 1;
  int64 row_chunks = 1;

  int64 tiles() const { return CeilDiv(rows.size(), tile_rows); }
  int64 panels() const { return CeilDiv(columns.size(), panel_columns); }
  int64 block_panels() const { return CeilDiv(panels(), column_blocks); }
  int64 chunk_tiles() const { return CeilDiv(tiles(), row_chunks); }
  // The steps of the sum's groups that lie between blocks, and within one.
  Dims SumBlocks() const;
  Dims SumBlockExtents() const;
};

// The order of each sum does not depend on `threads`.
Tiling ChooseTiling(const Scope& scope, const plan::Stage& stage, const Box& box, int threads);

}  // namespace ingot::cpu

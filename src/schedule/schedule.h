// How each kernel is tiled, vectorized, packed and divided among threads, as plain data. Emitters only follow it.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <variant>

#include "plan/program.h"
#include "schedule/box.h"
#include "schedule/group_forms.h"
#include "target/cost.h"

namespace ingot::schedule {

// One answer to a question, with its predicted cost.
struct Candidate {
  const char* text;  // a format for the numbers
  std::array<int64, 2> numbers;
  double cycles;

  std::string ToString() const;
};

struct Decision {
  const char* question;
  std::vector<Candidate> candidates = {};  // the cheapest few, the chosen one first

  // Whether it is the cheapest so far.
  bool Offer(const Candidate& candidate);
};

// Items of work, taken by threads `grain` at a time.
struct Division {
  int64 items = 1;
  int64 threads = 1;
  int64 grain = 1;

  int64 tasks() const { return CeilDiv(items, grain); }
};

struct LoopAxis {
  int64 extent;
  bool reduced;
  int width = 1;
  int64 unroll = 1;
  bool transposes = false;  // its unrolled steps are the rows of squares that are read transposed
  bool streams = false;     // its unrolled steps lie far apart, and each goes on where it ended
  int64 parts = 1;          // that it is cut into, to make the items

  bool is_unrolled() const { return width == 1 && unroll >= extent; }
  int64 steps() const { return CeilDiv(extent, width * unroll); }
};

// Loops over a box of points.
struct Nest {
  std::vector<LoopAxis> axes;  // outermost first; the reduced ones are last
  Indices position;            // in the box, over the axes as symbols
  Indices tests;               // likewise; borders are peeled where these become certain
  int width = 1;               // the lanes of one register
  int64 cost = 1;              // of the code at a point, in instructions
  int64 peeling_budget = 0;    // the most instructions that peeling may add
};

// A contraction. Each element of the result is a sum of products of an operand A, which is mostly read in place, and an
// operand B, which is read in vectors along the result's last axis. A tile is a few rows by one panel of columns.
struct Tiling {
  AxisGroup batch;
  AxisGroup rows;  // on which B does not depend
  AxisGroup columns;
  std::vector<AxisGroup> sums;   // outermost first
  std::array<Index, 2> offsets;  // in the arrays that A and B come from
  ir::Value b_source = nullptr;  // B's array, if its next block is worth prefetching

  // Narrow operands are multiplied a word at a time: this many steps of the last axis, which the sums count as one.
  int64 factors = 1;
  bool b_has_words = false;  // whether a vector of B's words is one run of its memory
  int64 b_ahead = 0;         // or, in a batch of small matrices, how many elements ahead
  int width = 1;
  int64 tile_rows = 1;
  int64 panel_columns = 1;
  int64 partials = 1;        // of each sum, when a tile has too few to hide a multiply's latency
  bool unrolls_sum = false;  // so that neighbouring rows of a stencil share their loads
  bool packs = false;        // whether B's panels are copied into a contiguous buffer
  // Whether a short panel stays in L1 while all tiles pass, rather than a tile's rows while panels do.
  bool holds_panel = false;
  int64 packed_tiles = 0;  // how many tiles' rows of A are copied at a time, if any
  // The loops that copy a panel of B, its narrower last one, and those rows of A.
  Nest pack_panel;
  Nest pack_last_panel;
  Nest pack_rows;
  // Instead, B may be evaluated along the sum, this many vectors at a time, which are then transposed.
  int64 pack_run = 0;
  bool unpacks_b = false;  // see InnerTiling

  // A block of the sum is one step of each of the `outer` groups, `cut_length` steps of `cut`, and all of the others.
  size_t outer = 0;
  size_t cut = 0;
  int64 cut_length = 1;
  int64 cut_unit = 1;  // blocks start at multiples of it
  // If a block is one run of B's memory in another order than the loops': its groups in that order. Packing then
  // walks the run.
  Dims run_order;

  bool maps_in_registers = false;  // rather than in a loop over the stored tile
  bool prefetches_epilogue = false;
  int epilogue_widening = 1;  // see Widening

  int64 column_blocks = 1;
  int64 row_chunks = 1;

  int64 tiles() const { return CeilDiv(rows.size(), tile_rows); }
  int64 panels() const { return CeilDiv(columns.size(), panel_columns); }
  int64 block_panels() const { return CeilDiv(panels(), column_blocks); }
  int64 chunk_tiles() const { return CeilDiv(tiles(), row_chunks); }
  // The steps of the sum's groups that lie between blocks, and within one.
  Dims SumBlocks() const;
  Dims SumBlockExtents() const;
  // Moves `point` to these steps within a block of the sum, which starts at `cut_start` of its group.
  void PlaceInSum(const Indices& steps, const Index& cut_start, Indices& point) const;
  // The steps at a point of a packing nest, whose last axis is the rows or columns.
  Indices PackedSteps(int side, Indices point) const;
};

// A contraction with few rows, whose operands both run along the sum. So do its vectors, and B is read just once, as it
// lies. A tile is a few rows by a few columns, and the maps take a panel of columns.
struct InnerTiling {
  struct Stream {
    int array;
    Index offset;         // over the stage's domain
    int64 step_elements;  // that a tile uses in each step
  };

  // Scales and zero points that must be converted. A tile does that for all of its own first, in vectors.
  struct Staged {
    ir::Value node;
    Index first;  // the offset of a column's first
    int64 count;  // in a tile
  };

  AxisGroup batch;
  AxisGroup rows;
  AxisGroup looped;    // axes of the sum around the vectors' loop,
  AxisGroup unrolled;  // and within it
  int64 vector_axis = 0;
  int64 factors = 1;  // as in Tiling
  int width = 1;
  int64 step_vectors = 1;
  bool unpacks_b = false;  // whether B is made from codes, which is done for `width` elements at a time
  int64 tile_rows = 1;
  int64 tile_columns = 1;
  int64 panel_columns = 1;
  std::vector<Stream> streams;  // B's arrays, which are prefetched
  int64 columns_ahead = 0;
  std::vector<Staged> staged;

  int64 step() const { return step_vectors * width * factors; }
};

// Updates in different batches never meet, so threads may divide a batching axis. Or every thread goes through all the
// indices and takes those in its own rows. Either way each element's order is serial.
struct Scattering {
  Nest window;
  int64 batch_axis = -1;
  bool divides_rows = false;
  // Windows of a few elements go in chunks along their innermost axis. Vectors first find where each lands and what it
  // brings, so the serial loop only combines, and a thread passes quickly over the chunks of other threads' rows.
  int64 chunk = 0;
  int64 long_axis = -1;
  int width = 1;
};

// A matrix op. Each item of its division is one matrix, or one for each lane.
struct Factoring {
  int lanes = 1;
  int width = 1;          // of the vectors along a row, if a matrix has them to itself
  int unroll = 1;         // how many of them a loop takes at once
  bool is_group = false;  // whether a GPU's group shares a matrix

  // In blocks, most of the work is products.
  bool is_blocked = false;
  int64 leaf = 0;  // the rows or columns that are factored without them
  int64 tile_rows = 0;
  int64 tile_vectors = 0;
  bool solves_vectors = false;    // one right-hand side after another
  bool defers_rotations = false;  // and applies many in one pass
  bool tries_lapack = false;

  // If threads share each matrix, rather than the batch: how many may, and the work that repays each.
  int64 threads = 1;
  int64 cycles_per_thread = 1;
};

// Memory that is asked for at each of a stage's points, some time before it is needed.
struct Prefetch {
  int array;
  Index offset;  // over the stage's domain
};

struct StageSchedule {
  // None for straight-line code.
  std::variant<std::monostate, Nest, Tiling, InnerTiling, Scattering, Ordering, Factoring, GroupMap, GroupLines,
               GroupTiling, MatrixTiling, LibraryProduct, StreamTiling, GroupScatter>
      form;
  Division division = {};
  double cycles = 0;  // for its box
  std::vector<Decision> decisions = {};
  std::vector<Prefetch> prefetches = {};
};

struct KernelSchedule {
  const plan::Step* step;  // the first that has it. Its nodes are those that the schedule refers to.
  std::vector<StageSchedule> stages;
  std::vector<StageSchedule> last_stages;  // for a pipeline's last step, if that is shorter
  Division division;                       // of a pipeline's steps, or of the one stage
  double cycles = 0;
  Decision threads = {"threads"};
};

// On a GPU, a loop that is one kernel.
struct Residence {
  bool is_in_group = false;  // or else in one thread
  int64 teams = 1;           // such groups or threads: one for all steps, or for each of a loop's independent ones
  bool polls = false;        // whether it may run for so long that it looks at the cancel flag
  // The buffers that a team keeps in its own memory, with their offsets there, and the states that move in and out.
  std::map<int, int64> homes = {};
  int64 bytes = 0;
  std::vector<int> loaded = {};
  std::vector<int> stored = {};
};

struct StepSchedule {
  std::shared_ptr<const KernelSchedule> kernel;  // shared by equal kernels
  // Of a loop whose steps are independent, or of a run of independent kernels that starts with this one.
  Division division = {};
  // If they run at once, each worker has its own copy of the loop's buffers, apart from its states.
  std::map<int, int64> private_offsets = {};
  int64 private_bytes = 0;
  std::optional<Residence> residence = {};
  double calls = 1;    // in one run
  double seconds = 0;  // for one call, with all that it holds
};

struct Schedule {
  std::unordered_map<const plan::Step*, StepSchedule> steps;
  double seconds = 0;
  int64 launches = 0;
};

// Buffers that only workers have are taken out of the plan's arena.
Schedule ChooseSchedule(plan::ProgramPlan& plan, const target::Target& target, int threads);

// Loops over the numbers below `count`, in vectors.
Nest LinearNest(int64 count, int width);

std::string ToString(const Schedule& schedule, const plan::ProgramPlan& plan);
// A line for each stage, each followed by the candidates that lost.
std::string ToString(const KernelSchedule& kernel, const std::string& indent);
// Such as "1.2 ms".
std::string Duration(double seconds);

}  // namespace ingot::schedule

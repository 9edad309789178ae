// The units of work that a graph is cut into.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "index/element.h"

namespace ingot::plan {

// Numbers the arrays that a graph's nodes produce. Tuple elements, barriers and reshapes share their operand's.
class ArrayTable {
 public:
  explicit ArrayTable(const ir::Graph& graph);

  int size() const { return static_cast<int>(shapes_.size()); }
  // Of an array, or the first of a node's several.
  int Of(ir::Value value) const { return first_[value->id]; }
  std::vector<int> AllOf(ir::Value value) const;
  ir::Value ProducerOf(int array) const { return producers_[array]; }
  const Shape& ShapeOf(int array) const { return *shapes_[array]; }

 private:
  std::vector<int> first_;
  ir::Values producers_;
  std::vector<const Shape*> shapes_;
};

// The most expensive stage that can read an array transposed, by unrolling the rows of a square.
inline constexpr int64 kMaxTransposingCost = 24;

// A scatter on a CPU combines the elements of such windows one at a time.
inline constexpr int64 kWidestScalarWindow = 4;

// The last one with more than one step, if any.
int64 InnermostAxis(const Dims& domain);

enum class StageKind : std::uint8_t {
  kMap,       // each member's element at each point of the domain
  kUnrolled,  // tiny members of any shapes, without a loop; everything is read before anything is written
  kUpdate,    // a DynamicUpdateSlice, over the update's elements
  kReduce,    // reductions over the same axes, and maps of the same domain
  kScan,
  kContraction,  // a Dot, and maps of its result
  kButterfly,    // a Dot that is a Fourier transform, over the dimensions of its result
  kStream,       // over the dimensions of its matrices
  kScatter,
  kSort,
  kTopK,
  kFactorization,  // any matrix op, over the dimensions of its first matrix
  kControl,        // While, Conditional or HostCall
};

// Indices are in terms of the axes of the stage's domain.
struct Access {
  int array;
  index::Element element;  // for a write of one of several results, the node is their producer
  index::Index offset;     // row-major
};

// The points of a domain or an array that lie in the padding of a bounded axis: those where
// point[axis] / stride % size * unit is at least the extent.
struct Margin {
  int64 axis;
  int64 stride;
  int64 size;
  int64 unit;
  int64 extent;  // the number of the argument that holds it
  auto operator<=>(const Margin&) const = default;
};
using Margins = std::vector<Margin>;

// One loop nest. Nodes that are not in memory are computed where its members need them.
struct Stage {
  StageKind kind = StageKind::kMap;
  Dims domain;
  Dims reduced;        // the axes whose steps depend on each other
  ir::Values members;  // in graph order
  std::vector<Access> reads;
  std::vector<Access> writes;
  index::Indices tests;      // see index::Input
  index::Indices positions;  // the indices that iotas turn into values
  Dims tiled_axes;           // in a pipeline: the axis that follows each of the kernel's
  int64 halo = 0;            // how far along the last of them a step reaches past its own block
  Margins idle;              // where it may do nothing
  Margins idle_sums;         // where a contraction needs no sum, although its maps may have to run

  int64 nodes = 0;                          // computed at each point
  int64 operations = 0;                     // the element-wise ones among them
  int64 cost = 0;                           // their instructions, roughly
  std::array<int64, 4> cost_by_width = {};  // the same, for elements of 1, 2, 4 and 8 bytes
  int64 inputs = 0;                         // at least the number of arrays that it touches
  std::vector<ir::Op> ops;                  // for reports

  int64 points() const { return Product(domain); }
  // The dimensions that its maps range over.
  ArraySlice<int64> map_domain() const {
    return std::span(domain).first(domain.size() - (kind == StageKind::kContraction ? reduced.size() : 0));
  }
  // The member that decides the kind.
  ir::Value anchor() const;
  // The part of a point that the members other than reductions are indexed by.
  index::Element MapElement(ir::Value member, const index::Indices& point) const;
  // Pairs of (array that is updated in place, result).
  std::vector<std::pair<int, int>> Ties(const ArrayTable& arrays) const;
  // Whether it reads each element of `input` only at the point that writes the same element of `output`.
  bool MayOverwrite(int input, int output, const ArrayTable& arrays) const;
};

// The extent of a reduction's last axis, if that is kept and so short that one thread takes all of it. Otherwise 1.
int64 FieldsOf(const Stage& stage);

// A pipeline cuts each such axis into units, and takes a block of them in a step.
struct TiledAxis {
  int64 units;
  int64 block = 1;
};

// An array that exists only a block at a time.
struct Tile {
  Dims dimensions;  // the one that follows each of the kernel's axes
  int64 halo = 0;   // as for its writer
};

// One stage, or a pipeline: several stages that run block by block, so that what passes between them stays in cache.
struct Kernel {
  std::vector<Stage> stages;
  std::vector<TiledAxis> axes;
  std::map<int, Tile> tiles;  // by array
  std::vector<int> arrays;    // the others that it touches, in order of first use

  // Whether `output` may take the memory of `input`.
  bool MayOverwrite(int input, int output, const ArrayTable& table) const;
};

// Why the planner did not do something, in words for the user. Null where nothing speaks against it.
using Reason = const char*;

// A form of fusion that was considered and turned down.
struct Refusal {
  enum class Form : std::uint8_t {
    kRecomputing,  // computing `producer` wherever it is needed
    kLoop,         // one loop nest for the stages of the two
    kPipeline,
  };

  Form form;
  ir::Value producer;
  ir::Value consumer;  // null for kRecomputing
  Reason reason;
};

// A graph without its regions, as kernels in the order in which they run.
struct GraphPlan {
  explicit GraphPlan(ir::GraphPtr source) : graph(std::move(source)), arrays(*graph) {}

  // Whether a stage loads this node rather than computes it.
  bool IsLoaded(ir::Value node, const Stage& stage) const;

  ir::GraphPtr graph;
  ArrayTable arrays;
  std::vector<bool> stored;      // by node: whether it is a stage's member, a parameter or otherwise in memory
  std::vector<bool> used_whole;  // by array: whether it is a result, or the operand of something that cannot compute it
  std::vector<Kernel> kernels;
  std::vector<Refusal> refusals;  // as they were made; a later attempt may have joined the two after all
};

}  // namespace ingot::plan

// What the choosers of a stage's schedule know, and share.
#pragma once

#include <functional>
#include <map>

#include "schedule/schedule.h"

namespace ingot::schedule {

struct Setting {
  const plan::GraphPlan& graph;
  const plan::Stage& stage;
  Box box;
  const std::map<int, Dims>& tiles;  // the dimensions of the arrays that exist only a block at a time
  const target::Target& target;
  const target::Target& reference;  // for whatever can change the order of a sum
  bool is_inlined;
  bool is_in_pipeline = false;  // or on a GPU in a loop: in either case, one thread or group does all of it
  int64 assumed_rows = 0;       // if not 0, a product's tile is chosen as if it had this many

  // Of the memory that holds a node.
  const Dims& DimsOf(ir::Value node) const;
  // An access's offset there, apart from a constant, over the axes of the stage's domain.
  Index OffsetOf(const plan::Access& access) const;
};

// Gives a stage's schedule for a number of threads. Nothing that the number changes affects a result.
using Divider = std::function<StageSchedule(int64 threads)>;

// Maps, updates, reductions, scans and butterflies.
Divider ChooseLoops(const Setting& setting);
Divider ChooseContraction(const Setting& setting);
Divider ChooseScattering(const Setting& setting);
Divider ChooseOrdering(const Setting& setting);
Divider ChooseFactoring(const Setting& setting);
// Any stage on a GPU, with its groups as its items. These see only the reference.
StageSchedule ChooseForGroups(const Setting& setting);

// Offsets and tests are over the box's axes, as symbols 0, 1, ...
struct NestSpec {
  Dims extents;
  Dims reduced = {};
  bool reorderable = true;   // whether a reduced axis may be vectorized
  bool scans = false;        // if so, the reduced axis stays one loop whose steps come in order
  bool is_straight = false;  // written out in full, so that offsets are constants
  Indices reads = {};
  Indices writes = {};
  Indices tests = {};
  int64 cost = 1;
  int width = 1;
  int widening = 1;  // by how much `width` may be multiplied
};

struct NestChoice {
  Nest nest;
  Decision vector_axis;  // in instructions for each point
};
NestChoice ChooseNest(const NestSpec& spec);
NestSpec NestOf(const Setting& setting, const Box& box);

// The lanes that suit most of a stage's work.
int VectorWidth(const plan::Stage& stage, const target::Target& target);
// How many registers a vector should span. A long chain of dependent instructions fills the processor's scheduler
// before the next step's are in sight, and a wider vector interleaves several such chains. It costs compile time.
int Widening(const plan::Stage& stage, const target::Target& target);

// How many items to cut work into, so that a thread that falls behind leaves its share to the others.
inline int64 ItemsFor(int64 threads) { return threads == 1 ? 1 : 16 * threads; }
// Groups items that take these cycles in all into tasks.
Division Divided(int64 items, double cycles, int64 threads);

}  // namespace ingot::schedule

// What the choosers of a GPU's schedules share.
#pragma once

#include "schedule/setting.h"

namespace ingot::schedule {

StageSchedule ChooseGroupProduct(const Setting& setting);
StageSchedule ChooseStream(const Setting& setting);

// Of one multiprocessor, when this many threads each run these instructions.
double GroupCycles(const target::Target& target, int64 threads, double instructions);

// For maps over a box whose last extents multiply to `contiguous`.
int RunFor(const plan::GraphPlan& graph, const plan::Stage& stage, int64 contiguous);

// `element` is over the axes that the sides group.
Staging ChooseStaging(const index::Element& element, std::array<AxisGroup, 2> sides,
                      const std::function<bool(ir::Value)>& is_in_memory, const target::Target& target);

// The instructions and the registers that each of a group's threads spends on staging one block.
struct StagingCost {
  double instructions = 0;
  int64 registers = 0;
  void Add(const Staging& staging, int64 element_bytes, int64 threads);
};

// Groups that each run a loop with barriers in it.
struct GroupLoad {
  int64 groups, threads, registers, shared_bytes;
  double steps;
  double step_cycles;     // of a multiprocessor's busiest unit
  double step_latency;    // the least that a step takes
  double closing_cycles;  // after the loop
  // On all multiprocessors at once.
  double Cycles(const target::Hardware& hardware) const;
};

}  // namespace ingot::schedule

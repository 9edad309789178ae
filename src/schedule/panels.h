// Contractions copy their second operand into panels. A constant can be stored that way from the start.
#pragma once

#include <unordered_map>

#include "schedule/schedule.h"

namespace ingot::schedule {

// In terms of the axes of the dot's domain, outermost first.
struct Packing {
  Dims sum_axes;
  Dims column_axes;
  int64 panel_columns;
  int64 factors;        // the steps of the sum in a word
  bool is_at_run_time;  // whether the dot would pack, rather than read the constant as it lies
};
using Packings = std::unordered_map<ir::Value, Packing>;

// For the graph's dots whose second operand is a view or a conversion of a constant, if their vectors run along the
// columns. Their schedules will keep to these panels. `for_any_rows` chooses those of matrix products whatever their
// rows, so that programs for several batches and lengths can share them.
Packings ChoosePackings(const ir::Graph& graph, const target::Target& target, bool for_any_rows);

// The transposition between [batch, word of the sum, panel, column, factor] and the order of storage, either way.
inline Dims PanelOrder() { return {0, 2, 1, 3, 4}; }

// Whether the node is that transposition of a constant. A contraction reads such panels where they lie.
bool IsPanelView(ir::Value node);

}  // namespace ingot::schedule

// Rewrites a graph at its bounds so that padding reaches no element within the extents.
#pragma once

#include <functional>

#include "ir/builder.h"
#include "passes/bounded/axes.h"

namespace ingot::passes::bounded {

// Reads a size or a position off the graph at the real sizes.
using Measure = std::function<int64(const ir::Graph&)>;

// The graph's parameters are followed by each extent and its mask, and then by what `hidden` lists.
struct Masked {
  struct Hidden {
    Measure measure;          // for an s64
    ir::Value constant = {};  // or else a constant that changes
  };

  ir::GraphPtr graph;
  std::vector<Hidden> hidden;
  // What the graph takes to be the same at every size.
  ir::Values constants;
  ir::Values slices;  // their starts
};

// Throws for an op that cannot follow an axis.
Masked Mask(const ir::Graph& bound, const ir::Graph& probe, const Axes& axes);

// Whether `other`, of a reading with these extents, holds the part of the constant that lies within them.
bool IsPartOf(ir::Value other, ir::Value constant, const Axes& axes, const Dims& extents);

}  // namespace ingot::passes::bounded

// An entry for a range of sizes, as the few programs that together serve them all.
#pragma once

#include <map>

#include "passes/bounded.h"

namespace ingot::aot {

struct Range {
  int64 low;
  int64 high;
};
using AxisRanges = std::map<std::string, Range>;

struct Variants {
  struct Arrays {
    std::vector<passes::Padding> arguments;
    std::vector<passes::Padding> results;
    int64 hidden = 0;  // further arguments
  };

  // Mostly one with bounded axes, and another where a size of 1 changes the program.
  std::vector<ir::GraphPtr> graphs;
  std::vector<Arrays> arrays;
  // A row of `row_words` int64s for each combination of sizes, in row-major order: the variant, and the offsets in the
  // table of its hidden arguments, which follow the rows.
  std::string table;
  int64 row_words = 0;
};

// `read` gives the graph for the ranges' sizes, in their order.
Variants ChooseVariants(const AxisRanges& ranges, const std::function<ir::GraphPtr(const Dims&)>& read);

}  // namespace ingot::aot

// The choices behind a loop nest, apart from its code.
#pragma once

#include "backends/cpu/nest.h"

namespace ingot::cpu {

struct LoopAxis {
  int64 extent;
  bool reduced;
  int width = 1;
  int64 unroll = 1;
  bool transposes = false;  // its unrolled steps are the rows of squares that are read transposed
  bool streams = false;     // its unrolled steps lie far apart, and each goes on where it ended

  bool is_unrolled() const { return width == 1 && unroll >= extent; }
};

struct LoopShape {
  std::vector<LoopAxis> axes;  // outermost first; the reduced ones are last
  Indices position;            // in the box, over the axes as symbols
  Indices tests;               // likewise
};

LoopShape ChooseLoops(const NestSpec& spec);

}  // namespace ingot::cpu

// The limits of a device, found by running a few small programs on it.
#pragma once

#include "base/options.h"

namespace ingot::report {

// Each is for one second.
struct Roofline {
  double flops = 0;  // in f32
  double memory_bytes = 0;
  double cache_bytes = 0;
};

// Takes about half a second.
Roofline MeasureRoofline(Options options);

}  // namespace ingot::report

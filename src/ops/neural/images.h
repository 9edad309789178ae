// Sampling images [batch, feature, position...] between their pixels, and choosing among boxes.
#pragma once

#include "ops/indexing.h"

namespace ingot::ops {

// A weight, by the distance from the point that is sampled.
struct Filter {
  enum class Kind : std::uint8_t { kNearest, kLinear, kCubic };
  Kind kind = Kind::kLinear;
  double cubic = -0.75;
  double stretch = 1;          // above 1, against aliasing
  bool skips_outside = false;  // rather than repeats the edge
};

// Samples one axis at these places. For the nearest pixel they are whole already.
Expr Resample(Expr x, int64 axis, const std::vector<double>& places, const Filter& filter);

enum class Outside : std::uint8_t { kZero, kEdge, kReflect };
// Samples at points, given as one array [batch, point...] for each axis. Reflection is about the centres of the outer
// pixels, or about their edges.
Expr Sample(Expr x, const Exprs& places, Filter::Kind kind, Outside outside, bool about_centres = true);

// Offsets are [batch, group * tap... * axis, position...], and `mask`, which may be null, has no axis.
Expr DeformedConvolution(Expr x, Expr kernel, Expr offsets, Expr mask, const ir::Window& window, int64 groups,
                         int64 offset_groups);

struct RegionSpec {
  Dims sizes;
  Dims most_samples;    // of a cell along each axis
  bool adapts;          // whether a smaller region takes fewer
  bool takes_greatest;  // rather than the mean
};
// `starts` and `lengths` are [region, axis], and `images` says which one each region is in.
Expr AlignRegions(Expr x, Expr images, Expr starts, Expr lengths, const RegionSpec& spec);

// Boxes are [batch, box, 4], as two corners, and scores [batch, class, box]. Gives rows of batch, class and box.
Bounded SuppressOverlaps(Expr boxes, Expr scores, Expr is_candidate, int64 most, Expr overlap);

}  // namespace ingot::ops

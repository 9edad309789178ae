// Reading and writing arrays at positions that are data. A position outside is clamped by a read, and skipped by a
// write.
#pragma once

#include <optional>

#include "ops/arrays.h"

namespace ingot::ops {

// Positions below zero count from the end.
Expr FromEnd(Expr positions, Term size);

// The dimensions of `positions` take the place of `axis`. The first `batch` axes are those of both.
Expr Take(Expr x, Expr positions, int64 axis, int64 batch = 0);
Expr TakeAlongAxis(Expr x, Expr positions, int64 axis);
// The last axis of `points` lists positions along the axes of `x` that follow the batch.
Expr TakePoints(Expr x, Expr points, int64 batch = 0);

// A scatter's region. Here and below, without an op an update replaces the element.
GraphPtr Combiner(PrimitiveType type, std::optional<Op> op = {});
Expr PutAlongAxis(Expr x, Expr positions, Expr updates, int64 axis, std::optional<Op> op = {});
Expr PutPoints(Expr x, Expr points, Expr updates, std::optional<Op> op = {});

// Part of an array whose length along one axis is data: the first `count` positions, as an s64 scalar.
struct Bounded {
  Expr array;
  int64 axis;
  Expr count;
};

// The positions at which a vector is true.
Bounded TruePositions(Expr chosen);
// The different slices along an axis, the first position of each, the number of each position's slice, and how often
// each occurs.
struct Distinct {
  Bounded slices;
  Bounded firsts;
  Expr inverse;
  Bounded counts;
};
Distinct Unique(Expr x, int64 axis, bool sorted);

}  // namespace ingot::ops

// Far from the diagonal, comparisons of a row's number with a column's have one value. If that empties a stream's sums,
// those columns can be skipped. But zero times infinity is NaN, so the data must allow it too.
#pragma once

#include "passes/streaming/scope.h"
#include "passes/streaming/stream.h"

namespace ingot::passes::streaming {

enum class Side : std::int8_t { kBefore = -1, kAfter = 1 };

// row * i + column * j + constant, for row i and column j.
struct Affine {
  int64 row = 0;
  int64 column = 0;
  int64 constant = 0;
};

struct Margin {
  Side side;
  std::vector<Affine> edges;  // it is where all are positive

  // For the rows from `first` to `last`: the first column after it, or the first one of it.
  int64 EdgeFor(int64 first, int64 last, int64 columns) const;
};

// The sides on which a mask seems to empty every sum.
std::vector<Margin> FindMargins(const Stream& stream);

struct Known {
  // For a term that is the same in all columns, or a sink that reduces them: its value for a block of rows.
  std::function<Expr(int64 term)> value;
  // For an input with columns: its largest magnitude, or NaN.
  std::function<Expr(int64 term)> magnitude;
  // Whether each row still visits one column of the margin.
  bool visits_edge = false;
};

// For each row of a block, or for all: whether the margin's columns would change no result. Null if it is not one that
// FindMargins gives.
Expr IsEmpty(ir::Builder& builder, const Stream& stream, Margin& margin, const Known& known);

Expr LargestMagnitude(Expr x);

}  // namespace ingot::passes::streaming

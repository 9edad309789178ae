// Unitary similarities that make a general matrix triangular.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

// The given matrix is z h z*.
struct Similarity {
  Matrix h;        // with a row and a column of zeros after its own
  Matrix vectors;  // the transpose of z, with a row of zeros after its own; null if it is not wanted
  int64 order;
};

Similarity NewSimilarity(Team& t, int64 order, bool is_complex, bool has_vectors);

// Makes h triangular. A real one keeps a block of order 2 for each pair of complex eigenvalues, whose diagonal elements
// are equal and whose others differ in sign. Unless `is_whole`, only those blocks and the diagonal are right. The
// largest element is about 1. Says whether the iteration has converged.
Value ReduceToSchurForm(Team& t, const Similarity& a, bool is_whole);

// Makes (c, s), in rows k and k + 1, the new vector k. It has length 1, and nothing else links those rows to earlier
// columns.
void RotateBasis(Team& t, const Similarity& a, Value k, Number c, Value s);

}  // namespace ingot::linalg

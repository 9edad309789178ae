// Products and triangular solves of any size, from which the blocked factorizations are made.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

struct ProductSizes {
  Operand rows;
  Operand columns;
  Operand steps;
};

// c += sign a b, where only `a` may be any view. With `is_upper`, what lies below c's diagonal becomes undefined.
void MultiplyAdd(Team& t, const Matrix& c, double sign, const Matrix& a, const Matrix& b, const ProductSizes& sizes,
                 bool is_upper = false);

// Replaces b by the x for which a x = b. Only the lower triangle of `a` is read, which may be any view.
void SolveLower(Team& t, const Matrix& a, const Matrix& b, Operand order, Operand columns, bool unit_diagonal);

// Recursion by halves, as one loop over leaves: once `done` rows are finished, the last this many of them are applied
// to as many that follow. Leaves have a size that is a power of two.
inline Value HalfEndingAt(Value done) { return done & -done; }

}  // namespace ingot::linalg

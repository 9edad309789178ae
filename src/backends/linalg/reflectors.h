// Householder reflectors, with LAPACK's conventions: H = 1 - tau v v*, where v starts with 1, and H* x is real beta
// followed by zeros.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

struct Reflector {
  Number tau;
  Value beta;
  // Taken in turn, so that neither overflows.
  Value scale;
  Number factor;

  // The element of v for one of x after the first.
  Number ElementFor(Number x) const { return x * scale * factor; }
};

// For an x that starts with `alpha`. The rest has sizes that sum to `size`, and `squares` sums its squares once scaled.
Reflector ReflectorFor(Team& t, Number alpha, Value size, const std::function<Value(Value scale)>& squares);
// For the elements of x in [first, last). Writes the same ones of v, which may be x, and zeros beside them.
Reflector MakeReflector(Team& t, const Matrix& x, const Matrix& v, Value first, Operand last);

struct Range {
  Operand first;
  Operand last;
};

// Replaces each row x by x - tau v (v* x), for a v from MakeReflector that covers the columns.
void ReflectRows(Team& t, const Matrix& a, const Range& rows, const Range& columns, const Matrix& v, Number tau);
// The same for each column, and so for those beside them in their vectors. v covers the rows, and may be any view.
void ReflectColumns(Team& t, const Matrix& a, const Range& rows, const Range& columns, const Matrix& v, Number tau);

// Q is the product of `count` reflectors, each stored below the diagonal in a column of any view.
struct Reflectors {
  Matrix columns;
  Matrix taus;
  int64 rows;
  int64 count;
};

// Applies several reflectors at once, by products.
class BlockReflector {
 public:
  BlockReflector(Team& t, const Reflectors& q, int64 most_columns);
  // The reflectors from number `first` on that make a block, to a range of columns that starts at a vector.
  void Apply(Value first, const Matrix& c, const Range& columns, bool adjoint);

 private:
  Team& t_;
  Reflectors q_;
  Matrix vectors_;
  Matrix overlaps_;
  Matrix weights_;
};

enum class Application : std::uint8_t { kPlain, kAdjoint, kToIdentity };
// Replaces c by Q c or Q* c.
void ApplyReflectors(Team& t, const Reflectors& q, const Matrix& c, int64 columns, Application how);

}  // namespace ingot::linalg

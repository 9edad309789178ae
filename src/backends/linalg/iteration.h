// What the iterative factorizations share: scaling, failure, and the way to LAPACK.
#pragma once

#include "backends/linalg/routines.h"
#include "runtime/lapack.h"

namespace ingot::linalg {

struct Scaling {
  Value is_finite;
  Value largest;  // of the scaled elements
  Value undo;     // the factor that restores their size
  Matrix sizes;   // of each column, as given
};

// Scales by a power of two, so that the largest element is about `goal`. A matrix that is not finite becomes zero.
Scaling Normalize(Team& t, const Matrix& a, int64 rows, int64 columns, double goal);
// A goal at which the squares of long rows still fit, and those of far smaller elements do too.
double Headroom(const Team& t);
// Whether the least size that is not zero is below this part of the largest.
Value IsGraded(Team& t, const Matrix& sizes, int64 count, double part);

// An iteration gets so many sweeps that only a fault would need them. After a third it settles for absolute accuracy.
inline int64 MostSweeps(int64 order) { return 30 * (order + 4); }

void ScaleBy(Team& t, const Matrix& a, int64 rows, int64 columns, Value factor);
// Delivers NaN unless the iteration has succeeded.
void DeliverIf(Team& t, Value is_right, const Array& result, const Matrix& from);

// Has LAPACK solve a square problem, if the schedule says so, `suits` holds and it is installed. Otherwise runs `own`.
void SolveByLapackOr(Team& t, Value suits, runtime::LapackProblem problem, int64 order,
                     const std::array<Matrix, runtime::kLapackMatrices>& matrices, const Action& own);

}  // namespace ingot::linalg

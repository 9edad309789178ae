// QR by reflectors, which leaves R on and above the diagonal and the reflectors below it.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

// The matrix is a new one if the team works in blocks, and otherwise a new one's transpose.
Matrix NewMatrixForQr(Team& t, int64 rows, int64 columns, bool is_complex);
void FactorQr(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& taus);

// Step j swaps in the longest column, and then, if `row_swaps` is given, the row of its largest element. The matrix is
// a new one's transpose.
void FactorQrWithPivots(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& taus,
                        const Matrix& column_swaps, const Matrix& row_swaps = {});

}  // namespace ingot::linalg

// Reduction of a square matrix to a real upper bidiagonal one.
#pragma once

#include "backends/linalg/reflectors.h"

namespace ingot::linalg {

Matrix NewMatrixToBidiagonalize(Team& t, int64 order, bool is_complex);

// Gives the reflectors from the left, and those from the right, which skip the first column.
std::array<Reflectors, 2> Bidiagonalize(Team& t, const Matrix& a, int64 order, const Matrix& d, const Matrix& e);

}  // namespace ingot::linalg

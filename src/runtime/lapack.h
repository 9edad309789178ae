// The large eigenvalue problems, by an OpenBLAS that is opened when the first one comes.
#pragma once

#include <array>

#include "ingot/types.h"

namespace ingot::runtime {

// With their matrices, of which the first is given. Only the values of kEigh and kSvd are always wanted.
enum class LapackProblem : int64 {  // NOLINT(performance-enum-size): generated code writes it
  kEigh,                            // a, values, vectors
  kSvd,                             // a, values, u, v
  kSchur,                           // a, which becomes t; nothing; z
};
inline constexpr int kLapackMatrices = 4;

// Generated code writes this as 8-byte fields.
struct LapackRequest {
  struct Matrix {
    void* re;  // null if it is not wanted
    void* im;  // null if it is real
    int64 row_stride;
    int64 column_stride;
  };
  LapackProblem problem;
  int64 real_bytes;
  int64 order;
  int64 threads;
  std::array<Matrix, kLapackMatrices> matrices;
};

// False, with nothing changed, if there is no library or no memory, or if the iteration fails. INGOT_LAPACK names the
// library, or is "off".
bool SolveByLapack(const LapackRequest& request) noexcept;

}  // namespace ingot::runtime

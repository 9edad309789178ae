// The factorizations and solves of one matrix. ir/ops.h says what each takes and gives.
#pragma once

#include "backends/linalg/moves.h"
#include "ir/attributes.h"

namespace ingot::linalg {

// An operand or a result. A result that nothing reads has no planes.
struct Array : Matrix {
  int64 rows = 1;
  int64 columns = 1;
};

struct Problem {
  const ir::MatrixSpec& spec;
  std::vector<Array> operands = {};
  std::vector<Array> results = {};

  bool is_complex() const { return static_cast<bool>(operands[0].im); }
};

inline void Deliver(Team& t, const Array& result, const Matrix& from) {
  Copy(t, result, from, result.rows, result.columns);
}

void EmitCholesky(Team& t, const Problem& p);
void EmitTriangularSolve(Team& t, const Problem& p);
void EmitTridiagonalSolve(Team& t, const Problem& p);
void EmitLu(Team& t, const Problem& p);
void EmitQr(Team& t, const Problem& p);
void EmitHouseholderProduct(Team& t, const Problem& p);
void EmitTridiagonal(Team& t, const Problem& p);
void EmitEigh(Team& t, const Problem& p);
void EmitSvd(Team& t, const Problem& p);
void EmitHessenberg(Team& t, const Problem& p);
void EmitSchur(Team& t, const Problem& p);
void EmitEig(Team& t, const Problem& p);

// Where each row ends up when row i is swapped with row swaps[i], for the i below `count`.
void DeliverPermutation(Team& t, const Array& result, const Matrix& swaps, int64 count);

}  // namespace ingot::linalg

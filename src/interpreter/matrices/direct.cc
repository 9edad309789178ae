// The factorizations that take a fixed number of steps.
#include <array>
#include <cmath>

#include "interpreter/matrices/matrix.h"

namespace ingot::interpreter::matrices {
namespace {

Wide SizeOf(WideComplex z) { return std::abs(z.real()) + std::abs(z.imag()); }

// Real numbers must not meet the NaN of an infinity times their imaginary zero.
WideComplex Product(WideComplex a, WideComplex b) {
  return a.imag() == 0 && b.imag() == 0 ? a.real() * b.real() : Multiply(a, b);
}
WideComplex Quotient(WideComplex a, WideComplex b) {
  return a.imag() == 0 && b.imag() == 0 ? a.real() / b.real() : a / b;
}

Matrix Counting(int64 count) {
  return Generate(1, count, [](int64, int64 j) { return j; });
}

// Leaves beta in the column, followed by v.
void Pack(const Reflector& h, Matrix& a, int64 column) {
  for (int64 i = 0; i < std::ssize(h.v); ++i) a(h.first + i, column) = i == 0 ? h.beta : h.v[i];
}

Matrix Reversed(Matrix a) {
  std::ranges::reverse(a.elements);
  return a;
}

}  // namespace

// A matrix that is not positive definite gives a triangle of NaNs.
Matrix Cholesky(const Matrix& a, const ir::MatrixSpec& spec) {
  if (!spec.lower) return Transposed(Cholesky(Transposed(a), {}));
  Matrix l = a;
  bool is_definite = true;
  for (int64 j = 0; j < a.rows; ++j) {
    for (int64 i = j; i < a.rows; ++i) {
      for (int64 k = 0; k < j; ++k) l(i, j) -= Multiply(l(i, k), std::conj(l(j, k)));
      if (i == j) is_definite = is_definite && l(j, j).real() > 0;
      l(i, j) = i == j ? std::sqrt(l(j, j).real()) : l(i, j) / l(j, j).real();
    }
  }
  return Generate(a.rows, a.rows, [&](int64 i, int64 j) {
    return j > i ? 0 : is_definite ? l(i, j) : WideComplex(NAN, NAN);
  });
}

Matrix TriangularSolve(const Matrix& a, const Matrix& b, const ir::MatrixSpec& spec) {
  const bool transposes = spec.transposition != ir::Transposition::kNone;
  Matrix t = spec.transposition == ir::Transposition::kAdjoint ? Adjoint(a) : transposes ? Transposed(a) : a;
  // x t = b is transpose(t) transpose(x) = transpose(b).
  if (!spec.left_side) t = Transposed(t);
  const bool lower = (spec.lower != transposes) == spec.left_side;
  Matrix x = spec.left_side ? b : Transposed(b);
  for (int64 j = 0; j < x.columns; ++j) {
    for (int64 step = 0; step < t.rows; ++step) {
      const int64 i = lower ? step : t.rows - 1 - step;
      for (int64 k = lower ? 0 : i + 1; k < (lower ? i : t.rows); ++k) x(i, j) -= Product(t(i, k), x(k, j));
      if (!spec.unit_diagonal) x(i, j) = Quotient(x(i, j), t(i, i));
    }
  }
  return spec.left_side ? x : Transposed(x);
}

// Each row of `bands` has three elements of the matrix, from the first that is not yet eliminated.
Matrix TridiagonalSolve(const Matrices& operands, const ir::MatrixSpec& spec, PrimitiveType real) {
  Matrix x = operands[3];
  const int64 n = x.rows;
  Matrix bands = Generate(n, 3, [&](int64 i, int64 j) {
    const int64 band = i == 0 ? j + 1 : j;
    return band > 2 || (band == 2 && i == n - 1) ? 0 : operands[band][i];
  });
  for (int64 i = 0; i + 1 < n; ++i) {
    if (SizeOf(bands(i + 1, 0)) > SizeOf(bands(i, 0))) {
      SwapRows(bands, i, i + 1);
      SwapRows(x, i, i + 1);
    }
    const WideComplex factor = SizeOf(bands(i + 1, 0)) == 0 ? 0 : Quotient(bands(i + 1, 0), bands(i, 0));
    for (int64 j = 0; j < 3; ++j) bands(i + 1, j) = j == 2 ? 0 : bands(i + 1, j + 1) - Product(factor, bands(i, j + 1));
    for (int64 j = 0; j < x.columns; ++j) x(i + 1, j) -= Product(factor, x(i, j));
  }
  const Wide epsilon = real == F64 ? 0x1p-52 : 0x1p-23;
  Wide least = (real == F64 ? 0x1p-1022 : 0x1p-126) / epsilon;
  for (const WideComplex element : bands.elements) least = std::max(least, SizeOf(element) * epsilon);
  for (int64 i = n - 1; i >= 0; --i) {
    if (spec.perturbs && SizeOf(bands(i, 0)) < least) bands(i, 0) = bands(i, 0).real() < 0 ? -least : least;
    for (int64 j = 0; j < x.columns; ++j) {
      for (int64 k = 1; k < std::min<int64>(3, n - i); ++k) x(i, j) -= Product(bands(i, k), x(i + k, j));
      x(i, j) = Quotient(x(i, j), bands(i, 0));
    }
  }
  return x;
}

Matrices Lu(Matrix a) {
  Matrix swaps{1, std::min(a.rows, a.columns)};
  Matrix order = Counting(a.rows);
  for (int64 k = 0; k < swaps.columns; ++k) {
    int64 best = k;
    for (int64 i = k + 1; i < a.rows; ++i) best = SizeOf(a(i, k)) > SizeOf(a(best, k)) ? i : best;
    swaps[k] = best;
    SwapRows(a, k, best);
    SwapColumns(order, k, best);
    for (int64 i = k + 1; i < a.rows; ++i) {
      if (SizeOf(a(k, k)) != 0) a(i, k) = Quotient(a(i, k), a(k, k));
      for (int64 j = k + 1; j < a.columns; ++j) a(i, j) -= Product(a(i, k), a(k, j));
    }
  }
  return {a, swaps, order};
}

Matrices Qr(Matrix a, bool pivoting) {
  Matrix taus{1, std::min(a.rows, a.columns)};
  Matrix order = Counting(a.columns);
  std::vector<Reflector> reflectors;
  for (int64 k = 0; k < taus.columns; ++k) {
    int64 best = k;
    for (int64 j = k + 1; pivoting && j < a.columns; ++j) best = Norm(a, j, k) > Norm(a, best, k) ? j : best;
    SwapColumns(a, k, best);
    SwapColumns(order, k, best);
    reflectors.push_back(Reflector::Of(a, k, k, a.rows));
    reflectors[k].FromLeft(a, true);
    taus[k] = reflectors[k].tau;
  }
  for (int64 k = 0; k < taus.columns; ++k) Pack(reflectors[k], a, k);
  return pivoting ? Matrices{a, taus, order} : Matrices{a, taus};
}

Matrix ApplyReflectors(const Matrix& packed, const Matrix& taus, Matrix c, bool adjoint) {
  for (int64 step = 0; step < taus.columns; ++step) {
    const int64 k = adjoint ? step : taus.columns - 1 - step;
    Reflector h{k, {1}, taus[k]};
    for (int64 i = k + 1; i < packed.rows; ++i) h.v.push_back(packed(i, k));
    h.FromLeft(c, adjoint);
  }
  return c;
}

Matrices Hessenberg(Matrix a) {
  Matrix taus{1, std::max<int64>(a.rows - 1, 0)};
  std::vector<Reflector> reflectors;
  for (int64 k = 0; k < taus.columns; ++k) {
    reflectors.push_back(Reflector::Of(a, k, k + 1, a.rows));
    reflectors[k].FromLeft(a, true);
    reflectors[k].FromRight(a);
    taus[k] = reflectors[k].tau;
  }
  for (int64 k = 0; k < taus.columns; ++k) Pack(reflectors[k], a, k);
  return {a, taus};
}

// An upper triangle is reduced from its last column.
Matrices Tridiagonal(const Matrix& a, bool lower) {
  if (!lower) {
    Matrices results = Tridiagonal(Reversed(a), true);
    for (Matrix& result : results) result = Reversed(result);
    return results;
  }
  const Matrices reduced = Hessenberg(Hermitian(a, true));
  const Matrix& h = reduced[0];
  return {
      Generate(a.rows, a.rows, [&](int64 i, int64 j) { return i < j    ? a(i, j)
                                                              : i == j ? h(i, i).real()
                                                                       : h(i, j); }),
      Generate(1, a.rows, [&](int64, int64 j) { return h(j, j); }),
      Generate(1, reduced[1].columns, [&](int64, int64 j) { return h(j + 1, j); }), reduced[1]};
}

}  // namespace ingot::interpreter::matrices

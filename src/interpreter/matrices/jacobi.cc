// Hermitian eigenvalues and singular values by Jacobi's rotations, which share nothing with compiled code's methods.
#include <cmath>
#include <limits>

#include "interpreter/matrices/matrix.h"

namespace ingot::interpreter::matrices {
namespace {

constexpr int kMostSweeps = 100;
// A little above the rounding errors, and still far below those of f64.
constexpr Wide kNegligible = 64 * std::numeric_limits<Wide>::epsilon();

// The matrix whose columns are the eigenvectors of [[first, coupling], [conj(coupling), second]].
struct Rotation {
  Wide c;
  WideComplex s;

  Rotation(Wide first, Wide second, WideComplex coupling) {
    const Wide gap = (second - first) / 2;
    const Wide tangent = std::copysign(std::abs(coupling), gap) / (std::abs(gap) + std::hypot(gap, std::abs(coupling)));
    c = 1 / std::hypot(Wide{1}, tangent);
    s = tangent * c * coupling / std::abs(coupling);
  }
  void FromRight(Matrix& a, int64 p, int64 q) const {
    for (int64 i = 0; i < a.rows; ++i)
      std::tie(a(i, p), a(i, q)) =
          std::pair(c * a(i, p) - Multiply(std::conj(s), a(i, q)), Multiply(s, a(i, p)) + c * a(i, q));
  }
};

// Visits each pair until a whole sweep has rotated none.
bool Sweep(int64 n, const std::function<bool(int64, int64)>& rotates) {
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    bool has_rotated = false;
    for (int64 p = 0; p < n; ++p) {
      for (int64 q = p + 1; q < n; ++q) has_rotated |= rotates(p, q);
    }
    if (!has_rotated) return true;
  }
  return false;
}

// Sorts the columns of each matrix by the first one's.
void SortColumns(Matrices& all, bool descending) {
  Dims order = Sequence(all[0].columns);
  std::ranges::stable_sort(order, {}, [&](int64 j) { return all[0][j].real() * (descending ? -1 : 1); });
  for (Matrix& a : all) a = Generate(a.rows, a.columns, [&](int64 i, int64 j) { return a(i, order[j]); });
}

}  // namespace

Matrices Eigh(const Matrix& given, bool lower) {
  Matrix a = Hermitian(given, lower);
  Matrix vectors = Identity(a.rows, a.rows);
  const bool has_converged = Sweep(a.rows, [&](int64 p, int64 q) {
    if (std::abs(a(p, q)) <= kNegligible * std::sqrt(std::abs(a(p, p)) * std::abs(a(q, q)))) return false;
    const Rotation r(a(p, p).real(), a(q, q).real(), a(p, q));
    r.FromRight(vectors, p, q);
    r.FromRight(a, p, q);
    const Wide first = (r.c * a(p, p) - Multiply(r.s, a(q, p))).real();
    const Wide second = (Multiply(std::conj(r.s), a(p, q)) + r.c * a(q, q)).real();
    for (int64 j = 0; j < a.rows; ++j) std::tie(a(p, j), a(q, j)) = std::pair(std::conj(a(j, p)), std::conj(a(j, q)));
    std::tie(a(p, p), a(q, q), a(p, q), a(q, p)) = std::tuple(first, second, 0, 0);
    return true;
  });
  if (!has_converged) return {};
  Matrices results = {Generate(1, a.rows, [&](int64, int64 j) { return a(j, j); }), vectors};
  SortColumns(results, false);
  return results;
}

Matrices Svd(const Matrix& given, bool full_matrices) {
  if (given.rows < given.columns) {
    const Matrices turned = Svd(Adjoint(given), full_matrices);
    return turned.empty() ? turned : Matrices{turned[0], Adjoint(turned[2]), Adjoint(turned[1])};
  }
  Matrix a = given;
  Matrix v = Identity(a.columns, a.columns);
  // Columns that are dependent shrink without end, so below this they count as zero.
  Wide floor = 0;
  for (const WideComplex element : a.elements) floor = std::max(floor, std::abs(element) * 0x1p-2200L);
  const bool has_converged = Sweep(a.columns, [&](int64 p, int64 q) {
    WideComplex coupling = 0;
    for (int64 i = 0; i < a.rows; ++i) coupling += Multiply(std::conj(a(i, p)), a(i, q));
    const Wide first = Norm(a, p);
    const Wide second = Norm(a, q);
    if (std::min(first, second) <= floor || std::abs(coupling) <= kNegligible * first * second) return false;
    const Rotation r(first * first, second * second, coupling);
    r.FromRight(a, p, q);
    r.FromRight(v, p, q);
    return true;
  });
  if (!has_converged) return {};
  Matrices sorted = {Generate(1, a.columns, [&](int64, int64 j) { return Norm(a, j); }), a, v};
  SortColumns(sorted, true);
  // QR normalizes the columns, and completes the basis where they are zero.
  const Matrices qr = Qr(sorted[1], false);
  const Matrix q = ApplyReflectors(qr[0], qr[1], Identity(a.rows, full_matrices ? a.rows : a.columns), false);
  return {sorted[0],
          Generate(q.rows, q.columns,
                   [&](int64 i, int64 j) { return j < a.columns && qr[0](j, j).real() < 0 ? -q(i, j) : q(i, j); }),
          Adjoint(sorted[2])};
}

}  // namespace ingot::interpreter::matrices

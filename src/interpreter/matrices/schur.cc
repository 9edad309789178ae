// The Schur form by QR iteration, and eigenvectors from it.
#include <cmath>
#include <limits>

#include "interpreter/matrices/matrix.h"

namespace ingot::interpreter::matrices {
namespace {

constexpr Wide kEpsilon = std::numeric_limits<Wide>::epsilon();

// The given matrix is z h z*.
struct Form {
  Matrix h;
  Matrix z;

  // Turns basis vector k toward x, which lies in that one and the next few.
  void TurnToward(int64 k, const std::vector<WideComplex>& x) {
    Reflector r = Reflector::Of({std::ssize(x), 1, x}, 0, 0, std::ssize(x));
    r.first = k;
    r.FromLeft(h, true);
    r.FromRight(h);
    r.FromRight(z);
  }

  // An eigenvalue of the block at k, less its last element. The real part is as far from zero as can be.
  WideComplex Far(int64 k) const {
    const WideComplex gap = (h(k, k) - h(k + 1, k + 1)) / Wide{2};
    const WideComplex square = gap * gap + h(k, k + 1) * h(k + 1, k);
    const WideComplex root = std::sqrt(square.imag() == 0 ? square.real() : square);
    return gap + ((std::conj(gap) * root).real() < 0 ? -root : root);
  }

  void Triangularize(int64 k) {
    TurnToward(k, {Far(k), h(k + 1, k)});
    h(k + 1, k) = 0;
  }

  void Standardize(int64 k) {
    if (Far(k).imag() != 0) {
      const Wide angle = std::atan2((h(k + 1, k + 1) - h(k, k)).real(), (h(k, k + 1) + h(k + 1, k)).real()) / 2;
      TurnToward(k, {std::cos(angle), std::sin(angle)});
      h(k, k) = h(k + 1, k + 1);
    }
    if (Far(k).imag() == 0) Triangularize(k);
  }

  // A real matrix takes the shift and its conjugate at once.
  void Sweep(int64 first, int64 last, WideComplex shift, bool is_real) {
    std::vector<WideComplex> x = {h(first, first) - shift, h(first + 1, first)};
    if (is_real) {
      x = {std::norm(x[0]) + h(first, first + 1) * x[1], x[1] * (x[0] + h(first + 1, first + 1) - shift).real(),
           x[1] * h(first + 2, first + 1)};
    }
    for (int64 k = first; k < last; ++k) {
      TurnToward(k, x);
      for (int64 i = 1; k > first && i < std::ssize(x); ++i) h(k + i, k - 1) = 0;
      x.resize(std::min(std::ssize(x), last - k));
      for (int64 i = 0; i < std::ssize(x); ++i) x[i] = h(k + 1 + i, k);
    }
  }
};

// Of a triangular form, each with length 1 and its largest element real.
Matrix RightVectors(const Matrix& t, const Matrix& z, Wide least) {
  const int64 n = t.rows;
  Matrix x = Identity(n, n);
  for (int64 k = 0; k < n; ++k) {
    for (int64 i = k - 1; i >= 0; --i) {
      for (int64 j = i + 1; j <= k; ++j) x(i, k) += Multiply(t(i, j), x(j, k));
      x(i, k) /= std::abs(t(k, k) - t(i, i)) < least ? least : t(k, k) - t(i, i);
      const Wide length = Norm(x, k);
      for (int64 j = i; j <= k; ++j) x(j, k) /= length;
    }
  }
  Matrix v = Times(z, x);
  for (int64 k = 0; k < n; ++k) {
    WideComplex largest = 0;
    for (int64 i = 0; i < n; ++i) largest = std::abs(v(i, k)) > std::abs(largest) ? v(i, k) : largest;
    for (int64 i = 0; i < n; ++i) v(i, k) = Multiply(v(i, k), std::conj(largest)) / std::abs(largest);
  }
  return v;
}

Wide LargestOf(const Matrix& a) {
  Wide largest = 0;
  for (const WideComplex element : a.elements) largest = std::max(largest, std::abs(element));
  return largest;
}

}  // namespace

Matrices Schur(Matrix a, bool is_real) {
  const int64 n = a.rows;
  const Wide negligible = kEpsilon * LargestOf(a);
  Form form{std::move(a), Identity(n, n)};
  Matrix& h = form.h;
  for (int64 k = 0; k + 2 < n; ++k) {
    std::vector<WideComplex> column;
    for (int64 i = k + 1; i < n; ++i) column.push_back(h(i, k));
    form.TurnToward(k + 1, column);
    for (int64 i = k + 2; i < n; ++i) h(i, k) = 0;
  }
  for (int64 last = n - 1, sweeps = 0; last > 0;) {
    int64 first = last;
    while (first > 0 && std::abs(h(first, first - 1)) > negligible) --first;
    if (first > 0) h(first, first - 1) = 0;
    if (first == last - 1) is_real ? form.Standardize(first) : form.Triangularize(first);
    if (first >= last - 1) {
      last = first - 1;
      continue;
    }
    if (++sweeps > 100 * n) return {};
    const WideComplex far = form.Far(last - 1);
    const WideComplex usual = far == Wide{0} ? 0 : -h(last - 1, last) * h(last, last - 1) / far;
    // Now and then another shift, in case the usual one cycles.
    form.Sweep(first, last,
               h(last, last) + (sweeps % 11 == 0 ? std::polar(std::abs(h(last, last - 1)), Wide{1}) : usual), is_real);
  }
  return {form.h, form.z};
}

Matrices Eig(const Matrix& a, bool is_real) {
  const Matrices schur = Schur(a, is_real);
  if (schur.empty()) return {};
  const int64 n = a.rows;
  Form form{schur[0], schur[1]};
  for (int64 k = 0; k + 1 < n; ++k) {
    if (form.h(k + 1, k) == Wide{0}) continue;
    const WideComplex value = form.h(k + 1, k + 1) + form.Far(k);
    form.Triangularize(k);
    form.h(k, k) = value;
    form.h(k + 1, k + 1) = std::conj(value);
  }
  const Wide least = std::max(kEpsilon * LargestOf(a), std::sqrt(std::numeric_limits<Wide>::min()));
  // The adjoint's form is upper triangular once reversed.
  const auto backward = [&](const Matrix& x) {
    return Generate(n, n, [&](int64 i, int64 j) { return x(i, n - 1 - j); });
  };
  Matrix adjoint = Adjoint(form.h);
  std::ranges::reverse(adjoint.elements);
  return {Generate(1, n, [&](int64, int64 j) { return form.h(j, j); }),
          backward(RightVectors(adjoint, backward(form.z), least)), RightVectors(form.h, form.z, least)};
}

}  // namespace ingot::interpreter::matrices

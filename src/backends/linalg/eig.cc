// General matrices: balancing, the Schur form, and eigenvectors from it.
#include <cmath>

#include "backends/linalg/iteration.h"
#include "backends/linalg/products.h"
#include "backends/linalg/rotations.h"
#include "backends/linalg/schur.h"

namespace ingot::linalg {
namespace {

// Swaps that move exposed eigenvalues to the corners, where they stay exact. Indices [first, last] are left.
struct Isolation {
  Matrix to_end;  // counted from the end, and made first
  Matrix to_start;
  Value first;
  Value last;
};

// Moves to the start, one after another, each column that has only zeros off the diagonal from there on. Gives their
// number.
Value IsolateColumns(Team& t, const Matrix& a, int64 n, const Matrix& swaps, Value limit) {
  const Team::Variable count = t.Hold(t.Index(0));
  t.Apart(0, n, [&](Value i) { t.Set(swaps, i, t.Index(i)); });
  t.For(0, n, [&](Value k) {
    t.For(k, n, [&](Value j) {
      const Value is_wanted = Eq(*count, t.Index(k)) & (t.Index(j) < limit);
      t.BreakUnless(is_wanted);
      const Team::Variable is_exposed = t.Hold(is_wanted);
      t.For(k, n, [&](Value i) {
        is_exposed.Set(*is_exposed & (Eq(i, j) | Eq(Size(t.Get(a, i, j)), 0)));
        t.BreakUnless(*is_exposed);
      });
      t.WhenRare(*is_exposed, [&] {
        count.Set(t.Index(k + 1));
        t.Set(swaps, k, t.Index(j));
        SwapColumns(t, a, k, j, n);
        SwapColumns(t, a.Transposed(), k, j, n);
      });
    });
    t.BreakUnless(*count > t.Index(k));
  });
  return *count;
}

Isolation Isolate(Team& t, const Matrix& a, int64 n) {
  const Matrix to_end = t.NewIndices(n);
  const Matrix to_start = t.NewIndices(n);
  const Value at_end = IsolateColumns(t, a.Reversed(n).Transposed(), n, to_end, t.Index(n));
  return {to_end, to_start, IsolateColumns(t, a, n, to_start, n - at_end), n - 1 - at_end};
}

void UndoIsolation(Team& t, const Isolation& isolation, const Matrix& vectors, int64 n) {
  t.WhenRare((isolation.first > 0) | (isolation.last < n - 1), [&] {
    UndoSwaps(t, vectors, n, n, isolation.to_start, n);
    UndoSwaps(t, vectors.RowsReversed(n), n, n, isolation.to_end, n);
  });
}

// Scales by powers of two until each row is about as large as its column. Gives the columns' factors.
Matrix Balance(Team& t, const Matrix& a, int64 n, const Isolation& isolation) {
  constexpr int kMostPasses = 64;
  const double most = std::pow(t.limits().tiny, -0.3);
  const Matrix factors = t.NewVector(n);
  Update(t, factors, 1, n, [&](Value, const Span&) { return t.Real(1); });
  const auto is_left = [&](Value i) { return (isolation.first <= t.Index(i)) & (t.Index(i) <= isolation.last); };
  const Team::Variable has_changed = t.Hold(t.b.Bool(true));
  t.For(0, kMostPasses, [&](Value) {
    t.BreakUnless(*has_changed);
    has_changed.Set(t.b.Bool(false));
    t.For(0, n, [&](Value i) {
      const Team::Variable row = t.Hold(t.Real(0));
      const Team::Variable column = t.Hold(t.Real(0));
      t.For(0, n, [&](Value j) {
        row.Set(*row + Select(is_left(j), Size(t.Get(a, i, j)), 0));
        column.Set(*column + Select(is_left(j), Size(t.Get(a, j, i)), 0));
      });
      const Value ratio = Sqrt(*row) / Sqrt(*column) * std::sqrt(2.0);
      const Value so_far = t.Get(factors, i).re;
      const Value factor = PowerOfTwo(Min(Max(ratio, 1 / (most * so_far)), most / so_far));
      const Value gains = *column * factor + *row / factor < 0.95 * (*column + *row);
      t.When(is_left(i) & (Min(*row, *column) > 0) & gains, [&] {
        has_changed.Set(t.b.Bool(true));
        t.Set(factors, i, so_far * factor);
        t.Apart(0, n, [&](Value j) {
          t.Set(a, i, j, t.Get(a, i, j) / factor);
          t.Set(a, j, i, t.Get(a, j, i) * factor);
        });
      });
    });
  });
  return factors;
}

Matrix EigenvaluesOf(Team& t, const Matrix& h, int64 n) {
  const Matrix values = t.NewVector(n, true);
  const auto coupling = [&](Value k) { return Sqrt(Abs(t.Get(h, k + 1, k).re)) * Sqrt(Abs(t.Get(h, k, k + 1).re)); };
  t.Apart(0, n, [&](Value k) {
    const Number diagonal = t.Get(h, k, k);
    t.Set(values, k, h.im ? diagonal : Number(diagonal.re, coupling(k) - Select(k > 0, coupling(Max(k - 1, 0)), 0)));
  });
  return values;
}

// Makes the blocks of a real Schur form triangular too.
Similarity InComplexForm(Team& t, const Similarity& real, const Matrix& values) {
  const int64 n = real.order;
  const Similarity a = NewSimilarity(t, n, true, true);
  Copy(t, a.h, real.h, n, n);
  Copy(t, a.vectors, real.vectors, n, n);
  t.For(0, n - 1, [&](Value k) {
    const Value imaginary = t.Get(values, k).im;
    t.When(imaginary > 0, [&] {
      const Rotation r = RotationFor(t, imaginary, t.Get(real.h, k + 1, k).re);
      RotateBasis(t, a, k, {t.Real(0), r.c}, r.s);
    });
  });
  return a;
}

// By back substitution in all columns at once. Near a repeated eigenvalue a column grows, and is scaled down.
Matrix EigenvectorsOfTriangle(Team& t, const Matrix& upper, const Matrix& diagonal, int64 n) {
  const double least = std::sqrt(t.limits().tiny);
  const Matrix values = t.NewVector(n, true);
  Copy(t, values, diagonal, 1, n);
  const Matrix x = NewIdentity(t, n, n, true);
  t.Along(0, n, [&](const Span& s) {
    const Number value = t.Get(values, s);
    const Value floor = Max(Size(value) * t.limits().epsilon, least);
    const Value end = Min(s.start + s.width, n);
    t.ForDown(0, end - 1, [&](Value i) {
      const Team::Variable sum = t.Hold(t.Zero(x, s));
      t.For(i + 1, end, [&](Value j) { sum.Set(AddProduct(sum.Get(), t.Get(upper, i, j), t.Get(x, j, s))); });
      const Number gap = value - t.Get(values, i);
      const Number element = Where(s.From(i + 1), sum.Get() / Where(Size(gap) < floor, floor, gap), t.Get(x, i, s));
      t.Set(x, i, s, element);
      const Value has_grown = Size(element) > 1 / std::sqrt(least);
      t.b.IfRare(t.b.Any(has_grown), [&] {
        const Value factor = Select(has_grown, InversePowerOfTwo(Size(element)), 1);
        t.For(i, end, [&](Value j) { t.Set(x, j, s, t.Get(x, j, s) * factor); });
      });
    });
  });
  return x;
}

// To length 1, with the largest element real.
void NormalizeColumns(Team& t, const Matrix& v, int64 n) {
  t.Along(0, n, [&](const Span& s) {
    const Value zero = t.Zero(v, s).re;
    const Team::Variable size = t.Hold(zero);
    t.For(0, n, [&](Value i) { size.Set(Max(*size, Size(t.Get(v, i, s)))); });
    const Value scale = InversePowerOfTwo(*size);
    const Team::Variable squares = t.Hold(zero);
    const Team::Variable largest = t.Hold(t.Zero(v, s));
    const Team::Variable place = t.Hold(t.b.Splat(t.Index(0), s.width));
    t.For(0, n, [&](Value i) {
      const Number x = t.Get(v, i, s) * scale;
      const Value is_larger = Squared(x) > Squared(largest.Get());
      squares.Set(*squares + Squared(x));
      largest.Set(Where(is_larger, x, largest.Get()));
      place.Set(Select(is_larger, t.Index(i), *place));
    });
    const Number factor = Conjugate(largest.Get()) / Sqrt(*squares * Squared(largest.Get()));
    t.For(0, n, [&](Value i) {
      const Number x = t.Get(v, i, s) * scale * factor;
      t.Set(v, i, s, Where(Eq(*place, t.Index(i)), x.re, x));
    });
  });
}

// Of a triangular form. The left ones are the right ones of its adjoint, which is upper triangular once reversed.
Matrix EigenvectorsOf(Team& t, const Similarity& a, const Matrix& values, bool are_left) {
  const int64 n = a.order;
  const Matrix z = a.vectors.Transposed();
  const Matrix x = are_left
                       ? EigenvectorsOfTriangle(t, a.h.Adjoint().Reversed(n), values.Conjugated().ColumnsReversed(n), n)
                       : EigenvectorsOfTriangle(t, a.h, values, n);
  const Matrix v = t.NewMatrix(n, n, true);
  Clear(t, v, n, n);
  MultiplyAdd(t, v, 1, are_left ? z.ColumnsReversed(n) : z, x, {n, n, n});
  if (!are_left) return v;
  Copy(t, x, v.ColumnsReversed(n), n, n);
  return x;
}

}  // namespace

void EmitSchur(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  const Similarity a = NewSimilarity(t, n, p.is_complex(), static_cast<bool>(p.results[1]));
  Copy(t, a.h, p.operands[0], n, n);
  const Scaling scaling = Normalize(t, a.h, n, n, 1);
  const Isolation isolation = Isolate(t, a.h, n);
  const Value is_right = scaling.is_finite & ReduceToSchurForm(t, a, true);
  ScaleBy(t, a.h, n, n, scaling.undo);
  DeliverIf(t, is_right, p.results[0], a.h);
  if (!a.vectors) return;
  Copy(t, a.h, a.vectors.Transposed(), n, n);
  UndoIsolation(t, isolation, a.h, n);
  DeliverIf(t, is_right, p.results[1], a.h);
}

void EmitEig(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  const bool has_vectors = p.results[1] || p.results[2];
  const Similarity a = NewSimilarity(t, n, p.is_complex(), has_vectors);
  Copy(t, a.h, p.operands[0], n, n);
  const Scaling given = Normalize(t, a.h, n, n, 1);
  const Isolation isolation = Isolate(t, a.h, n);
  const Matrix factors = Balance(t, a.h, n, isolation);
  const Scaling balanced = Normalize(t, a.h, n, n, 1);
  const Value is_right = given.is_finite & ReduceToSchurForm(t, a, has_vectors);
  const Matrix values = EigenvaluesOf(t, a.h, n);
  const Similarity triangular = has_vectors && !p.is_complex() ? InComplexForm(t, a, values) : a;
  for (const bool are_left : {true, false}) {
    const Array& result = p.results[are_left ? 1 : 2];
    if (!result) continue;
    const Matrix v = EigenvectorsOf(t, triangular, values, are_left);
    // A real matrix has real vectors for real values, and conjugate ones for conjugate values.
    Update(t, v, n, n, [&](Value i, const Span& s) {
      const Number x = are_left ? t.Get(v, i, s) / t.Get(factors, i) : t.Get(v, i, s) * t.Get(factors, i);
      return p.is_complex() ? x : Where(Eq(t.Get(values, s).im, 0), x.re, x);
    });
    NormalizeColumns(t, v, n);
    t.For(1, p.is_complex() ? 0 : n, [&](Value k) {
      t.When(t.Get(values, k).im < 0,
             [&] { t.Apart(0, n, [&](Value i) { t.Set(v, i, k, Conjugate(t.Get(v, i, k - 1))); }); });
    });
    UndoIsolation(t, isolation, v, n);
    DeliverIf(t, is_right, result, v);
  }
  for (const Value undo : {balanced.undo, given.undo}) ScaleBy(t, values, 1, n, undo);
  DeliverIf(t, is_right, p.results[0], values);
}

}  // namespace ingot::linalg

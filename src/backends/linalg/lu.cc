// Gaussian elimination with partial pivoting.
#include "backends/linalg/products.h"
#include "backends/linalg/routines.h"

namespace ingot::linalg {
namespace {

// The panel is transposed, so that a column, which is searched and scaled, is contiguous. Its first row is row `top` of
// the whole matrix.
void EliminatePanel(Team& t, const Matrix& panel, Value rows, Value columns, const Matrix& pivots, Value top) {
  t.For(0, Min(rows, columns), [&](Value j) {
    const Value best = IndexOfLargest(t, j, rows, [&](const Span& s) { return Size(t.Get(panel, j, s)); });
    t.Set(pivots, top + j, best + t.Index(top));
    t.When(Ne(best, t.Index(j)),
           [&] { t.AtIndex(best, j + 1, rows, [&](Value i) { SwapColumns(t, panel, j, i, columns); }); });
    const Number pivot = t.Get(panel, j, j);
    const Number divisor = Where(Eq(Size(pivot), 0), t.Real(1), pivot);
    t.Along(j + 1, rows, [&](const Span& s) {
      const Number column = t.Get(panel, j, s);
      const Number factor = column / divisor;
      t.Set(panel, j, s, s.Within(factor, column));
      t.For(j + 1, columns, [&](Value k) {
        const Number x = t.Get(panel, k, s);
        t.Set(panel, k, s, s.Within(SubtractProduct(x, t.Get(panel, k, j), factor), x));
      });
    });
  });
}

Matrix EliminateInBlocks(Team& t, const Array& given, const Matrix& pivots) {
  const int64 m = given.rows;
  const int64 n = given.columns;
  const int64 leaf = t.form.leaf;
  const int64 factored = std::min(n, RoundUp(m, leaf));
  const Matrix a = Clone(t, given, m, n);
  const Matrix panel = t.NewMatrix(leaf, m, static_cast<bool>(given.im));
  t.b.For(t.b.Int(0), t.b.Int(factored), leaf, [&](Value top) {
    const Value columns = Min(n - top, leaf);
    const Value done = top + leaf;
    Copy(t, panel, a.At(top, top).Transposed(), columns, m - top);
    EliminatePanel(t, panel, m - top, columns, pivots, top);
    t.For(top, Min(done, std::min(m, n)), [&](Value i) {
      const Value other = Convert(t.Get(pivots, i).re, Scalar::kI64);
      t.When(Ne(other, i), [&] { SwapRows(t, a, i, other, n); });
    });
    Copy(t, a.At(top, top), panel.Transposed(), m - top, columns);
    t.b.BreakIf(done >= factored);
    const Value half = HalfEndingAt(done);
    const Value next = Min(factored - done, half);
    const Matrix above = a.At(done - half, done);
    SolveLower(t, a.At(done - half, done - half), above, half, next, true);
    MultiplyAdd(t, a.At(done, done), -1, a.At(done, done - half), above, {m - done, next, half});
  });
  if (n > factored) SolveLower(t, a, a.At(0, factored), m, n - factored, true);
  return a;
}

}  // namespace

void DeliverPermutation(Team& t, const Array& result, const Matrix& swaps, int64 count) {
  if (!result) return;
  t.Apart(0, result.columns, [&](Value i) { t.Set(result, i, t.Index(i)); });
  t.For(0, count, [&](Value i) {
    t.AtIndex(t.Get(swaps, i).re, i + 1, result.columns, [&](Value j) { SwapColumns(t, result, i, j, 1); });
  });
}

void EmitLu(Team& t, const Problem& p) {
  const Array& a = p.operands[0];
  const int64 count = std::min(a.rows, a.columns);
  const Matrix pivots = t.NewIndices(count);
  if (t.form.is_blocked) {
    Deliver(t, p.results[0], EliminateInBlocks(t, a, pivots));
  } else {
    const Matrix panel = Clone(t, a.Transposed(), a.columns, a.rows);
    EliminatePanel(t, panel, t.b.Int(a.rows), t.b.Int(a.columns), pivots, t.b.Int(0));
    Deliver(t, p.results[0], panel.Transposed());
  }
  Deliver(t, p.results[1], pivots);
  DeliverPermutation(t, p.results[2], pivots, count);
}

}  // namespace ingot::linalg

// Finds the upper factor, whose rows are contiguous.
#include <cmath>

#include "backends/linalg/products.h"
#include "backends/linalg/routines.h"

namespace ingot::linalg {
namespace {

void FactorDiagonalBlock(Team& t, const Matrix& u, Operand order, const Team::Variable& is_definite) {
  t.For(0, order, [&](Value i) {
    t.Along(i, order, [&](const Span& s) {
      const Team::Variable x = t.Hold(t.Get(u, i, s));
      t.For(0, i, [&](Value k) { x.Set(SubtractProduct(x.Get(), Conjugate(t.Get(u, k, i)), t.Get(u, k, s))); });
      t.Set(u, i, s, x.Get());
    });
    const Value pivot = t.Get(u, i, i).re;
    is_definite.Set(*is_definite & (pivot > 0));
    const Value root = Sqrt(pivot);
    t.Along(i, order, [&](const Span& s) { t.Set(u, i, s, Where(s.Is(i), root, t.Get(u, i, s) / root)); });
  });
}

}  // namespace

void EmitCholesky(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  // Transposing conjugates a Hermitian matrix and its factor alike.
  const Matrix u = Clone(t, p.spec.lower ? p.operands[0].Transposed() : Matrix(p.operands[0]), n, n);
  const Team::Variable is_definite = t.Hold(t.b.Bool(true));
  if (t.form.is_blocked) {
    t.b.For(t.b.Int(0), t.b.Int(n), t.form.leaf, [&](Value top) {
      const Value done = top + t.form.leaf;
      const Value half = HalfEndingAt(done);
      FactorDiagonalBlock(t, u.At(top, top), Min(n - top, t.form.leaf), is_definite);
      t.b.BreakIf(done >= n);
      SolveLower(t, u.At(top, top).Adjoint(), u.At(top, done), t.form.leaf, n - done, false);
      const Matrix above = u.At(done - half, done);
      MultiplyAdd(t, u.At(done, done), -1, above.Adjoint(), above, {Min(n - done, half), n - done, half}, true);
    });
  } else {
    FactorDiagonalBlock(t, u, n, is_definite);
  }
  t.WhenRare(~*is_definite,
             [&] { Update(t, u, n, n, [&](Value, const Span&) { return Number(t.Real(NAN), t.Real(NAN)); }); });
  t.Apart(1, n,
          [&](Value i) { t.Along(0, i, [&](const Span& s) { t.Set(u, i, s, s.Within(t.Real(0), t.Get(u, i, s))); }); });
  Deliver(t, p.results[0], p.spec.lower ? u.Transposed() : u);
}

}  // namespace ingot::linalg

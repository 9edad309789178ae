// Hermitian matrices: reduction to a real tridiagonal one, and its eigenvalues by QR iteration.
#include <cmath>

#include "backends/linalg/iteration.h"
#include "backends/linalg/reflectors.h"
#include "backends/linalg/rotations.h"

namespace ingot::linalg {
namespace {

// Both triangles, from the lower one of a view. `spare` is overwritten.
Matrix NewHermitian(Team& t, const Matrix& lower, int64 n, const Matrix& spare) {
  const Matrix a = Clone(t, lower, n, n);
  Copy(t, spare, lower.Adjoint(), n, n);
  Update(t, a, n, n, [&](Value i, const Span& s) {
    const Number own = t.Get(a, i, s);
    return Where(s.From(i + 1), t.Get(spare, i, s), Where(s.Is(i), own.re, own));
  });
  return a;
}

// Less v w* + w v*.
Number Updated(Team& t, const Matrix& a, Value i, const Span& s, const Matrix& v, const Matrix& w, Number v_span,
               Number w_span) {
  return SubtractProduct(SubtractProduct(t.Get(a, i, s), t.Get(v, i), Conjugate(w_span)), t.Get(w, i),
                         Conjugate(v_span));
}

// One pass over the rest of the matrix applies the last reflector, and multiplies by the next, which is u.
void UpdateAndMultiply(Team& t, Value left, Value right, Matrix a, Value top, Value bottom, Matrix v, Matrix w,
                       Matrix u, Matrix product) {
  t.Along(left, right, [&](const Span& s) {
    const Number v_span = t.Get(v, s);
    const Number w_span = t.Get(w, s);
    const Team::Variable sum = t.Hold(t.Zero(a, s));
    t.For(top, bottom, [&](Value i) {
      const Number x = Updated(t, a, i, s, v, w, v_span, w_span);
      t.Set(a, i, s, x);
      sum.Set(AddProduct(sum.Get(), t.Get(u, i), Conjugate(x)));
    });
    t.Set(product, s, sum.Get());
  });
}

// Row k of the matrix is left with reflector k.
Reflectors Tridiagonalize(Team& t, const Matrix& a, int64 n, const Matrix& d, const Matrix& e) {
  const auto vector = [&] { return t.NewVector(n, static_cast<bool>(a.im)); };
  const Matrix taus = vector();
  const Matrix v = vector();
  const Matrix w = vector();
  const Matrix product = vector();
  t.For(0, n, [&](Value k) {
    t.Along(k, n, [&](const Span& s) { t.Set(a, k, s, Updated(t, a, k, s, v, w, t.Get(v, s), t.Get(w, s))); });
    t.Set(d, k, t.Get(a, k, k).re);
    t.b.BreakIf(Eq(k, n - 1));
    const Matrix u = a.Row(k);
    const Value next = k + 1;
    const Reflector h = MakeReflector(t, u.Conjugated(), u, next, n);
    t.Set(e, k, h.beta);
    t.Set(taus, k, h.tau);
    t.Share(next, n, t.strip(), (n - next) * (n - next) * 3 / t.form.width, UpdateAndMultiply, a, next, t.b.Int(n), v,
            w, u, product);
    const Value curvature = t.Reduce(Opcode::kAdd, t.Real(0), next, n, [&](const Span& s) {
                               return (Conjugate(t.Get(product, s)) * t.Get(u, s)).re;
                             }).re;
    t.Along(next, n, [&](const Span& s) {
      t.Set(w, s, SubtractProduct(h.tau * t.Get(product, s), Squared(h.tau) * curvature * 0.5, t.Get(u, s)));
      t.Set(v, s, t.Get(u, s));
    });
  });
  return {a.At(0, 1).Transposed(), taus, n - 1, n - 1};
}

// With Wilkinson's shift, from row `first`, whose diagonal element is `top`, down to row `last`.
void ChaseSymmetric(Team& t, const Matrix& d, const Matrix& e, Value first, Value top, Value last,
                    RotationProduct& vectors) {
  const Value corner = t.Get(d, last).re;
  const Value coupling = t.Get(e, last - 1).re;
  const Value gap = (t.Get(d, last - 1).re - corner) * 0.5;
  const Value shift = corner - coupling * coupling / (gap + CopySign(Sqrt(MulAdd(gap, gap, coupling * coupling)), gap));
  const Team::Variable lead = t.Hold(top - shift);
  const Team::Variable c = t.Hold(t.Real(1));
  const Team::Variable s = t.Hold(t.Real(1));
  const Team::Variable moved = t.Hold(t.Real(0));  // from the next diagonal element to this one
  const Value start = t.Least(first);
  vectors.Sweep(start, last, [&] {
    t.For(start, last, [&](Value i) {
      t.When(t.form.lanes == 1 ? t.b.Bool(true) : first <= t.Index(i), [&] {
        const Value off = t.Get(e, i).re;
        const Value kept = *c * off;
        const Rotation r = RotationFor(t, *lead, *s * off);
        t.Set(e, i - 1, Select(Eq(first, t.Index(i)), 0, r.length));
        const Value own = t.Get(d, i).re - *moved;
        const Value change = MulAdd(t.Get(d, i + 1).re - own, r.s, (kept + kept) * r.c);
        moved.Set(r.s * change);
        t.Set(d, i, own + *moved);
        lead.Set(MulAdd(r.c, change, -kept));
        c.Set(r.c);
        s.Set(r.s);
        vectors.Rotate(i, r);
      });
    });
  });
  t.Set(d, last, corner - *moved);
  t.Set(e, last - 1, *lead);
}

// Leaves the eigenvalues in d, and says whether they have converged.
Value IterateSymmetric(Team& t, const Matrix& d, const Matrix& e, int64 n, Value largest, RotationProduct& vectors) {
  const double unit = t.limits().epsilon / 2;
  const Team::Variable sweeps = t.Hold(t.Index(0));
  const auto is_coupled = [&](Value i) {
    const Value floor =
        Select(*sweeps < MostSweeps(n) / 3, t.limits().tiny, Max(Squared(largest * unit), t.limits().tiny));
    return Squared(t.Get(e, i)) > MulAdd(Abs(t.Get(d, i).re) * unit, Abs(t.Get(d, i + 1).re) * unit, floor);
  };
  t.ForDown(1, n, [&](Value last) {
    t.While([&] { return is_coupled(last - 1) & (*sweeps < MostSweeps(n)); },
            [&] {
              const Team::Variable first = t.Hold(t.Index(last - 1));
              const Team::Variable top = t.Hold(t.Get(d, last - 1));
              t.ForDown(0, last - 1, [&](Value i) {
                const Value extends = Eq(*first, t.Index(i + 1)) & is_coupled(i);
                t.BreakUnless(extends);
                first.Set(t.form.lanes == 1 ? t.Index(i) : Select(extends, t.Index(i), *first));
                top.Set(Where(extends, t.Get(d, i), *top));
              });
              ChaseSymmetric(t, d, e, *first, *top, last, vectors);
              sweeps.Set(*sweeps + 1);
            });
  });
  return *sweeps < MostSweeps(n);
}

}  // namespace

void EmitTridiagonal(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  // LAPACK reduces an upper triangle from its last column.
  const auto turned = [&](const Matrix& x, int64 rows, int64 columns) {
    return p.spec.lower ? x : x.RowsReversed(rows).ColumnsReversed(columns);
  };
  const Matrix given = turned(p.operands[0], n, n);
  const Matrix packed = t.NewMatrix(n, n, p.is_complex());
  const Matrix d = t.NewVector(n);
  const Matrix e = t.NewVector(n);
  const Reflectors q = Tridiagonalize(t, NewHermitian(t, given, n, packed), n, d, e);
  Copy(t, packed, given, n, n);
  t.Apart(0, n, [&](Value i) {
    t.For(0, i, [&](Value j) { t.Set(packed, i, j, Where(Eq(j, i - 1), t.Get(e, j), t.Get(q.columns, i - 1, j))); });
    t.Set(packed, i, i, t.Get(d, i));
  });
  Deliver(t, p.results[0], turned(packed, n, n));
  Deliver(t, p.results[1], turned(d, 1, n));
  Deliver(t, p.results[2], turned(e, 1, n - 1));
  Deliver(t, p.results[3], turned(q.taus, 1, n - 1));
}

void EmitEigh(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  const bool has_vectors = static_cast<bool>(p.results[1]);
  const Matrix vectors = t.NewMatrix(n, n, p.is_complex());
  const Matrix a = NewHermitian(t, p.spec.lower ? Matrix(p.operands[0]) : p.operands[0].Adjoint(), n, vectors);
  const Scaling scaling = Normalize(t, a, n, n, Headroom(t));

  // QR iteration keeps the digits of small values if the large ones come first.
  const Value is_graded = IsGraded(t, scaling.sizes, n, std::pow(t.limits().epsilon, 0.25));
  const Matrix swaps = t.NewIndices(n);
  t.WhenRare(is_graded, [&] {
    t.Apart(0, n, [&](Value i) { t.Set(swaps, i, t.Index(i)); });
    Sort(t, scaling.sizes, n, true, [&](Value i, Value j) {
      t.Set(swaps, i, t.Index(j));
      SwapRows(t, a, i, j, n);
      SwapColumns(t, a, i, j, n);
    });
  });

  const Matrix d = t.NewVector(n);
  const Team::Variable is_right = t.Hold(scaling.is_finite);
  SolveByLapackOr(t, ~is_graded, runtime::LapackProblem::kEigh, n, {a, d, has_vectors ? vectors : Matrix(), {}}, [&] {
    const Matrix e = t.NewVector(n);
    const Reflectors q = Tridiagonalize(t, a, n, d, e);
    RotationProduct product(t, n, has_vectors);
    const Value has_converged = IterateSymmetric(t, d, e, n, scaling.largest, product);
    is_right.Set(*is_right & has_converged);
    const Matrix rows = product.Finish();
    Sort(t, d, n, false, [&](Value i, Value j) { SwapRows(t, rows, i, j, n); });
    if (!has_vectors) return;
    Copy(t, vectors, rows.Transposed(), n, n);
    ApplyReflectors(t, q, vectors.Row(1), n, Application::kPlain);
    t.WhenRare(is_graded, [&] { UndoSwaps(t, vectors, n, n, swaps, n); });
  });
  ScaleBy(t, d, 1, n, scaling.undo);
  DeliverIf(t, *is_right, p.results[0], d);
  DeliverIf(t, *is_right, p.results[1], vectors);
}

}  // namespace ingot::linalg

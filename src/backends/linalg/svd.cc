// QR makes the matrix square, reflectors make that bidiagonal, and QR iteration finds its singular values. For graded
// matrices the first step pivots, and the last uses Demmel and Kahan's sweep without a shift, so that small values keep
// their digits.
#include <cmath>

#include "backends/linalg/bidiagonal.h"
#include "backends/linalg/iteration.h"
#include "backends/linalg/qr.h"
#include "backends/linalg/reflectors.h"
#include "backends/linalg/rotations.h"

namespace ingot::linalg {
namespace {

class BidiagonalIteration {
 public:
  BidiagonalIteration(Team& t, const Matrix& d, const Matrix& e, RotationProduct& left, RotationProduct& right)
      : t_(t), d_(d), e_(e), left_(left), right_(right) {}

  // Leaves the values, with any signs, in d. Says whether they have converged.
  Value Run(int64 n, Value largest, Value is_graded) {
    Team& t = t_;
    const double epsilon = t.limits().epsilon;
    const Team::Variable sweeps = t.Hold(t.Index(0));
    const auto is_relative = [&] { return is_graded & (*sweeps < MostSweeps(n) / 3); };
    const auto is_coupled = [&](Value i) {
      const Value floor = Max(Select(is_relative(), 0, largest * (epsilon / 2)), t.limits().tiny / epsilon);
      return Abs(E(i)) > Max(Max(Abs(D(i)), Abs(D(i + 1))) * epsilon, floor);
    };
    const auto step = [&](Value last) {
      const Team::Variable first = t.Hold(t.Index(last));
      const Team::Variable least = t.Hold(Abs(D(last)));
      const Team::Variable most = t.Hold(*least);
      const std::array top = {t.Hold(t.Real(0)), t.Hold(t.Real(0))};
      t.ForDown(0, last, [&](Value i) {
        const Value extends = Eq(*first, t.Index(i + 1)) & is_coupled(i);
        t.BreakUnless(extends);
        t.When(t.form.lanes == 1 ? t.b.Bool(true) : extends, [&] {
          first.Set(t.Index(i));
          least.Set(Min(*least, Abs(D(i))));
          most.Set(Max(*most, Max(Abs(D(i)), Abs(E(i)))));
          top[0].Set(D(i));
          top[1].Set(E(i));
        });
      });
      // A shift costs the small values an error that is relative to the large ones.
      const Value needs_no_shift =
          *least <= *most * Select(is_relative(), t.Real(0.01 / static_cast<double>(n)), epsilon);
      const Value start = t.Least(*first);
      left_.Sweep(start, last, [&] {
        right_.Sweep(start, last, [&] {
          t.When(
              needs_no_shift, [&] { ChaseUnshifted(*first, start, last); },
              [&] { ChaseShifted(*first, start, last, *top[0], *top[1], InversePowerOfTwo(*most)); });
        });
      });
      sweeps.Set(*sweeps + 1);
    };
    t.ForDown(1, n, [&](Value last) {
      t.While([&] { return is_coupled(last - 1) & (*sweeps < MostSweeps(n)); }, [&] { step(last); });
      t.Set(e_, last - 1, t.Real(0));
    });
    return *sweeps < MostSweeps(n);
  }

 private:
  Value D(Value i) const { return t_.Get(d_, i).re; }
  Value E(Value i) const { return t_.Get(e_, i).re; }

  // The body gives the new element above row i.
  void ForRows(Value first, Value start, Value last, const std::function<Value(Value)>& body) {
    t_.For(start, last, [&](Value i) {
      t_.When(t_.form.lanes == 1 ? t_.b.Bool(true) : first <= t_.Index(i),
              [&] { t_.Set(e_, i - 1, Select(Eq(first, t_.Index(i)), 0, body(i))); });
    });
  }

  // It never subtracts, so every element stays accurate.
  void ChaseUnshifted(Value first, Value start, Value last) {
    const Team::Variable right_c = t_.Hold(t_.Real(1));
    const Team::Variable left_c = t_.Hold(t_.Real(1));
    const Team::Variable left_s = t_.Hold(t_.Real(0));
    ForRows(first, start, last, [&](Value i) {
      const Rotation right = RotationFor(t_, D(i) * *right_c, E(i));
      const Value above = *left_s * right.length;
      const Rotation left = RotationFor(t_, *left_c * right.length, D(i + 1) * right.s);
      t_.Set(d_, i, left.length);
      right_c.Set(right.c);
      left_c.Set(left.c);
      left_s.Set(left.s);
      right_.Rotate(i, right);
      left_.Rotate(i, left);
      return above;
    });
    const Value corner = D(last) * *right_c;
    t_.Set(d_, last, corner * *left_c);
    t_.Set(e_, last - 1, corner * *left_s);
  }

  // The smaller singular value of the last two rows.
  Value Shift(Value last) const {
    const std::array sizes = {Abs(D(last - 1)), Abs(E(last - 1)), Abs(D(last))};
    const Value scale = InversePowerOfTwo(sizes[0] + sizes[1] + sizes[2]);
    const auto length = [&](Value x) { return Sqrt(Squared(x * scale) + Squared(sizes[1] * scale)); };
    return 2 * (sizes[0] * scale) * sizes[2] / (length(sizes[0] + sizes[2]) + length(sizes[0] - sizes[2]));
  }

  void ChaseShifted(Value first, Value start, Value last, Value top_d, Value top_e, Value scale) {
    const Value shift = Shift(last);
    const Team::Variable lead = t_.Hold((Abs(top_d) - shift) * ((Abs(top_d) + shift) * scale));
    const Team::Variable bulge = t_.Hold(top_d * (top_e * scale));
    const Team::Variable d = t_.Hold(top_d);
    const Team::Variable e = t_.Hold(top_e);
    ForRows(first, start, last, [&](Value i) {
      const Value next_d = D(i + 1);
      const Value next_e = E(i + 1);
      const Rotation right = RotationFor(t_, *lead, *bulge);
      const Value upper = MulAdd(right.c, *e, -(right.s * *d));
      const Value lower = right.c * next_d;
      const Rotation left = RotationFor(t_, MulAdd(right.c, *d, right.s * *e), right.s * next_d);
      t_.Set(d_, i, left.length);
      lead.Set(MulAdd(left.c, upper, left.s * lower));
      bulge.Set(left.s * next_e);
      d.Set(MulAdd(left.c, lower, -(left.s * upper)));
      e.Set(left.c * next_e);
      right_.Rotate(i, right);
      left_.Rotate(i, left);
      return right.length;
    });
    t_.Set(d_, last, *d);
    t_.Set(e_, last - 1, *lead);
  }

  Team& t_;
  Matrix d_;
  Matrix e_;
  RotationProduct& left_;
  RotationProduct& right_;
};

// a = x diag(d) y*, where x and y may each be null. Only zeros lie to the right of y.
Value DecomposeSquare(Team& t, const Matrix& a, int64 n, const Matrix& d, const Matrix& x, const Matrix& y,
                      Value largest, Value is_graded) {
  const Matrix e = t.NewVector(n);
  const auto [from_left, from_right] = Bidiagonalize(t, a, n, d, e);
  RotationProduct left(t, n, static_cast<bool>(x));
  RotationProduct right(t, n, static_cast<bool>(y));
  const Value has_converged = BidiagonalIteration(t, d, e, left, right).Run(n, largest, is_graded);
  const Matrix left_rows = left.Finish();
  const Matrix right_rows = right.Finish();
  if (x)
    Update(t, left_rows, n, n,
           [&](Value i, const Span& s) { return t.Get(left_rows, i, s) * CopySign(1, t.Get(d, i).re); });
  Update(t, d, 1, n, [&](Value, const Span& s) { return Abs(t.Get(d, s).re); });
  Sort(t, d, n, true, [&](Value i, Value j) {
    SwapRows(t, left_rows, i, j, n);
    SwapRows(t, right_rows, i, j, n);
  });
  if (x) {
    Copy(t, x, left_rows.Transposed(), n, n);
    ApplyReflectors(t, from_left, x, n, Application::kPlain);
  }
  if (y) {
    Copy(t, y, right_rows.Transposed(), n, n);
    ApplyReflectors(t, from_right, y.Row(1), n, Application::kPlain);
  }
  return has_converged;
}

// Of a matrix that is stored by rows.
Value HasGradedRows(Team& t, const Matrix& a, int64 rows, int64 columns, double part) {
  const Matrix sizes = t.NewVector(rows);
  t.Apart(0, rows, [&](Value i) {
    t.Set(sizes, i, t.Reduce(Opcode::kMax, t.Real(0), 0, columns, [&](const Span& s) { return Size(t.Get(a, i, s)); }));
  });
  return IsGraded(t, sizes, rows, part);
}

}  // namespace

void EmitSvd(Team& t, const Problem& p) {
  // A wide matrix is decomposed as its adjoint.
  const bool is_wide = p.operands[0].rows < p.operands[0].columns;
  const int64 m = std::max(p.operands[0].rows, p.operands[0].columns);
  const int64 n = std::min(p.operands[0].rows, p.operands[0].columns);
  const int64 u_columns = p.spec.full_matrices ? m : n;
  const Array& u_result = p.results[is_wide ? 2 : 1];
  const Array& v_result = p.results[is_wide ? 1 : 2];

  const Matrix a = NewMatrixForQr(t, m, n, p.is_complex());
  Copy(t, a, is_wide ? p.operands[0].Adjoint() : Matrix(p.operands[0]), m, n);
  const Matrix stored = t.form.is_blocked ? a : a.Transposed();
  const auto [rows, columns] = t.form.is_blocked ? std::pair(m, n) : std::pair(n, m);
  const Scaling scaling = Normalize(t, stored, rows, columns, Headroom(t));
  const double part = std::sqrt(t.limits().epsilon);
  const Value has_graded_columns = IsGraded(t, scaling.sizes, columns, part);
  const Value is_graded = has_graded_columns | HasGradedRows(t, stored, rows, columns, part);

  const Matrix taus = t.NewVector(n, p.is_complex());
  const Matrix column_swaps = t.NewIndices(n);
  const Matrix row_swaps = t.NewIndices(n);
  const auto with_pivots = [&] {
    const Matrix by_columns = t.form.is_blocked ? Clone(t, a.Transposed(), n, m).Transposed() : a;
    FactorQrWithPivots(t, by_columns, m, n, taus, column_swaps, row_swaps);
    if (t.form.is_blocked) Copy(t, a, by_columns, m, n);
  };
  t.When(is_graded, with_pivots, [&] { FactorQr(t, a, m, n, taus); });

  // R* = v diag(d) y*, so a = Q y diag(d) v*.
  const Matrix triangle = NewMatrixToBidiagonalize(t, n, p.is_complex());
  Copy(t, triangle, a.Adjoint(), n, n);
  Update(t, triangle, n, n,
         [&](Value i, const Span& s) { return Where(s.From(i + 1), t.Real(0), t.Get(triangle, i, s)); });
  const Matrix d = t.NewVector(n);
  const Matrix u = u_result ? NewIdentity(t, m, u_columns, p.is_complex()) : Matrix();
  const Matrix v = v_result ? t.NewMatrix(n, n, p.is_complex()) : Matrix();
  const Team::Variable is_right = t.Hold(scaling.is_finite);
  SolveByLapackOr(t, ~is_graded, runtime::LapackProblem::kSvd, n, {triangle, d, v, u}, [&] {
    const Value has_converged = DecomposeSquare(t, triangle, n, d, v, u, scaling.largest, is_graded);
    is_right.Set(*is_right & has_converged);
  });
  if (u) ApplyReflectors(t, {a, taus, m, n}, u, u_columns, Application::kPlain);
  t.WhenRare(is_graded, [&] {
    if (u) UndoSwaps(t, u, m, u_columns, row_swaps, n);
    if (v) UndoSwaps(t, v, n, n, column_swaps, n);
  });
  ScaleBy(t, d, 1, n, scaling.undo);
  DeliverIf(t, *is_right, p.results[0], d);
  DeliverIf(t, *is_right, u_result, is_wide ? u.Adjoint() : u);
  DeliverIf(t, *is_right, v_result, is_wide ? v : v.Adjoint());
}

}  // namespace ingot::linalg

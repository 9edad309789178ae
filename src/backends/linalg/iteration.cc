#include "backends/linalg/iteration.h"

#include <cmath>

namespace ingot::linalg {

Scaling Normalize(Team& t, const Matrix& a, int64 rows, int64 columns, double goal) {
  const Matrix sizes = t.NewVector(columns);
  t.For(0, rows, [&](Value i) {
    t.Along(0, columns, [&](const Span& s) {
      const Number x = t.Get(a, i, s);
      const auto size_of = [](Value part) { return Select(Eq(part, part), Abs(part), INFINITY); };
      t.Set(sizes, s, Max(t.Get(sizes, s).re, x.im ? Max(size_of(x.re), size_of(x.im)) : size_of(x.re)));
    });
  });
  const Value found = t.Reduce(Opcode::kMax, t.Real(0), 0, columns, [&](const Span& s) { return t.Get(sizes, s); }).re;
  const Value is_finite = found < INFINITY;
  const Value size = Max(found, goal * t.limits().tiny);
  const Value factor = InversePowerOfTwo(size) * goal;
  Update(t, a, rows, columns,
         [&](Value i, const Span& s) { return Where(is_finite, t.Get(a, i, s) * factor, t.Real(0)); });
  return {is_finite, Select(is_finite, found * factor, 0), PowerOfTwo(size) / goal, sizes};
}

double Headroom(const Team& t) { return t.real == Scalar::kF32 ? 0x1p36 : 0x1p400; }

Value IsGraded(Team& t, const Matrix& sizes, int64 count, double part) {
  const Value largest = t.Reduce(Opcode::kMax, t.Real(0), 0, count, [&](const Span& s) { return t.Get(sizes, s); }).re;
  const Value least = t.Reduce(Opcode::kMin, t.Real(INFINITY), 0, count, [&](const Span& s) {
                         const Value size = t.Get(sizes, s).re;
                         return Select(size > 0, size, INFINITY);
                       }).re;
  return least < largest * part;
}

void ScaleBy(Team& t, const Matrix& a, int64 rows, int64 columns, Value factor) {
  Update(t, a, rows, columns, [&](Value i, const Span& s) { return t.Get(a, i, s) * factor; });
}

void DeliverIf(Team& t, Value is_right, const Array& result, const Matrix& from) {
  if (!result) return;
  Deliver(t, result, from);
  t.WhenRare(~is_right, [&] {
    for (const Matrix& plane : {result.Plane(false), result.Plane(true)}) {
      if (!plane) continue;
      t.Apart(0, result.rows,
              [&](Value i) { t.For(0, result.columns, [&](Value j) { t.Set(plane, i, j, t.Real(NAN)); }); });
    }
  });
}

void SolveByLapackOr(Team& t, Value suits, runtime::LapackProblem problem, int64 order,
                     const std::array<Matrix, runtime::kLapackMatrices>& matrices, const Action& own) {
  if (!t.form.tries_lapack) return own();
  std::vector<Value> fields = {t.b.Int(static_cast<int64>(problem)), t.b.Int(BytesOf(t.real)), t.b.Int(order),
                               t.b.Int(t.form.threads)};
  for (const Matrix& matrix : matrices)
    fields.insert(fields.end(), {matrix.re, matrix.im, matrix.row_stride, matrix.column_stride});
  const Team::Variable is_solved = t.Hold(t.b.Bool(false));
  t.When(suits, [&] { is_solved.Set(t.CallLapack(fields)); });
  t.When(~*is_solved, own);
}

}  // namespace ingot::linalg

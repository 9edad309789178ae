#include "backends/linalg/bidiagonal.h"

#include "backends/linalg/moves.h"

namespace ingot::linalg {
namespace {

// Rows share their loads in groups, and their sums in bands. Bands are fixed, so that threads do not change the sums.
constexpr int64 kGroupRows = 4;
constexpr int64 kBandRows = 32;

// One pass finishes step k, and starts the next. It subtracts u y, which reflects from the left, and reflects by v from
// the right. That shows column k + 1, with whose elements it weighs the rows below row k + 1 and sums them.
void PassOverBands(Team& t, Value first, Value last, Matrix a, Value k, Value n, Matrix u, Matrix y, Matrix v,
                   Number tau, Number overlap, Matrix column, Matrix sums) {
  const Value next = k + 1;
  const auto pass = [&](Value top) {
    const std::vector<Number> dots = t.ReduceEach(
        Opcode::kAdd, t.Zero(a), kGroupRows, next, n,
        [&](int64 r, const Span& s, Number sum) { return AddProduct(sum, t.Get(a, top + r, s), t.Get(v, s)); });
    std::vector<std::array<Number, 3>> weights;
    for (int64 r = 0; r < kGroupRows; ++r) {
      const Value i = top + r;
      const Number left = Where(i > k, t.Get(u, i), t.Real(0));
      const Number right = tau * SubtractProduct(dots[r], left, overlap);
      const Number shown = SubtractProduct(t.Get(a, i, next), left, t.Get(y, next)) - right;
      t.Set(column, i, shown);
      weights.push_back({left, right, Where(i > next, Conjugate(shown), t.Real(0))});
    }
    t.Along(next, n, [&](const Span& s) {
      const Number y_span = t.Get(y, s);
      const Number v_span = Conjugate(t.Get(v, s));
      Number sum = t.Get(sums, top / kBandRows, s);
      for (int64 r = 0; r < kGroupRows; ++r) {
        const Number x =
            SubtractProduct(SubtractProduct(t.Get(a, top + r, s), weights[r][0], y_span), weights[r][1], v_span);
        t.Set(a, top + r, s, x);
        sum = AddProduct(sum, weights[r][2], x);
      }
      t.Set(sums, top / kBandRows, s, sum);
    });
  };
  t.For(first / kBandRows, (last + (kBandRows - 1)) / kBandRows,
        [&](Value band) { t.Along(next, n, [&](const Span& s) { t.Set(sums, band, s, t.Real(0)); }); });
  t.b.For(first & -kGroupRows, last, kGroupRows, pass);
}

// What the reduction leaves.
struct Bidiagonal {
  Matrix d;
  Matrix e;
  std::array<Matrix, 2> reflectors;  // from the left and from the right, in rows
  std::array<Matrix, 2> taus;
};

void ReduceInOnePassEach(Team& t, const Matrix& a, int64 n, const Bidiagonal& out) {
  const bool is_complex = static_cast<bool>(a.im);
  const auto vector = [&] { return t.NewVector(n + kGroupRows, is_complex); };
  const Matrix u = vector();
  const Matrix y = vector();
  const Matrix v = vector();
  const Matrix column = vector();
  const int64 bands = CeilDiv(n, kBandRows);
  const Matrix sums = t.NewMatrix(bands, n, is_complex);
  const Team::Variable tau = t.Hold(t.Zero(a));
  t.For(0, n, [&](Value k) {
    const Number overlap =
        t.Reduce(Opcode::kAdd, t.Zero(a), k, n, [&](const Span& s) { return t.Get(y, s) * t.Get(v, s); });
    t.Share(k, n, kBandRows, (n - k) * (n - k) * 2 / t.form.width, PassOverBands, a, k - 1, t.b.Int(n), u, y, v,
            tau.Get(), overlap, column, sums);
    const Reflector h = MakeReflector(t, column, u, k, n);
    t.Set(out.d, k, h.beta);
    t.Set(out.taus[0], k, h.tau);
    t.Along(k, n, [&](const Span& s) {
      const Team::Variable sum = t.Hold(t.Zero(a, s));
      t.For(k / kBandRows, bands, [&](Value band) { sum.Set(sum.Get() + t.Get(sums, band, s)); });
      const Number row = t.Get(a, k, s);
      const Number weight = Conjugate(h.tau) * AddProduct(row, Conjugate(h.factor), sum.Get() * h.scale);
      t.Set(y, s, weight);
      t.Set(v, s, Conjugate(row - weight));
      t.Set(out.reflectors[0], k, s, t.Get(u, s));
    });
    t.b.BreakIf(Eq(k, n - 1));
    const Reflector g = MakeReflector(t, v, v, k + 1, n);
    t.Set(out.e, k, g.beta);
    t.Set(out.taus[1], k, g.tau);
    tau.Set(g.tau);
    t.Along(k + 1, n, [&](const Span& s) { t.Set(out.reflectors[1], k, s, t.Get(v, s)); });
  });
}

void ReduceByReflections(Team& t, const Matrix& a, int64 n, const Bidiagonal& out) {
  const Matrix column = t.NewVector(n, static_cast<bool>(a.im));
  t.For(0, n, [&](Value k) {
    const Matrix u = out.reflectors[0].Row(k);
    const Matrix v = out.reflectors[1].Row(k);
    Copy(t, column.At(0, k), a.At(k, k).Transposed(), 1, n - k);
    const Reflector h = MakeReflector(t, column, u, k, n);
    t.Set(out.d, k, h.beta);
    t.Set(out.taus[0], k, h.tau);
    t.b.BreakIf(Eq(k, n - 1));
    ReflectColumns(t, a, {k, n}, {k + 1, n}, u, Conjugate(h.tau));
    const Reflector g = MakeReflector(t, a.Row(k).Conjugated(), v, k + 1, n);
    t.Set(out.e, k, g.beta);
    t.Set(out.taus[1], k, g.tau);
    ReflectRows(t, a, {k + 1, n}, {k + 1, n}, v.Conjugated(), g.tau);
  });
}

}  // namespace

Matrix NewMatrixToBidiagonalize(Team& t, int64 order, bool is_complex) {
  const int64 rows = t.form.is_blocked ? RoundUp(order, kGroupRows) : order;
  const Matrix a = t.NewMatrix(rows, order, is_complex);
  Clear(t, a.Row(order), rows - order, order);
  return a;
}

std::array<Reflectors, 2> Bidiagonalize(Team& t, const Matrix& a, int64 order, const Matrix& d, const Matrix& e) {
  const bool is_complex = static_cast<bool>(a.im);
  const auto square = [&] { return t.NewMatrix(order, order, is_complex); };
  const Bidiagonal out{d, e, {square(), square()}, {t.NewVector(order, is_complex), t.NewVector(order, is_complex)}};
  (t.form.is_blocked ? ReduceInOnePassEach : ReduceByReflections)(t, a, order, out);
  return {{{out.reflectors[0].Transposed(), out.taus[0], order, order},
           {out.reflectors[1].At(0, 1).Transposed(), out.taus[1], order - 1, order - 1}}};
}

}  // namespace ingot::linalg

#include "backends/linalg/qr.h"

#include <cmath>

#include "backends/linalg/reflectors.h"
#include "backends/linalg/routines.h"

namespace ingot::linalg {
namespace {

// In a panel, each row is a column of the matrix. `v` is scratch.
void ReduceColumn(Team& t, const Matrix& panel, Operand rows, Operand columns, Value j, const Matrix& taus,
                  const Matrix& v) {
  const Reflector h = MakeReflector(t, panel.Row(j), v, j, rows);
  t.Set(taus, j, h.tau);
  t.Along(j, rows, [&](const Span& s) {
    t.Set(panel, j, s, s.Within(Where(s.Is(j), h.beta, t.Get(v, s)), t.Get(panel, j, s)));
  });
  ReflectRows(t, panel, {j + 1, columns}, {j, rows}, v, Conjugate(h.tau));
}

Value NormOf(Team& t, const Matrix& x, Operand first, Operand last) {
  const auto sum = [&](const std::function<Value(Number)>& term) {
    return t
        .Reduce(Opcode::kAdd, t.Real(0), first, last,
                [&](const Span& s) { return s.Within(term(t.Get(x, s)), t.Real(0)); })
        .re;
  };
  const Value size = sum(Size);
  return Sqrt(sum([&](Number element) { return Squared(element * InversePowerOfTwo(size)); })) * PowerOfTwo(size);
}

}  // namespace

Matrix NewMatrixForQr(Team& t, int64 rows, int64 columns, bool is_complex) {
  return t.form.is_blocked ? t.NewMatrix(rows, columns, is_complex)
                           : t.NewMatrix(columns, rows, is_complex).Transposed();
}

void FactorQr(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& taus) {
  const int64 count = std::min(rows, columns);
  const Matrix v = t.NewVector(rows, static_cast<bool>(a.im));
  if (!t.form.is_blocked)
    return t.For(0, count, [&](Value j) { ReduceColumn(t, a.Transposed(), rows, columns, j, taus, v); });
  const Matrix panel = t.NewMatrix(t.form.leaf, rows, static_cast<bool>(a.im));
  BlockReflector block(t, {a, taus, rows, count}, columns);
  t.b.For(t.b.Int(0), t.b.Int(count), t.form.leaf, [&](Value top) {
    const Value width = Min(columns - top, t.form.leaf);
    const Value height = rows - top;
    // Sums run over whole vectors, and the last one still holds a part of the panel before.
    t.For(0, width, [&](Value j) { t.Set(panel, j, Span{(height - 1) & -t.form.width, t.form.width}, t.Real(0)); });
    Copy(t, panel, a.At(top, top).Transposed(), width, height);
    t.For(0, Min(width, height), [&](Value j) { ReduceColumn(t, panel, height, width, j, taus.At(0, top), v); });
    Copy(t, a.At(top, top), panel.Transposed(), height, width);
    t.When(top + width < columns, [&] { block.Apply(top, a, {top + width, columns}, true); });
  });
}

void FactorQrWithPivots(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& taus,
                        const Matrix& column_swaps, const Matrix& row_swaps) {
  const Matrix panel = a.Transposed();
  const Matrix v = t.NewVector(rows, static_cast<bool>(a.im));
  // Of what is left of each column: its length, and that when it was last measured.
  const Matrix lengths = t.NewMatrix(2, columns, false);
  const auto measure = [&](Value k, Operand first) {
    const Value length = NormOf(t, panel.Row(k), first, rows);
    for (const int row : {0, 1}) t.Set(lengths, row, k, length);
  };
  t.Apart(0, columns, [&](Value k) { measure(k, 0); });
  t.For(0, std::min(rows, columns), [&](Value j) {
    const Value longest = IndexOfLargest(t, j, columns, [&](const Span& s) { return t.Get(lengths, s).re; });
    t.Set(column_swaps, j, longest);
    t.AtIndex(longest, j + 1, columns, [&](Value k) {
      SwapRows(t, panel, j, k, rows);
      SwapColumns(t, lengths, j, k, 2);
    });
    if (row_swaps) {
      const Value largest = IndexOfLargest(t, j, rows, [&](const Span& s) { return Size(t.Get(panel, j, s)); });
      t.Set(row_swaps, j, largest);
      t.AtIndex(largest, j + 1, rows, [&](Value i) { SwapColumns(t, panel, j, i, columns); });
    }
    ReduceColumn(t, panel, rows, columns, j, taus, v);
    // Subtracting the square of the row that is done loses digits, so at times the length is measured again.
    t.Apart(j + 1, columns, [&](Value k) {
      const Value length = t.Get(lengths, 0, k).re;
      const Value rest = length * Sqrt(Max(1 - Squared(t.Get(panel, k, j) / length), 0));
      t.Set(lengths, 0, k, rest);
      t.WhenRare((length > 0) & (rest <= t.Get(lengths, 1, k).re * std::pow(t.limits().epsilon, 0.25)),
                 [&] { measure(k, j + 1); });
    });
  });
}

void EmitQr(Team& t, const Problem& p) {
  const int64 m = p.operands[0].rows;
  const int64 n = p.operands[0].columns;
  const Matrix taus = t.NewVector(std::min(m, n), p.is_complex());
  const Matrix a =
      p.spec.pivoting ? t.NewMatrix(n, m, p.is_complex()).Transposed() : NewMatrixForQr(t, m, n, p.is_complex());
  Copy(t, a, p.operands[0], m, n);
  if (p.spec.pivoting) {
    const Matrix swaps = t.NewIndices(n);
    FactorQrWithPivots(t, a, m, n, taus, swaps);
    DeliverPermutation(t, p.results[2], swaps, std::min(m, n));
  } else {
    FactorQr(t, a, m, n, taus);
  }
  Deliver(t, p.results[0], a);
  Deliver(t, p.results[1], taus);
}

void EmitHouseholderProduct(Team& t, const Problem& p) {
  const Array& result = p.results[0];
  const bool is_applied = p.operands.size() == 3;
  const Matrix c = is_applied ? Clone(t, p.operands[2], result.rows, result.columns)
                              : NewIdentity(t, result.rows, result.columns, p.is_complex());
  ApplyReflectors(t, {p.operands[0], p.operands[1], result.rows, p.operands[1].columns}, c, result.columns,
                  !is_applied                                        ? Application::kToIdentity
                  : p.spec.transposition == ir::Transposition::kNone ? Application::kPlain
                                                                     : Application::kAdjoint);
  Deliver(t, result, c);
}

}  // namespace ingot::linalg

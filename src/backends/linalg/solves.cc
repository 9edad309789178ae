// Triangular and tridiagonal systems.
#include "backends/linalg/products.h"
#include "backends/linalg/routines.h"

namespace ingot::linalg {
namespace {

// Lane i of the result is the sum of the lanes of vectors[i].
Value SumsOfLanes(kernel::Builder& b, std::vector<Value> vectors) {
  const int width = vectors[0].lanes();
  Dims even;
  Dims odd;
  for (int64 lane = 0; lane < width; ++lane) {
    even.push_back(2 * lane);
    odd.push_back(2 * lane + 1);
  }
  for (; vectors.size() > 1; vectors.resize(vectors.size() / 2)) {
    for (size_t i = 0; i < vectors.size() / 2; ++i)
      vectors[i] =
          b.Shuffle(vectors[2 * i], vectors[2 * i + 1], even) + b.Shuffle(vectors[2 * i], vectors[2 * i + 1], odd);
  }
  return vectors[0];
}

// What the unknowns above `top` contribute to the vector of equations that starts there. Vectors of `a` run along its
// memory, whichever way that is.
Number KnownTerms(Team& t, const Matrix& a, const Matrix& x, Value top, const std::vector<Value>& rows) {
  const int width = t.form.width;
  const bool has_rows = std::abs(a.column_stride.AsInteger().value_or(0)) == 1;
  std::vector<Team::Variable> sums;
  for (int i = 0; i < width; ++i) sums.push_back(t.Hold(t.Zero(x, {top, width})));
  t.b.For(t.b.Int(0), top, width, [&](Value j) {
    for (int i = 0; i < width; ++i) {
      sums[i].Set(has_rows
                      ? AddProduct(sums[i].Get(), t.Get(a, rows[i], Span{j, width}), t.Get(x, Span{j, width}))
                      : AddProduct(sums[i].Get(), t.Get(a.Transposed(), j + i, Span{top, width}), t.Get(x, j + i)));
    }
  });
  const auto total = [&](Value Number::*part) {
    std::vector<Value> vectors;
    for (const Team::Variable& sum : sums) vectors.push_back(sum.Get().*part);
    if (has_rows) return SumsOfLanes(t.b, vectors);
    for (int half = width / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) vectors[i] = vectors[i] + vectors[i + half];
    }
    return vectors[0];
  };
  return {total(&Number::re), x.im ? total(&Number::im) : Value()};
}

// With one right-hand side, a vector holds neighbouring unknowns. Those past the last repeat its equation.
void SolveVector(Team& t, const Matrix& a, const Matrix& x, int64 n, bool unit_diagonal) {
  const int width = t.form.width;
  t.b.For(t.b.Int(0), t.b.Int(n), width, [&](Value top) {
    std::vector<Value> rows;
    for (int i = 0; i < width; ++i) rows.push_back(n % width == 0 ? top + i : Min(top + i, n - 1));
    const Number rest = t.Get(x, Span{top, width}) - KnownTerms(t, a, x, top, rows);
    std::vector<Number> found;
    for (int i = 0; i < width; ++i) {
      Number value(t.b.Lane(rest.re, i), rest.im ? t.b.Lane(rest.im, i) : Value());
      for (int j = 0; j < i; ++j) value = SubtractProduct(value, t.Get(a, rows[i], rows[j]), found[j]);
      found.push_back(unit_diagonal ? value : value / t.Get(a, rows[i], rows[i]));
    }
    const auto gathered = [&](Value Number::*part) {
      std::vector<Value> lanes;
      for (const Number& value : found) lanes.push_back(value.*part);
      return t.b.Vector(lanes);
    };
    t.Set(x, Span{top, width}, {gathered(&Number::re), x.im ? gathered(&Number::im) : Value()});
  });
}

// Raises the pivots that are lost in the rounding errors of the factor's largest element.
void PerturbPivots(Team& t, const std::array<Matrix, 3>& bands, int64 n) {
  const Value largest =
      t.Reduce(Opcode::kMax, t.Real(0), 0, n, [&](const Span& s) {
         return Max(Max(Size(t.Get(bands[0], s)), Size(t.Get(bands[1], s))), Size(t.Get(bands[2], s)));
       }).re;
  const Value least = Max(largest * t.limits().epsilon, t.limits().tiny / t.limits().epsilon);
  t.Along(0, n, [&](const Span& s) {
    const Number pivot = t.Get(bands[0], s);
    t.Set(bands[0], s, Where(Size(pivot) < least, Select(pivot.re < 0, -least, least), pivot));
  });
}

}  // namespace

void EmitTriangularSolve(Team& t, const Problem& p) {
  const ir::MatrixSpec& spec = p.spec;
  const int64 n = p.operands[0].rows;
  const int64 columns = spec.left_side ? p.operands[1].columns : p.operands[1].rows;
  // x a = b is transpose(a) transpose(x) = transpose(b), and reversing the unknowns makes an upper triangle a lower
  // one.
  const bool transposes = (spec.transposition != ir::Transposition::kNone) == spec.left_side;
  const bool reverses = spec.lower == transposes;
  Matrix a = spec.transposition == ir::Transposition::kAdjoint ? p.operands[0].Conjugated() : Matrix(p.operands[0]);
  if (transposes) a = a.Transposed();
  if (reverses) a = a.Reversed(n);
  const auto oriented = [&](const Matrix& b) { return spec.left_side ? b : b.Transposed(); };
  const auto in_order = [&](const Matrix& b) { return reverses ? b.RowsReversed(n) : b; };
  if (t.form.solves_vectors) {
    const Matrix x = t.NewVector(n, p.is_complex());
    return t.For(0, columns, [&](Value j) {
      Copy(t, x, in_order(oriented(p.operands[1])).Transposed().Row(j), 1, n);
      SolveVector(t, a, x, n, spec.unit_diagonal);
      Copy(t, in_order(oriented(p.results[0])).Transposed().Row(j), x, 1, n);
    });
  }
  const Matrix x = Clone(t, oriented(p.operands[1]), n, columns);
  SolveLower(t, a, in_order(x), n, columns, spec.unit_diagonal);
  Deliver(t, p.results[0], oriented(x));
}

// Gaussian elimination with partial pivoting, whose upper factor has three bands.
void EmitTridiagonalSolve(Team& t, const Problem& p) {
  const int64 n = p.operands[3].rows;
  const int64 columns = p.operands[3].columns;
  const Matrix x = t.NewMatrix(n + 2, columns, p.is_complex());
  Copy(t, x, p.operands[3], n, columns);
  Clear(t, x.Row(n), 2, columns);
  const std::array bands = {t.NewVector(n, p.is_complex()), t.NewVector(n, p.is_complex()),
                            t.NewVector(n, p.is_complex())};
  const auto above = [&](Value i) { return Where(i < n - 1, t.Get(p.operands[2], i), t.Real(0)); };
  const std::array held = {t.Hold(t.Get(p.operands[1], 0)), t.Hold(above(t.b.Int(0)))};
  t.For(0, n - 1, [&](Value i) {
    const std::array<Number, 3> upper = {held[0].Get(), held[1].Get(), t.Real(0)};
    const std::array<Number, 3> lower = {t.Get(p.operands[0], i + 1), t.Get(p.operands[1], i + 1), above(i + 1)};
    const Value swaps = Size(lower[0]) > Size(upper[0]);
    const auto pivot = [&](int k) { return Where(swaps, lower[k], upper[k]); };
    const auto other = [&](int k) { return Where(swaps, upper[k], lower[k]); };
    const Number factor = Where(Eq(Size(other(0)), 0), t.Real(0), other(0) / pivot(0));
    for (int k = 0; k < 3; ++k) t.Set(bands[k], i, pivot(k));
    for (int k = 0; k < 2; ++k) held[k].Set(SubtractProduct(other(k + 1), factor, pivot(k + 1)));
    t.Along(0, columns, [&](const Span& s) {
      const Number first = t.Get(x, i, s);
      const Number second = t.Get(x, i + 1, s);
      t.Set(x, i, s, Where(swaps, second, first));
      t.Set(x, i + 1, s, SubtractProduct(Where(swaps, first, second), factor, Where(swaps, second, first)));
    });
  });
  t.Set(bands[0], n - 1, held[0].Get());
  if (p.spec.perturbs) PerturbPivots(t, bands, n);
  t.Along(0, columns, [&](const Span& s) {
    t.ForDown(0, n, [&](Value i) {
      Number rest = t.Get(x, i, s);
      for (int k = 2; k > 0; --k) rest = SubtractProduct(rest, t.Get(bands[k], i), t.Get(x, i + k, s));
      t.Set(x, i, s, rest / t.Get(bands[0], i));
    });
  });
  Deliver(t, p.results[0], x);
}

}  // namespace ingot::linalg

#include "backends/linalg/reflectors.h"

#include "backends/linalg/moves.h"
#include "backends/linalg/products.h"

namespace ingot::linalg {
namespace {

constexpr int64 kRowsPerTask = 4;

void ReflectEachRow(Team& t, Value first, Value last, Matrix a, Value left, Value right, Matrix v, Number tau) {
  t.Apart(first, last, [&](Value i) {
    const Number weight = tau * t.Reduce(Opcode::kAdd, t.Zero(a), left, right,
                                         [&](const Span& s) { return Conjugate(t.Get(v, s)) * t.Get(a, i, s); });
    t.Along(left, right, [&](const Span& s) { t.Set(a, i, s, SubtractProduct(t.Get(a, i, s), weight, t.Get(v, s))); });
  });
}

void ReflectSpan(Team& t, const Matrix& a, Value top, Value bottom, const Span& s, const Matrix& v, Number tau) {
  const Team::Variable sum = t.Hold(t.Get(a, top, s));
  t.For(top + 1, bottom, [&](Value i) { sum.Set(AddProduct(sum.Get(), Conjugate(t.Get(v, i)), t.Get(a, i, s))); });
  const Number weight = tau * sum.Get();
  t.Set(a, top, s, t.Get(a, top, s) - weight);
  t.For(top + 1, bottom, [&](Value i) { t.Set(a, i, s, SubtractProduct(t.Get(a, i, s), t.Get(v, i), weight)); });
}

void ReflectEachColumn(Team& t, Value first, Value last, Matrix a, Value top, Value bottom, Matrix v, Number tau) {
  t.Along(first, last, [&](const Span& s) { ReflectSpan(t, a, top, bottom, s, v, tau); });
}

Value CyclesToReflect(Team& t, const Range& rows, const Range& columns) {
  return (t.Position(rows.last) - rows.first) * (t.Position(columns.last) - columns.first) / t.form.width;
}

}  // namespace

Reflector ReflectorFor(Team& t, Number alpha, Value size, const std::function<Value(Value scale)>& squares) {
  const Value scale = InversePowerOfTwo(size + Size(alpha));
  const Number head = alpha * scale;
  const Value beta = -CopySign(Sqrt(Squared(head) + squares(scale)), head.re);
  const Value is_done = Eq(alpha.im ? size + Abs(alpha.im) : size, 0);
  return {Where(is_done, t.Real(0), (Number(beta) - head) / beta),
          Select(is_done, alpha.re, beta * PowerOfTwo(size + Size(alpha))), scale,
          Where(is_done, t.Real(0), Number(t.Real(1)) / (head - beta))};
}

Reflector MakeReflector(Team& t, const Matrix& x, const Matrix& v, Value first, Operand last) {
  const auto sum = [&](const std::function<Value(Number)>& term) {
    return t
        .Reduce(Opcode::kAdd, t.Real(0), first + 1, last,
                [&](const Span& s) { return s.Within(term(t.Get(x, s)), t.Real(0)); })
        .re;
  };
  const Number alpha = t.Get(x, first);
  const Reflector h = ReflectorFor(
      t, alpha, sum(Size), [&](Value scale) { return sum([&](Number element) { return Squared(element * scale); }); });
  t.Along(first, last, [&](const Span& s) {
    t.Set(v, s, s.Within(Where(s.Is(first), t.Real(1), h.ElementFor(t.Get(x, s))), t.Real(0)));
  });
  return h;
}

void ReflectRows(Team& t, const Matrix& a, const Range& rows, const Range& columns, const Matrix& v, Number tau) {
  t.Share(rows.first, rows.last, kRowsPerTask, CyclesToReflect(t, rows, columns), ReflectEachRow, a,
          t.Position(columns.first), t.Position(columns.last), v, tau);
}

void ReflectColumns(Team& t, const Matrix& a, const Range& rows, const Range& columns, const Matrix& v, Number tau) {
  t.Share(columns.first, columns.last, t.strip(), CyclesToReflect(t, rows, columns), ReflectEachColumn, a,
          t.Position(rows.first), t.Position(rows.last), v, tau);
}

BlockReflector::BlockReflector(Team& t, const Reflectors& q, int64 most_columns)
    : t_(t),
      q_(q),
      vectors_(t.NewMatrix(q.rows, t.form.leaf, static_cast<bool>(q.taus.im))),
      overlaps_(t.NewMatrix(t.form.leaf, t.form.leaf, static_cast<bool>(q.taus.im))),
      weights_(t.NewMatrix(t.form.leaf, most_columns, static_cast<bool>(q.taus.im))) {}

// Each reflector's weight is its product with c, less what the reflectors before it have taken away.
void BlockReflector::Apply(Value first, const Matrix& c, const Range& columns, bool adjoint) {
  Team& t = t_;
  const Value count = Min(q_.count - first, t.form.leaf);
  const Value rows = q_.rows - first;
  const Value width = t.Position(columns.last) - columns.first;
  const Matrix target = c.At(first, columns.first);
  Copy(t, vectors_, q_.columns.At(first, first), rows, count);
  Update(t, vectors_, count, count, [&](Value i, const Span& s) {
    return Where(s.From(i), Select(s.Is(i), t.Real(1), t.Real(0)), t.Get(vectors_, i, s));
  });
  Clear(t, overlaps_, count, count);
  Clear(t, weights_, count, width);
  MultiplyAdd(t, overlaps_, 1, vectors_.Adjoint(), vectors_, {count, count, rows});
  MultiplyAdd(t, weights_, 1, vectors_.Adjoint(), target, {count, width, rows});
  t.Along(0, width, [&](const Span& s) {
    t.For(0, count, [&](Value step) {
      const Value i = adjoint ? step : count - 1 - step;
      const Team::Variable weight = t.Hold(t.Get(weights_, i, s));
      t.For(adjoint ? t.b.Int(0) : i + 1, adjoint ? i : count,
            [&](Value k) { weight.Set(SubtractProduct(weight.Get(), t.Get(overlaps_, i, k), t.Get(weights_, k, s))); });
      t.Set(weights_, i, s, t.Get(adjoint ? q_.taus.Conjugated() : q_.taus, first + i) * weight.Get());
    });
  });
  MultiplyAdd(t, target, -1, vectors_, weights_, {rows, width, count});
}

void ApplyReflectors(Team& t, const Reflectors& q, const Matrix& c, int64 columns, Application how) {
  if (q.count == 0) return;
  const bool adjoint = how == Application::kAdjoint;
  if (t.form.is_blocked) {
    BlockReflector block(t, q, columns);
    const int64 blocks = CeilDiv(q.count, t.form.leaf);
    return t.For(0, blocks, [&](Value step) {
      const Value first = (adjoint ? step : blocks - 1 - step) * t.form.leaf;
      block.Apply(first, c, {how == Application::kToIdentity ? first : t.b.Int(0), columns}, adjoint);
    });
  }
  t.Along(0, columns, [&](const Span& s) {
    // A column of the identity is not changed by the reflectors that start below its 1.
    const Value count = how == Application::kToIdentity ? Min(s.start + s.width, q.count) : t.b.Int(q.count);
    t.For(0, count, [&](Value step) {
      const Value j = adjoint ? step : count - 1 - step;
      ReflectSpan(t, c, j, t.b.Int(q.rows), s, q.columns.Transposed().Row(j),
                  t.Get(adjoint ? q.taus.Conjugated() : q.taus, j));
    });
  });
}

}  // namespace ingot::linalg

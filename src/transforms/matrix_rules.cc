// The derivatives of the factorizations and solves. Each op is a function of just the elements that it reads.
#include "ops/factorizations.h"
#include "ops/indexing.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

using ops::ColumnNumbers;
using ops::RowNumbers;

int64 RowCount(Expr a) { return ops::SizeOf(a, -2); }
int64 ColumnCount(Expr a) { return ops::SizeOf(a, -1); }
// Cropped, or padded with zeros.
Expr Resized(Expr a, int64 rows, int64 columns) {
  return PadInDim(PadInDim(a, a->rank() - 2, 0, rows - RowCount(a)), a->rank() - 1, 0, columns - ColumnCount(a));
}

Expr RealPart(Expr a) { return IsComplex(a->type()) ? Apply(Op::kReal, a) : a; }
Expr BelowDiagonal(Expr like) { return Less(ColumnNumbers(like), RowNumbers(like)); }
Expr StrictlyLower(Expr a) { return Where(BelowDiagonal(a), a, 0); }
Expr Upper(Expr a) { return Where(BelowDiagonal(a), 0, a); }
// A vector's entries, one for each column or for each row of a matrix.
Expr PerColumn(Expr v, Expr like) {
  return ops::Convert(ops::BroadcastTo(ops::ExpandDims(v, {-2}), like->dims()), like->type());
}
Expr PerRow(Expr v, Expr like) {
  return ops::Convert(ops::BroadcastTo(ops::ExpandDims(v, {-1}), like->dims()), like->type());
}
Expr RowsInOrder(Expr a, Expr order) { return ops::Take(a, order, a->rank() - 2, a->rank() - 2); }
Expr Solved(Expr a, Expr b, const ir::MatrixSpec& spec) { return ops::Factor(Op::kTriangularSolve, {a, b}, spec)[0]; }
Expr DividedByUpper(Expr b, Expr upper) { return Solved(upper, b, {.lower = false, .left_side = false}); }

// The Hermitian matrix that one triangle stands for.
Expr Hermitian(Expr a, bool lower) {
  if (!lower) a = Adjoint(a);
  return Where(OnDiagonal(a), ops::Convert(RealPart(a), a->type()), Where(BelowDiagonal(a), a, Adjoint(a)));
}

// a[i, j] / (values[j] - values[i]), with a diagonal of zeros.
Expr OverGaps(Expr a, Expr values) {
  const Expr gaps = Where(OnDiagonal(a), 1, PerColumn(values, a) - PerRow(values, a));
  return a * Where(OnDiagonal(a), 0, 1 / gaps);
}

Expr CholeskyTangent(Expr factor, Expr t, bool lower) {
  const Expr l = lower ? factor : Adjoint(factor);
  const Expr inner =
      Solved(l, Solved(l, Hermitian(t, lower), {}), {.left_side = false, .transposition = ir::Transposition::kAdjoint});
  const Expr dl = MatMul(l, Where(OnDiagonal(inner), 0.5 * inner, StrictlyLower(inner)));
  const Expr masked = Where(Less(RowNumbers(dl), ColumnNumbers(dl)), 0, dl);
  return lower ? masked : Adjoint(masked);
}

Expr TriangularSolveTangent(const Primal& primal, const Exprs& t) {
  const auto& spec = primal.node.Get<ir::MatrixSpec>();
  Expr change;
  if (!IsZero(t[0])) {
    const Expr is_read = spec.lower ? BelowDiagonal(t[0]) : Less(RowNumbers(t[0]), ColumnNumbers(t[0]));
    Expr da = Where(spec.unit_diagonal ? is_read : is_read | OnDiagonal(t[0]), t[0], 0);
    if (spec.transposition != ir::Transposition::kNone)
      da = spec.transposition == ir::Transposition::kAdjoint ? Adjoint(da) : ops::TransposeMatrices(da);
    change = spec.left_side ? MatMul(da, primal.y[0]) : MatMul(primal.y[0], da);
  }
  return Solved(primal.x[0], Minus(t[1], change), spec);
}

Expr TridiagonalSolveTangent(const Primal& primal, const Exprs& t) {
  const Expr y = primal.y[0];
  Expr change;
  for (int64 band = 0; band < 3; ++band) {
    if (!IsZero(t[band])) change = Plus(change, PerRow(t[band], y) * PadInDim(y, y->rank() - 2, 1 - band, band - 1));
  }
  return Reapplied(*y.builder, primal.node, Joined(Sublist(primal.x, 0, 3), {Minus(t[3], change)}))[0];
}

// For a = l u without pivoting, with both packed into one matrix like `t`. The solve uses 1 for the `ignored` pivots.
Expr PackedLuTangent(Expr packed, Expr t, const std::function<Expr(Expr upper)>& ignored) {
  const int64 m = RowCount(t);
  const int64 n = ColumnCount(t);
  const Expr l = StrictlyLower(Resized(packed, m, m));
  const Expr u = Upper(Resized(packed, n, n));
  const Expr g = Solved(l, t, {.unit_diagonal = true});
  const Expr f = StrictlyLower(DividedByUpper(g, Where(OnDiagonal(u) & ignored(u), 1, u)));
  return Where(BelowDiagonal(t), f + MatMul(l, f), g - MatMul(f, u));
}

struct QrTangent {
  Expr q, r;
};

// `factored` are the results of the Qr.
QrTangent ThinQrTangent(const Exprs& factored, Expr q, Expr t) {
  if (factored.size() == 3) t = ops::TransposeMatrices(RowsInOrder(ops::TransposeMatrices(t), factored[2]));
  const int64 k = ColumnCount(q);
  const Expr r = Upper(Resized(factored[0], k, ColumnCount(t)));
  const Expr divided = DividedByUpper(Resized(t, RowCount(t), k), Resized(r, k, k));
  const Expr c = MatMul(Adjoint(q), divided);
  // Q* dQ is skew-Hermitian, and differs from c by an upper triangle with a real diagonal.
  const Expr half = Where(OnDiagonal(c), 0.5 * c, StrictlyLower(c));
  const Expr turn = half - Adjoint(half);
  return {MatMul(q, turn - c) + divided, MatMul(Adjoint(q), t) - MatMul(turn, r)};
}

Expr ThinQOf(const Exprs& factored) {
  const Expr reflectors = Slice(factored[0], factored[0]->rank() - 1, 0, ColumnCount(factored[1]));
  return ops::Factor(Op::kHouseholderProduct, {reflectors, factored[1]})[0];
}

// The reflectors and their scales are the L and the diagonal of U in the LU factorization of I - Q.
Exprs PackedQrTangents(const Exprs& y, Expr t, const ir::MatrixSpec& spec, Expr a) {
  const Expr q = ThinQ(a, spec);
  const int64 m = RowCount(t);
  const int64 k = ColumnCount(q);
  const QrTangent thin = ThinQrTangent(y, q, t);
  const Expr top = Resized(ops::Convert(OnDiagonal(q), q->type()) - q, k, k);
  const Expr u = Solved(Resized(y[0], k, k), top, {.unit_diagonal = true});
  const Expr packed = Where(BelowDiagonal(q), Resized(y[0], m, k), Resized(u, m, k));
  const Expr both = PackedLuTangent(packed, -thin.q, [&](Expr upper) { return Equal(PerColumn(y[1], upper), 0); });
  Exprs tangents = {Where(BelowDiagonal(t), Resized(both, m, ColumnCount(t)), Resized(thin.r, m, ColumnCount(t))),
                    ops::Diagonal(Resized(both, k, k))};
  tangents.resize(y.size());
  return tangents;
}

Exprs EighTangents(const Exprs& y, Expr t, bool lower) {
  const Expr rotated = MatMul(Adjoint(y[1]), MatMul(Hermitian(t, lower), y[1]));
  return {RealPart(ops::Diagonal(rotated)), MatMul(y[1], OverGaps(rotated, y[0]))};
}

Exprs SvdTangents(const Primal& primal, Expr t, const Mask& wanted) {
  const int64 m = RowCount(t);
  const int64 n = ColumnCount(t);
  const int64 k = std::min(m, n);
  if (primal.node.Get<ir::MatrixSpec>().full_matrices && m != n && wanted[m > n ? 1 : 2])
    RefuseDerivative(primal.node, "the extra singular vectors of full matrices are not unique; ask for thin ones");
  const Expr s = primal.y[0];
  const Expr u = Resized(primal.y[1], m, k);
  const Expr v = Adjoint(Resized(primal.y[2], k, n));
  const Expr rotated = MatMul(Adjoint(u), MatMul(t, v));
  const Expr right = rotated * PerColumn(s, rotated);
  const Expr left = rotated * PerRow(s, rotated);
  const Expr inverses = Where(Equal(s, 0), 0, 1 / Where(Equal(s, 0), 1, s));
  Expr turn = OverGaps(right + Adjoint(right), s * s);
  if (IsComplex(t->type()))
    turn = turn + Where(OnDiagonal(turn), 0.5 * (rotated - Adjoint(rotated)) * PerColumn(inverses, turn), 0);
  Expr du = MatMul(u, turn);
  Expr dv = MatMul(v, OverGaps(left + Adjoint(left), s * s));
  if (m > n) du = du + (MatMul(t, v) - MatMul(u, rotated)) * PerColumn(inverses, u);
  if (n > m) dv = dv + (MatMul(Adjoint(t), u) - MatMul(v, Adjoint(rotated))) * PerColumn(inverses, v);
  return {RealPart(ops::Diagonal(rotated)), wanted[1] ? du : Expr(), wanted[2] ? Adjoint(dv) : Expr()};
}

// Of the values and the right vectors. Each vector keeps a length of 1, and its largest element stays real.
Exprs EigenpairTangents(Expr values, Expr v, Expr t) {
  const Expr rotated = ops::Solve(v, MatMul(t, v));
  const Expr raw = MatMul(v, OverGaps(rotated, values));
  const Expr largest = ops::ExpandDims(ops::ArgExtreme(Op::kMax, Apply(Op::kAbs, v), -2), {-2});
  const auto at_largest = [&](Expr a) { return Part(ops::TakeAlongAxis(a, largest, -2), v->rank() - 2, 0); };
  const Expr stretch = RealPart(ops::Sum(ops::Conjugate(v) * raw, {-2}));
  const Expr phase = Apply(Op::kImag, at_largest(raw) / at_largest(v));
  return {ops::Diagonal(rotated), raw - v * PerColumn(Apply(Op::kComplex, stretch, phase), v)};
}

Exprs EigTangents(const Exprs& y, Expr t, const Mask& wanted) {
  t = ops::Convert(t, y[0]->type());
  const Exprs right = EigenpairTangents(y[0], y[2], t);
  return {right[0], wanted[1] ? EigenpairTangents(ops::Conjugate(y[0]), y[1], Adjoint(t))[1] : Expr(), right[1]};
}

}  // namespace

Expr ThinQ(Expr a, const ir::MatrixSpec& spec) {
  const ir::Location& location = a.builder->location();
  const GraphPtr callee = MakeGraph("q", location, {a->shape}, [&](Builder&, const Exprs& x) -> Exprs {
    return {ThinQOf(ops::Factor(Op::kQr, x, spec))};
  });
  const GraphPtr rule = MakeGraph("q_tangent", location, {a->shape, callee->root()->shape, a->shape},
                                  [&](Builder&, const Exprs& x) -> Exprs {
                                    return {ThinQrTangent(ops::Factor(Op::kQr, {x[0]}, spec), x[1], x[2]).q};
                                  });
  return Called(*a.builder, callee, {a}, {ir::DerivativeKind::kForwardRule, rule, 1})[0];
}

Exprs MatrixTangents(const Primal& primal, const Exprs& t, const Mask& wanted) {
  const auto& spec = primal.node.Get<ir::MatrixSpec>();
  const Exprs& y = primal.y;
  if (primal.x.back()->size() == 0) return Exprs(y.size());
  switch (primal.node.op) {
    case Op::kCholesky: return {CholeskyTangent(y[0], t[0], spec.lower)};
    case Op::kTriangularSolve: return {TriangularSolveTangent(primal, t)};
    case Op::kTridiagonalSolve: return {TridiagonalSolveTangent(primal, t)};
    case Op::kLu: {
      // Nothing lies below the pivots from the last row's on, so those may be zero.
      const auto is_last = [&](Expr upper) { return AtMost(RowCount(y[0]) - 1, ColumnNumbers(upper)); };
      return {PackedLuTangent(y[0], RowsInOrder(t[0], y[2]), is_last), {}, {}};
    }
    case Op::kQr: return PackedQrTangents(y, t[0], spec, primal.x[0]);
    case Op::kEigh: return EighTangents(y, t[0], spec.lower);
    case Op::kSvd: return SvdTangents(primal, t[0], wanted);
    case Op::kEig: return EigTangents(y, t[0], wanted);
    default: RefuseDerivative(primal.node, "this factorization has no rule");
  }
}

}  // namespace ingot::transforms

// Cholesky and TriangularSolve. Both find rows in order, each from the ones before, on arrays of [batch, row, column].
// They do so at three scales: a few segments with shapes of their own, a loop over blocks whose work is a matrix
// product, and a loop over single rows. In a loop the rows not yet found are zero, so one fixed shape serves each step.
// A few rows are written out without any loop, and so fuse with their neighbours.
#include <cmath>

#include "ops/decompositions.h"
#include "ops/factorizations.h"

namespace ingot::ops {
namespace {

constexpr int64 kMostUnrolledRows = 4;
constexpr int64 kBlockRows = 16;
// More segments multiply fewer zeros, but each has its own kernels to compile.
constexpr int64 kSegmentRows = 256;
constexpr int64 kMaxSegments = 4;

Expr Append(Expr top, Expr bottom) {
  return top.value == nullptr ? bottom : top.With(top.builder->Concatenate({top, bottom}, 1));
}

// Sums over a dimension of `a` and the rows of `b`.
Expr Times(Expr a, int64 dimension, Expr b) {
  return a.With(a.builder->Emit(Op::kDot, {a, b}, ir::DotSpec{{0}, {0}, {dimension}, {1}, a->type()}));
}

Expr AsBatch(Expr x) {
  const int64 rows = x->dims()[x->rank() - 2];
  const int64 columns = x->dims().back();
  return Reshape(x, {x->size() / rows / columns, rows, columns});
}

// Extends the matrices, by an identity, to whole blocks.
Expr InWholeBlocks(Expr a) {
  const int64 n = a->dims()[1];
  const int64 extra = n <= 2 * kBlockRows ? 0 : RoundUp(n, kBlockRows) - n;
  if (extra == 0) return a;
  a = PadInDim(PadInDim(a, 1, 0, extra), 2, 0, extra);
  return Where(OnDiagonal(a) & AtMost(n, RowNumbers(a)), 1, a);
}

int64 SegmentRows(int64 n) {
  return RoundUp(CeilDiv(n, std::clamp<int64>(n / kSegmentRows, 1, kMaxSegments)), kBlockRows);
}
int64 StepRows(int64 rows) { return rows <= 2 * kBlockRows ? 1 : kBlockRows; }

// Rows of the upper factor, from those of a matrix from which all earlier rows are eliminated. The first one's
// diagonal element is in the column `diagonal`.
Expr FactorRows(Expr rows, Expr diagonal) {
  const int64 count = rows->dims()[1];
  if (count == 1) {
    const Expr root = Apply(Op::kSqrt, Apply(Op::kReal, DynamicSliceInDim(rows, 2, diagonal, 1)));
    const Expr pivot = Convert(Broadcast(root, rows->dims(), {0, 1, 2}), rows->type());
    const Expr position = Convert(diagonal, S32);
    return Where(Less(ColumnNumbers(rows), position), 0,
                 Where(Equal(ColumnNumbers(rows), position), pivot, rows / pivot));
  }
  const int64 step = StepRows(count);
  const LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
    const Expr start = i * step;
    const Expr column = fixed[1] + start;
    const Expr above = Conjugate(DynamicSliceInDim(state[0], 2, column, step));
    const Expr reduced = DynamicSliceInDim(fixed[0], 1, start, step) - Times(above, 1, state[0]);
    return Exprs{DynamicUpdateInDim(state[0], 1, start, FactorRows(reduced, column))};
  };
  return Repeat(*rows.builder, count / step, {Full(rows, 0)}, {rows, diagonal}, body)[0];
}

// Solves a x = b for a lower triangular matrix whose other triangle is zero.
Expr SolveRows(Expr a, Expr b) {
  const int64 count = b->dims()[1];
  if (count == 1) return b / Broadcast(a, b->dims(), {0, 1, 2});
  const int64 step = StepRows(count);
  const LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
    const Expr start = i * step;
    const Expr coefficients = DynamicSliceInDim(fixed[0], 1, start, step);
    // An infinite coefficient must not meet the zeros that stand for the unknowns still to be found.
    const Expr of_known = Where(Less(ColumnNumbers(coefficients), Convert(start, S32)), coefficients, 0);
    const Expr reduced = DynamicSliceInDim(fixed[1], 1, start, step) - Times(of_known, 2, state[0]);
    return Exprs{
        DynamicUpdateInDim(state[0], 1, start, SolveRows(DynamicSliceInDim(coefficients, 2, start, step), reduced))};
  };
  return Repeat(*a.builder, count / step, {Full(b, 0)}, {a, b}, body)[0];
}

Expr ElementOf(Expr a, int64 row, int64 column) { return Part(Part(a, 1, row), 1, column); }

// The upper factor, element by element.
Expr UnrolledFactor(Expr a) {
  const int64 n = a->dims()[1];
  std::vector<Exprs> u(n, Exprs(n, Full(ElementOf(a, 0, 0), 0)));
  Exprs elements;
  for (int64 i = 0; i < n; ++i) {
    for (int64 j = i; j < n; ++j) {
      Expr rest = ElementOf(a, i, j);
      for (int64 k = 0; k < i; ++k) rest = rest - Conjugate(u[k][i]) * u[k][j];
      u[i][j] = i == j ? Convert(Apply(Op::kSqrt, Apply(Op::kReal, rest)), a->type()) : rest / u[i][i];
    }
    elements = Joined(std::move(elements), u[i]);
  }
  return Reshape(Stack(elements, 1), a->dims());
}

// Solves a x = b row by row, reading only the lower triangle.
Expr UnrolledSolution(Expr a, Expr b, bool unit_diagonal) {
  Exprs x;
  for (int64 i = 0; i < a->dims()[1]; ++i) {
    Expr row = Part(b, 1, i);
    const auto coefficient = [&](int64 k) { return Broadcast(ElementOf(a, i, k), row->dims(), {0}); };
    for (int64 k = 0; k < i; ++k) row = row - coefficient(k) * x[k];
    if (!unit_diagonal) row = row / coefficient(i);
    // Fused into the stack, each row would compute all the earlier ones again.
    x.push_back(a->dims()[1] > 2 && b->dims()[2] > 1 ? Apply(Op::kBarrier, row) : row);
  }
  return Stack(x, 1);
}

// The same for any size.
Expr BlockedSolution(Expr a, Expr b, bool unit_diagonal) {
  const int64 n = a->dims()[1];
  a = Where(Less(RowNumbers(a), ColumnNumbers(a)), 0, a);
  if (unit_diagonal) a = Where(OnDiagonal(a), 1, a);
  a = InWholeBlocks(a);
  const int64 padded = a->dims()[1];
  b = PadInDim(b, 1, 0, padded - n);
  Expr x;
  for (int64 start = 0; start < padded; start += SegmentRows(padded)) {
    const int64 end = std::min(start + SegmentRows(padded), padded);
    const Expr coefficients = Slice(a, 1, start, end);
    Expr rows = Slice(b, 1, start, end);
    if (start > 0) rows = rows - Times(Slice(coefficients, 2, 0, start), 2, x);
    x = Append(x, SolveRows(Slice(coefficients, 2, start, end), rows));
  }
  return Slice(x, 1, 0, n);
}

}  // namespace

Value Cholesky(const ir::MatrixSpec& spec, Expr a) {
  Builder& builder = *a.builder;
  const int64 n = a->dims().back();
  // Transposing conjugates a Hermitian matrix and its factor alike.
  const Expr matrices = InWholeBlocks(spec.lower ? TransposeMatrices(AsBatch(a)) : AsBatch(a));
  const int64 padded = matrices->dims()[1];
  Expr factor;
  for (int64 start = 0; start < padded; start += SegmentRows(padded)) {
    const int64 end = std::min(start + SegmentRows(padded), padded);
    Expr rows = Slice(Slice(matrices, 1, start, end), 2, start, padded);
    if (start > 0) rows = rows - Times(Conjugate(Slice(factor, 2, start, end)), 1, Slice(factor, 2, start, padded));
    factor = Append(
        factor,
        PadInDim(n <= kMostUnrolledRows ? UnrolledFactor(rows) : FactorRows(rows, Index(builder, 0)), 2, start, 0));
  }
  factor = Slice(Slice(factor, 1, 0, n), 2, 0, n);

  // A pivot that is not positive spoils all the later ones, so the last one tells.
  const Expr last = Apply(Op::kReal, Slice(Slice(factor, 1, n - 1, n), 2, n - 1, n));
  const Expr definite = Broadcast(Less(0, last), factor->dims(), {0, 1, 2});
  Expr nan(builder, builder.Full(last->type(), {}, NAN));
  if (IsComplex(a->type())) nan = Apply(Op::kComplex, nan, nan);
  factor = Where(definite | Less(ColumnNumbers(factor), RowNumbers(factor)), factor, nan);
  return Convert(Reshape(spec.lower ? TransposeMatrices(factor) : factor, a->dims()), a->type());
}

Value TriangularSolve(const ir::MatrixSpec& spec, Expr a, Expr b) {
  const int64 n = a->dims().back();
  // x a = b is transpose(a) transpose(x) = transpose(b), and reversing the unknowns makes an upper triangle a lower
  // one.
  const bool transposed = (spec.transposition != ir::Transposition::kNone) == spec.left_side;
  const bool reversed = spec.lower == transposed;
  Expr matrices = spec.transposition == ir::Transposition::kAdjoint ? Conjugate(AsBatch(a)) : AsBatch(a);
  Expr right = spec.left_side ? AsBatch(b) : TransposeMatrices(AsBatch(b));
  if (transposed) matrices = TransposeMatrices(matrices);
  if (reversed) {
    matrices = Reversed(matrices, {1, 2});
    right = Reversed(right, {1});
  }
  Expr x = (n <= kMostUnrolledRows ? UnrolledSolution : BlockedSolution)(matrices, right, spec.unit_diagonal);
  if (reversed) x = Reversed(x, {1});
  return Convert(Reshape(spec.left_side ? x : TransposeMatrices(x), b->dims()), b->type());
}

}  // namespace ingot::ops

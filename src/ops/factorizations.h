// The forms in which people use the graph's factorizations, and what is made of them before a schedule takes them.
#pragma once

#include "ops/expr.h"

namespace ingot::ops {

// The op's results.
Exprs Factor(Op op, const Exprs& operands, const ir::MatrixSpec& spec = {});

Expr Conjugate(Expr x);
Expr TransposeMatrices(Expr x);
inline Expr Adjoint(Expr x) { return Conjugate(TransposeMatrices(x)); }
// The numbers of the rows or the columns, as s32.
Expr RowNumbers(Expr like);
Expr ColumnNumbers(Expr like);
inline Expr OnDiagonal(Expr like) { return Equal(RowNumbers(like), ColumnNumbers(like)); }
inline Expr IdentityLike(Expr like) { return Convert(OnDiagonal(like), like->type()); }
// The elements [i, i + offset] of square matrices, with zero for those outside.
Expr Diagonal(Expr a, int64 offset = 0);

// Q and R, and with pivoting the order of the columns.
Exprs ExplicitQr(Expr a, bool full_matrices, bool pivoting);
// As geqp3 gives them: the packed factors, the columns' numbers from 1, and the reflectors' scales. A run fails
// unless `fixed` is all zeros.
Exprs LapackPivotedQr(Expr a, Expr fixed);
// H and Q.
Exprs ExplicitHessenberg(Expr a);
// Q c, Q* c, c Q or c Q*.
Expr MultiplyByReflectors(Expr reflectors, Expr taus, Expr c, bool from_left, bool adjoint);
// The x for which a x = b.
Expr Solve(Expr a, Expr b);

// Null unless the op has narrow floats, which are computed in f32, or nothing to compute.
Value WithoutOddCases(const ir::Node& node, const Exprs& operands);
// By selects alone, so that it fuses with its neighbours. For a few rows.
Value UnrolledLu(Expr a);

}  // namespace ingot::ops

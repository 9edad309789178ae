#include "ops/factorizations.h"

#include "base/error.h"
#include "ir/matrix_ops.h"
#include "ops/arrays.h"
#include "ops/compositions.h"

namespace ingot::ops {
namespace {

Expr NumbersAlong(Expr like, int64 from_end) {
  return like.With(like.builder->Iota(S32, like->dims(), like->rank() - from_end));
}

// What is left of a factorization of nothing: orders that count up, and bases that are the identity.
Value TrivialResult(Builder& builder, const Shape& shape) {
  if (ElementCount(shape) == 0) return builder.Zeros(shape);
  if (shape.element_type() == S32) return builder.Iota(S32, shape.dimensions(), shape.rank() - 1);
  return IdentityLike({builder, builder.Zeros(shape)});
}

Expr PivotMagnitude(Expr x) {
  return IsComplex(x->type()) ? PivotMagnitude(Apply(Op::kReal, x)) + PivotMagnitude(Apply(Op::kImag, x))
                              : Apply(Op::kAbs, x);
}

}  // namespace

Exprs Factor(Op op, const Exprs& operands, const ir::MatrixSpec& spec) {
  Builder& builder = *operands[0].builder;
  const Value packed = builder.Emit(op, ValuesOf(operands), spec);
  return ExprsOf(builder, builder.Unpack(packed, std::ssize(Leaves(packed->shape))));
}

Expr Conjugate(Expr x) {
  return IsComplex(x->type()) ? Apply(Op::kComplex, Apply(Op::kReal, x), -Apply(Op::kImag, x)) : x;
}

Expr TransposeMatrices(Expr x) { return x->rank() < 2 ? x : MoveDimension(x, x->rank() - 1, x->rank() - 2); }
Expr RowNumbers(Expr like) { return NumbersAlong(like, 2); }
Expr ColumnNumbers(Expr like) { return NumbersAlong(like, 1); }

Expr Diagonal(Expr a, int64 offset) {
  return Sum(Where(Equal(RowNumbers(a) + offset, ColumnNumbers(a)), a, 0), {a->rank() - 1});
}

Exprs ExplicitQr(Expr a, bool full_matrices, bool pivoting) {
  Exprs results = Factor(Op::kQr, {a}, {.pivoting = pivoting});
  const Expr packed = results[0];
  const int64 last = a->rank() - 1;
  const int64 width = full_matrices ? a->dims()[last - 1] : results[1]->dims().back();
  results[0] = Factor(Op::kHouseholderProduct, {PadInDim(packed, last, 0, width - a->dims()[last]), results[1]})[0];
  const Expr r = Slice(packed, last - 1, 0, width);
  results[1] = Where(Less(ColumnNumbers(r), RowNumbers(r)), 0, r);
  return results;
}

Exprs LapackPivotedQr(Expr a, Expr fixed) {
  Value source = fixed;
  while (source->op == Op::kBroadcast || source->op == Op::kBarrier) source = source->operands[0];
  const auto is_zero = [](std::byte part) { return part == std::byte{0}; };
  if (source->op != Op::kConstant || !std::ranges::all_of(source->Get<ir::ConstantValue>().literal->bytes(), is_zero)) {
    Builder& b = *a.builder;
    const Value all_free = b.Emit(Op::kReduce, {Equal(fixed, 0), b.Full(PRED, {}, 1)}, Sequence(fixed->rank()),
                                  {ir::BinaryRegion(Op::kAnd, PRED)});
    Expect(b, all_free, "geqp3: columns that must come first are not supported");
  }
  const Exprs qr = Factor(Op::kQr, {a}, {.pivoting = true});
  return {qr[0], qr[2] + 1, qr[1]};
}

Exprs ExplicitHessenberg(Expr a) {
  const Exprs packed = Factor(Op::kHessenberg, {a});
  const int64 last = a->rank() - 1;
  if (a->dims()[last] == 0) return {a, a};
  // Reflector j starts in row j + 1. One that does nothing goes before them.
  const Expr q =
      Factor(Op::kHouseholderProduct, {PadInDim(packed[0], last, 1, -1), PadInDim(packed[1], last - 1, 1, 0)})[0];
  return {Where(Less(ColumnNumbers(a) + 1, RowNumbers(a)), 0, packed[0]), q};
}

Expr MultiplyByReflectors(Expr reflectors, Expr taus, Expr c, bool from_left, bool adjoint) {
  const auto turned = [&](Expr x) { return from_left ? x : Adjoint(x); };
  const auto transposition = adjoint == from_left ? ir::Transposition::kAdjoint : ir::Transposition::kNone;
  return turned(Factor(Op::kHouseholderProduct, {reflectors, taus, turned(c)}, {.transposition = transposition})[0]);
}

Expr Solve(Expr a, Expr b) {
  Factor(Op::kTriangularSolve, {a, b});  // which checks the shapes
  const Exprs lu = Factor(Op::kLu, {a});
  const int64 rows = b->rank() - 2;
  const ir::IndexingSpec by_rows{.window_dims = {rows + 1},
                                 .collapsed_dims = {rows},
                                 .operand_batching_dims = Sequence(rows),
                                 .indices_batching_dims = Sequence(rows),
                                 .index_map = {rows},
                                 .index_vector_dim = rows + 1,
                                 .slice_sizes = Joined(Dims(rows + 1, 1), {b->dims().back()})};
  if (b->size() == 0) return b;
  const Expr permuted = b.With(b.builder->Emit(Op::kGather, {b, lu[2]}, by_rows));
  const Expr halfway = Factor(Op::kTriangularSolve, {lu[0], permuted}, {.unit_diagonal = true})[0];
  return Factor(Op::kTriangularSolve, {lu[0], halfway}, {.lower = false})[0];
}

Value WithoutOddCases(const ir::Node& node, const Exprs& operands) {
  Builder& builder = *operands[0].builder;
  const std::vector<Shape> shapes = Leaves(node.shape);
  Values results;
  if (std::ranges::any_of(operands, [](Expr x) { return x->size() == 0; })) {
    if (node.op == Op::kHouseholderProduct && operands.size() == 3) return operands[2];
    for (const Shape& shape : shapes) results.push_back(TrivialResult(builder, shape));
    return builder.Pack(std::move(results));
  }
  if (!IsNarrowFloat(operands[0]->type())) return nullptr;
  Exprs wide;
  for (const Expr x : operands) wide.push_back(Convert(x, F32));
  for (const Expr result : Factor(node.op, wide, node.Get<ir::MatrixSpec>()))
    results.push_back(Convert(result, shapes[results.size()].element_type()));
  return builder.Pack(std::move(results));
}

Value UnrolledLu(Expr a) {
  Builder& builder = *a.builder;
  const int64 row = a->rank() - 2;
  const int64 m = a->dims()[row];
  const int64 n = a->dims().back();
  const Dims batch(a->dims().begin(), a->dims().end() - 2);
  // Each row has its elements, and then its number.
  std::vector<Exprs> rows(m);
  for (int64 i = 0; i < m; ++i) {
    for (int64 j = 0; j < n; ++j) rows[i].push_back(Part(Part(a, row, i), row, j));
    rows[i].emplace_back(builder, builder.Full(S32, batch, static_cast<double>(i)));
  }
  Exprs swaps;
  for (int64 k = 0; k < std::min(m, n); ++k) {
    Expr best(builder, builder.Full(S32, batch, static_cast<double>(k)));
    Expr largest = PivotMagnitude(rows[k][k]);
    for (int64 i = k + 1; i < m; ++i) {
      const Expr is_larger = Less(largest, PivotMagnitude(rows[i][k]));
      best = Where(is_larger, i, best);
      largest = Where(is_larger, PivotMagnitude(rows[i][k]), largest);
    }
    swaps.push_back(best);
    const Exprs held = rows[k];
    for (int64 i = k + 1; i < m; ++i) {
      for (int64 j = 0; j <= n; ++j) {
        rows[k][j] = Where(Equal(best, i), rows[i][j], rows[k][j]);
        rows[i][j] = Where(Equal(best, i), held[j], rows[i][j]);
      }
    }
    for (int64 i = k + 1; i < m; ++i) {
      rows[i][k] = rows[i][k] / Where(Equal(largest, 0), 1, rows[k][k]);
      for (int64 j = k + 1; j < n; ++j) rows[i][j] = rows[i][j] - rows[i][k] * rows[k][j];
    }
  }
  Exprs factors;
  Exprs order;
  for (Exprs& elements : rows) {
    order.push_back(elements.back());
    factors.insert(factors.end(), elements.begin(), elements.end() - 1);
  }
  return builder.Tuple({Reshape(Stack(factors, row), a->dims()), Stack(swaps, row), Stack(order, row)});
}

}  // namespace ingot::ops

// Products, solves and factorizations.
#include "ops/factorizations.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ir::Op;
using ops::Expr;
using ops::Exprs;
using tensor::NumberKind;
using tensor::Operation;
using tensor::Site;

Tensor Chain(const Tensors& factors, CallSite site) {
  return Operation{{"MatMul", site}, factors, NumberKind::kInteger}.Result(
      [](const Exprs& x) { return std::accumulate(x.begin() + 1, x.end(), x[0], ops::MatMul); });
}

Expr Matrices(Expr a) {
  if (a->rank() < 2) Fail("expected matrices");
  return a;
}

// Keeps the elements [i, j] for which j - i is from `least` to `most`.
Expr Band(Expr a, int64 least, int64 most) {
  const int64 rows = ops::SizeOf(Matrices(a), -2);
  const auto bounded = [&](int64 offset) { return std::clamp(offset, -rows, ops::SizeOf(a, -1)); };
  const Expr offset = ops::ColumnNumbers(a) - ops::RowNumbers(a);
  return ops::Where(ops::AtMost(bounded(least), offset) & ops::AtMost(offset, bounded(most)), a, 0);
}

constexpr int64 kAllAbove = std::numeric_limits<int64>::max();
constexpr int64 kAllBelow = -kAllAbove;

Expr MainDiagonal(Expr a) {
  return ops::Diagonal(ops::Slice(a, a->rank() - 2, 0, std::min(ops::SizeOf(Matrices(a), -2), ops::SizeOf(a, -1))));
}

// Its derivative is one more solve, which is cheaper than that of the factors.
Expr SolveWithRule(Expr a, Expr b) {
  const ir::Location& at = a.builder->location();
  const auto solve = [](ir::Builder&, const Exprs& x) -> Exprs { return {ops::Solve(x[0], x[1])}; };
  const auto tangent = [](ir::Builder&, const Exprs& x) -> Exprs {
    return {ops::Solve(x[0], x[4] - ops::MatMul(x[3], x[2]))};
  };
  const ir::GraphPtr callee = transforms::MakeGraph("solve", at, {a->shape, b->shape}, solve);
  const ir::GraphPtr rule =
      transforms::MakeGraph("solve_tangent", at, {a->shape, b->shape, b->shape, a->shape, b->shape}, tangent);
  return transforms::Called(*a.builder, callee, {a, b}, {ir::DerivativeKind::kForwardRule, rule, 2})[0];
}

// Gives `solve` matrices with the same batch. As in NumPy, a right-hand side of rank 1 is a vector.
Tensor Solving(const Site& site, const Tensor& a, const Tensor& b, const std::function<Expr(Expr, Expr)>& solve) {
  return Operation{site, {a, b}, NumberKind::kFloat}.Result([&](Exprs x) {
    const bool is_vector = x[1]->rank() == 1;
    if (is_vector) x[1] = ops::ExpandDims(x[1], {1});
    Dims batch;
    for (const Expr each : x) batch = ops::BroadcastDims(batch, ops::DimsOf(Matrices(each), 0, each->rank() - 2));
    if (ops::SizeOf(x[0], -1) != ops::SizeOf(x[0], -2) || ops::SizeOf(x[0], -1) != ops::SizeOf(x[1], -2))
      Fail("expected a square matrix, and a right-hand side with as many rows");
    for (Expr& each : x)
      each = ops::BroadcastTo(each, Joined(batch, ops::DimsOf(each, each->rank() - 2, each->rank())));
    const Expr solution = solve(x[0], x[1]);
    return is_vector ? ops::Part(solution, solution->rank() - 1, 0) : solution;
  });
}

Expr Triangular(Expr a, Expr b, const ir::MatrixSpec& spec) {
  return ops::Factor(Op::kTriangularSolve, {a, b}, spec)[0];
}

Operation OnMatrix(const char* name, const Tensor& a, CallSite site) { return {{name, site}, {a}, NumberKind::kFloat}; }

Exprs SquareLu(Expr a) {
  if (ops::SizeOf(Matrices(a), -1) != ops::SizeOf(a, -2)) Fail("expected square matrices");
  return ops::Factor(Op::kLu, {a});
}

}  // namespace

Tensor MatMul(const Tensor& a, const Tensor& b, CallSite site) { return Chain({a, b}, site); }
Tensor MatMul(const Tensor& a, const Tensor& b, const Tensor& c, CallSite site) { return Chain({a, b, c}, site); }
Tensor MatMul(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, CallSite site) {
  return Chain({a, b, c, d}, site);
}

Tensor Outer(const Tensor& a, const Tensor& b, CallSite site) {
  return Operation{{"Outer", site}, {a, b}, NumberKind::kInteger}.Result([](const Exprs& x) {
    return ops::Elementwise(Op::kMul, ops::Reshape(x[0], {x[0]->size(), 1}), ops::Reshape(x[1], {x[1]->size()}));
  });
}

Tensor Einsum(std::string_view equation, const Tensors& operands, CallSite site) {
  return Operation{{"Einsum", site}, operands, NumberKind::kInteger}.Result(
      [&](const Exprs& x) { return ops::Einsum(equation, x); });
}

Tensor Diag(const Tensor& diagonal, CallSite site) {
  return Operation{{"Diag", site}, {diagonal}}.Result([](const Exprs& x) {
    if (x[0]->rank() != 1) Fail("expected a vector; Diagonal reads a matrix's");
    return Band(ops::Broadcast(x[0], {x[0]->size(), x[0]->size()}, {0}), 0, 0);
  });
}

Tensor Diagonal(const Tensor& a, CallSite site) {
  return Operation{{"Diagonal", site}, {a}}.Result([](const Exprs& x) { return MainDiagonal(x[0]); });
}

Tensor Trace(const Tensor& a, CallSite site) {
  return Operation{{"Trace", site}, {a}, NumberKind::kInteger}.Result(
      [](const Exprs& x) { return ops::Sum(MainDiagonal(x[0]), {-1}); });
}

Tensor Tril(const Tensor& a, int64 offset, CallSite site) {
  return Operation{{"Tril", site}, {a}}.Result([&](const Exprs& x) { return Band(x[0], kAllBelow, offset); });
}

Tensor Triu(const Tensor& a, int64 offset, CallSite site) {
  return Operation{{"Triu", site}, {a}}.Result([&](const Exprs& x) { return Band(x[0], offset, kAllAbove); });
}

Tensor Solve(const Tensor& a, const Tensor& b, CallSite site) { return Solving({"Solve", site}, a, b, SolveWithRule); }

Tensor SolveLower(const Tensor& a, const Tensor& b, CallSite site) {
  return Solving({"SolveLower", site}, a, b, [](Expr l, Expr y) { return Triangular(l, y, {}); });
}

Tensor SolveUpper(const Tensor& a, const Tensor& b, CallSite site) {
  return Solving({"SolveUpper", site}, a, b, [](Expr u, Expr y) { return Triangular(u, y, {.lower = false}); });
}

Tensor SolvePositive(const Tensor& a, const Tensor& b, CallSite site) {
  return Solving({"SolvePositive", site}, a, b, [](Expr matrix, Expr y) {
    const Expr l = ops::Factor(Op::kCholesky, {matrix})[0];
    return Triangular(l, Triangular(l, y, {}), {.transposition = ir::Transposition::kAdjoint});
  });
}

Tensor Inverse(const Tensor& a, CallSite site) {
  return OnMatrix("Inverse", a, site).Result([](const Exprs& x) {
    return SolveWithRule(x[0], IdentityLike(Matrices(x[0])));
  });
}

Tensor Det(const Tensor& a, CallSite site) {
  return OnMatrix("Det", a, site).Result([](const Exprs& x) {
    const Exprs lu = SquareLu(x[0]);
    const Expr pivots = MainDiagonal(lu[0]);
    return ops::Reduce(Op::kMul, ops::Where(ops::Equal(lu[1], ops::ColumnNumbers(lu[1])), pivots, -pivots), {-1});
  });
}

Tensor LogAbsDet(const Tensor& a, CallSite site) {
  return OnMatrix("LogAbsDet", a, site).Result([](const Exprs& x) {
    return ops::Sum(ops::Apply(Op::kLog, ops::Apply(Op::kAbs, MainDiagonal(SquareLu(x[0])[0]))), {-1});
  });
}

Tensor Cholesky(const Tensor& a, CallSite site) {
  return OnMatrix("Cholesky", a, site).Result([](const Exprs& x) { return ops::Factor(Op::kCholesky, x)[0]; });
}

std::array<Tensor, 2> Eigh(const Tensor& a, CallSite site) {
  return OnMatrix("Eigh", a, site).Several<2>([](const Exprs& x) { return ops::Factor(Op::kEigh, x); });
}

std::array<Tensor, 2> Eig(const Tensor& a, CallSite site) {
  return OnMatrix("Eig", a, site).Several<2>([](const Exprs& x) { return Pick(ops::Factor(Op::kEig, x), {0, 2}); });
}

std::array<Tensor, 3> Lu(const Tensor& a, CallSite site) {
  return OnMatrix("Lu", a, site).Several<3>([](const Exprs& x) -> Exprs {
    const Exprs lu = ops::Factor(Op::kLu, x);
    const auto thin = [&](int64 from_end) {
      return ops::Slice(lu[0], x[0]->rank() - from_end, 0, ops::SizeOf(lu[1], -1));
    };
    return {Band(thin(1), kAllBelow, -1) + IdentityLike(thin(1)), Band(thin(2), 0, kAllAbove), lu[2]};
  });
}

std::array<Tensor, 2> Qr(const Tensor& a, CallSite site) {
  return OnMatrix("Qr", a, site).Several<2>([](const Exprs& x) { return ops::ExplicitQr(x[0], false, false); });
}

std::array<Tensor, 3> Svd(const Tensor& a, CallSite site) {
  return OnMatrix("Svd", a, site).Several<3>([](const Exprs& x) { return Pick(ops::Factor(Op::kSvd, x), {1, 0, 2}); });
}

}  // namespace ingot

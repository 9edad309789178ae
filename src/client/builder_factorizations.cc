// ComputationBuilder's factorizations and solves.
#include "client/builder_state.h"
#include "ops/factorizations.h"

namespace ingot {
namespace {

// Packs what a function of the operands gives.
internal::BuilderState::Emitter OnMatrices(std::function<ops::Exprs(const ops::Exprs&)> function) {
  return [function = std::move(function)](ir::Builder& b, const ir::Values& x) {
    return b.Pack(ops::ValuesOf(function(ops::ExprsOf(b, x))));
  };
}

// Some of an op's results, in another order.
internal::BuilderState::Emitter ResultsOf(ir::Op op, const Dims& order, const ir::MatrixSpec& spec = {}) {
  return OnMatrices([=](const ops::Exprs& x) { return Pick(ops::Factor(op, x, spec), order); });
}

}  // namespace

ComputationDataHandle ComputationBuilder::Cholesky(const Handle& a, bool lower, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ir::Op::kCholesky, ir::MatrixSpec{lower});
}

ComputationDataHandle ComputationBuilder::TriangularSolve(const Handle& a, const Handle& b,
                                                          const TriangularSolveOptions& options, CallSite site) {
  return state_->Enqueue(
      __func__, site, {a, b}, OnMatrices([&](const ops::Exprs& x) {
        const ir::MatrixSpec spec{options.lower, options.left_side, options.unit_diagonal,
                                  options.transpose_a ? ir::Transposition::kTranspose : ir::Transposition::kNone};
        return ops::Factor(ir::Op::kTriangularSolve, {options.conjugate_a ? ops::Conjugate(x[0]) : x[0], x[1]}, spec);
      }));
}

ComputationDataHandle ComputationBuilder::Solve(const Handle& a, const Handle& b, CallSite site) {
  return state_->Enqueue(__func__, site, {a, b},
                         OnMatrices([](const ops::Exprs& x) { return ops::Exprs{ops::Solve(x[0], x[1])}; }));
}

ComputationDataHandle ComputationBuilder::TridiagonalSolve(const Handle& below, const Handle& diagonal,
                                                           const Handle& above, const Handle& b, CallSite site) {
  return state_->Enqueue(__func__, site, {below, diagonal, above, b}, ir::Op::kTridiagonalSolve, ir::MatrixSpec{});
}

ComputationDataHandle ComputationBuilder::Lu(const Handle& a, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ResultsOf(ir::Op::kLu, {0, 2}));
}

ComputationDataHandle ComputationBuilder::Qr(const Handle& a, const QrOptions& options, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, OnMatrices([&](const ops::Exprs& x) {
                           return ops::ExplicitQr(x[0], options.full_matrices, options.pivoting);
                         }));
}

ComputationDataHandle ComputationBuilder::Eigh(const Handle& a, bool lower, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ir::Op::kEigh, ir::MatrixSpec{lower});
}

ComputationDataHandle ComputationBuilder::Svd(const Handle& a, bool full_matrices, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ResultsOf(ir::Op::kSvd, {1, 0, 2}, {.full_matrices = full_matrices}));
}

ComputationDataHandle ComputationBuilder::Hessenberg(const Handle& a, CallSite site) {
  return state_->Enqueue(__func__, site, {a},
                         OnMatrices([](const ops::Exprs& x) { return ops::ExplicitHessenberg(x[0]); }));
}

ComputationDataHandle ComputationBuilder::Schur(const Handle& a, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ir::Op::kSchur, ir::MatrixSpec{});
}

ComputationDataHandle ComputationBuilder::Eig(const Handle& a, CallSite site) {
  return state_->Enqueue(__func__, site, {a}, ResultsOf(ir::Op::kEig, {0, 2, 1}));
}

}  // namespace ingot

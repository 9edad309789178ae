#include <unordered_map>

#include "base/error.h"
#include "formats/factorizations.h"
#include "ops/factorizations.h"

namespace ingot::formats {
namespace {

using ops::Expr;
using ops::Exprs;
using ops::Factor;

struct Routine : LapackSite {
  Exprs x;

  // LAPACK's settings are letters.
  char Letter(std::string_view key, std::string_view known) const {
    const int64 letter = setting(key);
    if (std::ranges::count(known, letter) == 0)
      Unsupported("the setting '{}' is {}, expected the code of one of {}", key, letter, known);
    return static_cast<char>(letter);
  }
  bool lower() const { return Letter("uplo", "LU") == 'L'; }
  Expr Status() const {
    const Dims& dims = x.back()->dims();
    return x[0].With(x[0].builder->Full(S32, {dims.begin(), dims.end() - 2}, 0));
  }
  Exprs WithStatus(Exprs results) const { return Joined(std::move(results), {Status()}); }
  // A real matrix's come as two arrays.
  Exprs Eigenvalues(Expr values) const {
    if (IsComplex(x[0]->type())) return {values};
    return {Apply(ir::Op::kReal, values), Apply(ir::Op::kImag, values)};
  }
};

Exprs Trsm(const Routine& r) {
  const char turn = r.Letter("trans_x", "NTC");
  const auto transposition = turn == 'N'   ? ir::Transposition::kNone
                             : turn == 'T' ? ir::Transposition::kTranspose
                                           : ir::Transposition::kAdjoint;
  const Expr solution =
      Factor(ir::Op::kTriangularSolve, {r.x[0], r.x[1]},
             {r.lower(), r.Letter("side", "LR") == 'L', r.Letter("diag", "NU") == 'U', transposition})[0];
  return {r.x.size() == 3 ? solution * r.x[2] : solution};
}

Exprs Gesdd(const Routine& r) {
  // Vectors that are not computed may be declared in either size.
  const bool is_full = r.declared.size() > 3 && r.declared[2].dimensions() != r.x[0]->dims() &&
                       r.declared[3].dimensions() != r.x[0]->dims();
  const char mode = r.Letter("mode", "ASN");
  const Exprs svd = Factor(ir::Op::kSvd, r.x, {.full_matrices = mode == 'N' ? is_full : mode == 'A'});
  return r.WithStatus(Joined(r.x, svd));
}

Exprs Gees(const Routine& r) {
  r.Letter("sort", "N");
  const Exprs schur = Factor(ir::Op::kSchur, r.x);
  Exprs values = {ops::Diagonal(schur[0])};
  if (!IsComplex(r.x[0]->type())) {
    const auto coupling = [&](int64 offset) {
      const auto root = [&](Expr t) { return Apply(ir::Op::kSqrt, Apply(ir::Op::kAbs, ops::Diagonal(t, offset))); };
      return root(schur[0]) * root(ops::TransposeMatrices(schur[0]));
    };
    values.push_back(coupling(1) - coupling(-1));
  }
  return r.WithStatus(r.WithStatus(Joined(schur, values)));
}

struct LapackRule {
  size_t least_operands;
  size_t most_operands;
  Exprs (*convert)(const Routine&);
};

// The names are without their letter for the type, and those of complex routines are spelled as the real ones.
const LapackRule* FindLapackRule(std::string_view target) {
  using enum ir::Op;
  using R = const Routine&;
  static const std::unordered_map<std::string, LapackRule> rules = {
      {"potrf", {1, 1, [](R r) { return r.WithStatus(Factor(kCholesky, r.x, {r.lower()})); }}},
      {"trsm", {2, 3, Trsm}},
      {"gtsv",
       {4, 4,
        [](R r) {
          return r.WithStatus({r.x[0], r.x[1], r.x[2], Factor(kTridiagonalSolve, r.x)[0]});
        }}},
      {"tridiagonal_solve_perturbed_ffi",
       {4, 4, [](R r) { return Factor(kTridiagonalSolve, r.x, {.perturbs = true}); }}},
      {"getrf",
       {1, 1,
        [](R r) {
          const Exprs lu = Factor(kLu, r.x);
          return r.WithStatus({lu[0], lu[1] + 1});
        }}},
      {"geqrf", {1, 1, [](R r) { return Factor(kQr, r.x); }}},
      {"geqp3", {2, 2, [](R r) { return ops::LapackPivotedQr(r.x[0], r.x[1]); }}},
      {"orgqr", {2, 2, [](R r) { return Factor(kHouseholderProduct, r.x); }}},
      {"ormqr",
       {3, 3,
        [](R r) {
          return Exprs{
              ops::MultiplyByReflectors(r.x[0], r.x[1], r.x[2], r.setting("left") != 0, r.setting("transpose") != 0)};
        }}},
      {"sytrd", {1, 1, [](R r) { return r.WithStatus(Factor(kTridiagonal, r.x, {r.lower()})); }}},
      {"syevd",
       {1, 1,
        [](R r) {
          const Exprs eigh = Factor(kEigh, r.x, {r.lower()});
          return r.WithStatus({eigh[1], eigh[0]});
        }}},
      {"gesdd", {1, 1, Gesdd}},
      {"gesvd", {1, 1, Gesdd}},
      {"gehrd",
       {1, 1,
        [](R r) {
          const Exprs hessenberg = Factor(kHessenberg, r.x);
          if (r.setting("low") != 1 || r.setting("high") != r.x[0]->dims().back())
            Unsupported("only a whole matrix can be reduced");
          return r.WithStatus(hessenberg);
        }}},
      {"gees", {1, 1, Gees}},
      {"geev",
       {1, 1,
        [](R r) {
          const Exprs eig = Factor(kEig, r.x);
          return r.WithStatus(Joined(r.Eigenvalues(eig[0]), {eig[1], eig[2]}));
        }}},
      // Its text starts with whether the lower triangle is read.
      {"Eigh",
       {1, 1,
        [](R r) {
          return Pick(Factor(kEigh, r.x, {r.text.starts_with("1,")}), {1, 0});
        }}},
  };
  constexpr std::string_view kPrefix = "lapack_";
  constexpr std::string_view kSuffix = "_ffi";
  std::string name(target);
  if (target.starts_with(kPrefix) && target.ends_with(kSuffix) && target.size() > kPrefix.size() + kSuffix.size()) {
    name = target.substr(kPrefix.size() + 1, target.size() - kPrefix.size() - kSuffix.size() - 1);
    if (name.starts_with("un") || name.starts_with("he")) name.replace(0, 2, name[0] == 'u' ? "or" : "sy");
  } else if (target == "Qr" || target == "ProductOfElementaryHouseholderReflectors") {
    name = target == "Qr" ? "geqrf" : "orgqr";
  } else if (target != "Eigh" && !target.ends_with(kSuffix)) {
    return nullptr;
  }
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

}  // namespace

bool IsLapackCall(std::string_view target) { return FindLapackRule(target) != nullptr; }

ir::Values LapackCall(ir::Builder& b, const LapackSite& site) {
  const LapackRule& rule = *FindLapackRule(site.target);
  if (site.operands.size() < rule.least_operands || site.operands.size() > rule.most_operands)
    Fail("'{}' has {} operands, expected {}", site.target, site.operands.size(), rule.least_operands);
  return ops::ValuesOf(rule.convert({site, ops::ExprsOf(b, site.operands)}));
}

}  // namespace ingot::formats

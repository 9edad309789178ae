#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/factorizations.h"
#include "formats/host_calls.h"
#include "formats/scanner.h"
#include "ops/factorizations.h"

namespace ingot::formats {
namespace {

ops::Exprs PrimitiveResults(const std::string& name, const nlohmann::json& settings, const ops::Exprs& x) {
  using enum ir::Op;
  const auto flag = [&](const char* key) { return settings.value(key, false); };
  const auto factor = [&](ir::Op op, const ir::MatrixSpec& spec = {}) { return ops::Factor(op, x, spec); };
  // Cuts the values, and the vectors along their dimensions from the end.
  const auto subset = [&](ops::Exprs results, const Dims& from_end) {
    const nlohmann::json range = settings.value("subset_by_index", nlohmann::json());
    if (range.is_null() || range == nlohmann::json{0, results[0]->dims().back()}) return results;
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = ops::Slice(results[i], results[i]->rank() - from_end[i], range.at(0), range.at(1));
    return results;
  };
  if (name == "lu") return factor(kLu);
  if (name == "geqrf") return factor(kQr);
  if (name == "geqp3" && x.size() == 2) return ops::LapackPivotedQr(x[0], x[1]);
  if (name == "qr" && x.size() == 1) return ops::ExplicitQr(x[0], flag("full_matrices"), flag("pivoting"));
  if (name == "householder_product") return factor(kHouseholderProduct);
  if (name == "ormqr" && x.size() == 3)
    return {ops::MultiplyByReflectors(x[0], x[1], x[2], flag("left"), flag("transpose"))};
  if (name == "tridiagonal_solve") return factor(kTridiagonalSolve, {.perturbs = flag("perturb_singular")});
  if (name == "tridiagonal") return factor(kTridiagonal, {flag("lower")});
  if (name == "hessenberg") return factor(kHessenberg);
  if (name == "eigh") return Pick(subset(factor(kEigh, {flag("lower")}), {1, 1}), {1, 0});
  if (name == "svd") {
    const ops::Exprs svd = subset(factor(kSvd, {.full_matrices = flag("full_matrices")}), {1, 1, 2});
    return flag("compute_uv") ? svd : ops::Exprs{svd[0]};
  }
  if (name == "schur") {
    if (flag("sort_eig_vals")) Unsupported("sorting the eigenvalues of a Schur form is not supported");
    return Pick(factor(kSchur), Sequence(flag("compute_schur_vectors") ? 2 : 1));
  }
  if (name != "eig") Unsupported("the factorization '{}' of {} arrays is not supported", Excerpt(name), x.size());
  Dims wanted = {0};
  if (flag("compute_left_eigenvectors")) wanted.push_back(1);
  if (flag("compute_right_eigenvectors")) wanted.push_back(2);
  return Pick(factor(kEig), wanted);
}

}  // namespace

std::optional<std::string_view> PrimitiveSettings(std::string_view target, std::string_view config) {
  if (target == "ingot.factorization") return config;
  // As executables that the first release stored have it.
  constexpr std::string_view kStored = "lapack1 ";
  if (target == kPythonCall && config.starts_with(kStored)) return config.substr(kStored.size());
  return std::nullopt;
}

ir::Values JaxPrimitive(ir::Builder& b, std::string_view settings, const ir::Values& operands) {
  constexpr size_t kLongest = 4096;
  if (operands.empty() || settings.size() > kLongest)
    Fail("expected a matrix, and settings of at most {} bytes", kLongest);
  try {
    const nlohmann::json parsed = nlohmann::json::parse(settings);
    return ops::ValuesOf(PrimitiveResults(parsed.at(0), parsed.at(1), ops::ExprsOf(b, operands)));
  } catch (const nlohmann::json::exception& error) {
    Fail("its settings are not those of a factorization: {}", error.what());
  }
}

}  // namespace ingot::formats

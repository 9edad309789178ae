// ONNX Runtime's fused operators, apart from attention.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

template <bool kCentres>
Results SkipNorm(Site& s) {
  const Expr sum = Plus(Plus(s[0], s[1]), s.IfGiven(kCentres ? 4 : 3));
  const Standardized z = Standardize(sum, {-1}, s.Number("epsilon", 1e-12), kCentres);
  Results results =
      Exprs{Plus(Times(z.values, s[2]), kCentres ? s.IfGiven(3) : Expr()), z.mean, z.inverse_deviation, sum};
  results[1].keeps_type = results[2].keeps_type = true;
  return results;
}

Results EmbedNorm(Site& s) {
  s.Ignore({"mask_index_type"});
  const auto rows = [&](size_t table, Expr ids) { return Take(s[table], s.Within(ids, SizeOf(s[table], 0)), 0); };
  Expr sum = Plus(rows(2, s[0]), rows(3, s.Has(8) ? s[8] : Iota(s.bench(), S32, {SizeOf(s[0], 1)}, 0)));
  if (s.Has(1)) sum = sum + rows(4, s[1]);
  const Expr y = Plus(Times(Standardize(sum, {-1}, s.Number("epsilon", 1e-12)).values, s[5]), s[6]);
  return {y, s.Has(7) ? Sum(Convert(Equal(s[7], 1), S32), {1}) : s.Full(S32, {SizeOf(s[0], 0)}, 0), sum};
}

Results FusedProduct(Site& s) {
  const auto operand = [&](size_t i, std::string_view moves_batch) {
    return s.Flag(moves_batch) ? MoveDimension(s[i], 0, s[i]->rank() - 2) : s[i];
  };
  return MatrixProduct(operand(0, "transBatchA"), operand(1, "transBatchB"), s.Flag("transA"), s.Flag("transB")) *
         s.Number("alpha", 1);
}

Results FusedConv(Site& s) {
  const Attribute* given = s.Find("activation_params");
  std::vector<double> parameters = given != nullptr ? given->floats : std::vector<double>();
  const Expr sums = Convolved(s, s[0], s[1]);
  const Expr y = Plus(s.Has(2) ? sums + AlongAxis(s[2], 1, sums) : sums, s.IfGiven(3));
  return s.Find("activation") != nullptr ? NamedActivation(s.Text("activation"), parameters, parameters)(y) : y;
}

Results FusedGemm(Site& s) {
  const auto listed = [&](std::string_view name) {
    return s.Find(name) != nullptr ? s.Find(name)->floats : std::vector<double>();
  };
  std::vector<double> alphas = listed("activation_alpha");
  std::vector<double> betas = listed("activation_beta");
  return NamedActivation(s.Text("activation"), alphas, betas)(FindOperator("Gemm")->rule(s)[0].array);
}

Results FusedGroupNorm(Site& s) {
  const int64 axis = s.Flag("channels_last", true) ? s[0]->rank() - 1 : 1;
  const Expr z = StandardizeGroups(MoveDimension(s[0], axis, 1), s.Count("groups"), s.Number("epsilon", 1e-5));
  const Expr y = z * AlongAxis(s[1], 1, z) + AlongAxis(s[2], 1, z);
  return MoveDimension(s.Flag("activation") ? Swish(y) : y, 1, axis);
}

}  // namespace

Operators FusedOperators() {
  return {
      {"com.microsoft.Gelu", kInF32, [](Site& s) { return Gelu(s[0], false); }},
      {"com.microsoft.BiasGelu", kInF32, [](Site& s) { return Gelu(Plus(s[0], s[1]), false); }},
      {"com.microsoft.FastGelu", kInF32, [](Site& s) { return Gelu(Plus(s[0], s.IfGiven(1)), true); }},
      {"com.microsoft.QuickGelu", kInF32, [](Site& s) { return Swish(s[0], s.Number("alpha", 1.702)); }},
      {"com.microsoft.BiasSplitGelu", kInF32,
       [](Site& s) {
         const Exprs halves = SplitEvenly(Plus(s[0], s[1]), -1, 2);
         return halves[0] * Gelu(halves[1], false);
       }},
      {"com.microsoft.BiasAdd", kInF32, [](Site& s) { return Plus(s[0], s[1]) + s[2]; }},
      {"com.microsoft.SkipLayerNormalization", kInF32, SkipNorm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", kInF32, SkipNorm<false>},
      {"com.microsoft.EmbedLayerNormalization", kInF32, EmbedNorm},
      {"com.microsoft.GroupNorm", kInF32, FusedGroupNorm},
      {"com.microsoft.FusedMatMul", FusedProduct},
      {"com.microsoft.FusedConv", FusedConv},
      {"com.microsoft.FusedGemm", FusedGemm},
  };
}

}  // namespace ingot::formats::onnx

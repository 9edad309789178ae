// The standard operators of transformers.
#include <cmath>

#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

// As [batch, head, position, size].
Expr ByHead(Site& s, size_t input, std::string_view heads) {
  s.Ignore({heads});
  return s[input]->rank() == 4 ? s[input] : SplitHeads(s[input], s.Count(heads));
}

Results StandardAttention(Site& s) {
  s.Ignore({"softmax_precision"});
  const Expr queries = ByHead(s, 0, "q_num_heads");
  const auto with_past = [&](size_t now, size_t past) {
    return s.Has(past) ? Concatenate({s[past], ByHead(s, now, "kv_num_heads")}, 2) : ByHead(s, now, "kv_num_heads");
  };
  const Expr keys = with_past(1, 4);
  const Expr values = with_past(2, 5);
  AttentionSpec spec{.scale = s.Number("scale", 0),
                     .cap = s.Number("softcap", 0),
                     .before = s.Integer("left_window_size", -1),
                     .after = s.Integer("right_window_size", -1)};
  if (s.Flag("is_causal")) spec.after = 0;
  if (s.Has(3)) {
    const Expr mask = s[3];
    Dims more(mask->rank());
    more[AxisOf(-1, mask->rank())] = SizeOf(keys, 2) - SizeOf(mask, -1);
    (mask->type() == PRED ? spec.allowed : spec.bias) =
        Pad(mask, mask->type() == PRED ? 0 : -INFINITY, Dims(mask->rank()), more);
  }
  if (s.Has(4)) spec.first_query = s.Full(S32, {}, static_cast<double>(SizeOf(s[4], 2)));
  if (s.Has(6)) {
    const Expr lengths = ExpandDims(Convert(s[6], S32), {1, 2, 3});
    const Expr is_key = Less(Iota(s.bench(), S32, {SizeOf(keys, 0), 1, 1, SizeOf(keys, 2)}, 3), lengths);
    spec.allowed = IsGiven(spec.allowed) ? Elementwise(Op::kAnd, spec.allowed, is_key) : is_key;
    spec.first_query = lengths - SizeOf(queries, 2);
  }
  const Exprs stages = Attention(queries, keys, values, spec);
  return {s[0]->rank() == 4 ? stages[0] : JoinHeads(stages[0]), keys, values,
          stages[1 + AxisOf(s.Integer("qk_matmul_output_mode", 0), 4)]};
}

Results Rotary(Site& s) {
  const Expr x = ByHead(s, 0, "num_heads");
  const int64 features = s.Integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t i) {
    return StridedSlice(s[i], -1, 0, (features > 0 ? features : SizeOf(x, 3)) / 2, 1);
  };
  const Expr turned = s.Has(3) ? RotatedAt(s, x, s[3], angles(1), angles(2), s.Flag("interleaved"))
                               : Rotate(x, angles(1), angles(2), s.Flag("interleaved"));
  return s[0]->rank() == 4 ? turned : JoinHeads(turned);
}

Results RecurrentAttention(Site& s) {
  s.Ignore({"chunk_size"});
  const size_t rule = s.Choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  if (s.Has(4) != (rule < 2) || s.Has(5) != (rule % 2 == 0))
    Fail("the inputs decay and beta do not fit the update_rule");
  const int64 key_heads = s.Count("kv_num_heads");
  const int64 heads = s.Integer("v_num_heads", 0) != 0 ? s.Count("v_num_heads") : key_heads;
  const Expr queries = RepeatEach(SplitHeads(s[0], s.Count("q_num_heads")), 1, heads / key_heads);
  const Expr keys = RepeatEach(SplitHeads(s[1], key_heads), 1, heads / key_heads);
  const Expr values = SplitHeads(s[2], heads);
  const Expr state =
      s.Has(3) ? s[3] : s.Full(keys->type(), {SizeOf(keys, 0), heads, SizeOf(keys, 3), SizeOf(values, 3)}, 0);
  const Exprs all = LinearAttention(queries, keys, values, state, s.Has(4) ? SplitHeads(s[4], heads) : Expr(),
                                    s.Has(5) ? SplitHeads(s[5], SizeOf(s[5], 2)) : Expr(), s.Wants(2));
  const double scale = s.Number("scale", 0);
  Results results = Exprs{JoinHeads(all[0] * (scale != 0 ? scale : 1 / std::sqrt(SizeOf(keys, 3)))), all[1], all[2]};
  results[1].keeps_type = results[2].keeps_type = s.Has(3) && s.Input(3).array->type() == F32;
  return results;
}

}  // namespace

Expr RotatedAt(Site& s, Expr x, Expr positions, Expr cosines, Expr sines, bool are_neighbours) {
  s.Within(positions, SizeOf(cosines, 0));
  return Rotate(x, Take(cosines, positions, 0), Take(sines, positions, 0), are_neighbours);
}

Operators AttentionOperators() {
  return {{"Attention", kInF32, StandardAttention},
          {"RotaryEmbedding", kInF32, Rotary},
          {"LinearAttention", kInF32, RecurrentAttention}};
}

}  // namespace ingot::formats::onnx

// ONNX Runtime's operators for attention.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

// A mask is the number of keys of each sequence, perhaps followed by where each starts; or has a 1 for each key that
// counts.
Expr CountedKeys(Site& s, Expr mask, Expr keys) {
  const int64 batch = SizeOf(keys, 0);
  if (mask->rank() == 2) return ExpandDims(Less(0, mask), {1, 2});
  if (mask->rank() == 3) return ExpandDims(Less(0, mask), {1});
  if (mask->rank() != 1 || (mask->size() != batch && mask->size() != 2 * batch))
    Unsupported("a mask of {} is not supported", ToString(mask->shape));
  const Expr positions = Iota(s.bench(), mask->type(), {batch, 1, 1, SizeOf(keys, 2)}, 3);
  const Expr is_before_end = Less(positions, Slice(mask, 0, 0, batch));
  return mask->size() == batch ? is_before_end : is_before_end & AtMost(Slice(mask, 0, batch, 2 * batch), positions);
}

Expr Masked(Site& s, const Exprs& heads, Expr mask, Expr bias) {
  if (s.Flag("past_present_share_buffer") || s.Flag("do_rotary"))
    Unsupported("past_present_share_buffer and do_rotary are not supported");
  AttentionSpec spec{.scale = s.Number("scale", 0), .bias = bias};
  const double filter = s.Number("mask_filter_value", -10000);
  if (IsGiven(mask)) {
    const Expr penalty = Where(CountedKeys(s, mask, heads[1]), 0, s.Full(heads[0]->type(), {}, filter));
    spec.bias = IsGiven(bias) ? Elementwise(Op::kAdd, bias, penalty) : penalty;
  }
  if (s.Flag("unidirectional")) {
    spec.after = 0;
    spec.first_query = s.Full(S32, {}, static_cast<double>(SizeOf(heads[1], 2) - SizeOf(heads[0], 2)));
  }
  return JoinHeads(Attention(heads[0], heads[1], heads[2], spec)[0]);
}

// From the queries, keys and values side by side, with a past that stacks the last two.
Results SelfAttention(Site& s, Expr projected, Expr mask, Expr past, Expr bias) {
  Exprs heads = Split(projected, 2, s.Integers("qkv_hidden_sizes", Dims(3, SizeOf(projected, 2) / 3)));
  if (heads.size() != 3) Fail("qkv_hidden_sizes has {} sizes", heads.size());
  for (Expr& x : heads) x = SplitHeads(x, s.Count("num_heads"));
  for (int64 i = 0; i < 2 && IsGiven(past); ++i) heads[i + 1] = Concatenate({Part(past, 0, i), heads[i + 1]}, 2);
  const Expr y = Masked(s, heads, mask, bias);
  return s.Wants(1) ? Exprs{y, Stack({heads[1], heads[2]}, 0)} : Exprs{y};
}

Results MultiHeadAttention(Site& s) {
  Exprs heads;
  int64 done = 0;
  for (size_t i = 0; i < 3; ++i) {
    Expr x = s[i];
    const int64 size = x->rank() == 4 ? SizeOf(x, 1) * SizeOf(x, 3) : SizeOf(x, 2);
    if (x->rank() != 4) x = SplitHeads(s.Has(3) ? Plus(x, Slice(s[3], 0, done, done + size)) : x, s.Count("num_heads"));
    done += size;
    heads.push_back(i > 0 && s.Has(5 + i) ? Concatenate({s[5 + i], x}, 2) : x);
  }
  return {Masked(s, heads, s.IfGiven(4), s.IfGiven(5)), heads[1], heads[2]};
}

// Each sequence has a length of its own, and its new keys go after its old ones in a cache that may have room already.
Results GroupQueryAttention(Site& s) {
  if (s.Integer("smooth_softmax", 0) > 0 || s.Integer("qk_output", 0) != 0)
    Unsupported("smooth_softmax and qk_output are not supported");
  const Dims counts = {s.Count("num_heads"), s.Count("kv_num_heads"), s.Count("kv_num_heads")};
  Exprs heads = s.Has(1) ? Exprs{SplitHeads(s[0], counts[0]), SplitHeads(s[1], counts[1]), SplitHeads(s[2], counts[2])}
                         : Split(SplitHeads(s[0], counts[0] + 2 * counts[1]), 1, counts);
  const Dims steps = {SizeOf(heads[0], 0), SizeOf(heads[0], 2)};
  const int64 total = s.KnownInteger(6);
  const Expr lengths = Reshape(s[5], {steps[0]}) + 1;
  // A first prompt may be padded at its end.
  const Expr old = total == steps[1] ? Full(lengths, 0) : lengths - steps[1];
  const Expr positions = Iota(s.bench(), S32, steps, 1) + old;
  const bool are_neighbours = s.Flag("rotary_interleaved");
  for (size_t i = 0; i < 2; ++i) {
    if (s.Flag("do_rotary")) heads[i] = RotatedAt(s, heads[i], s.Has(9) ? s[9] : positions, s[7], s[8], are_neighbours);
  }
  for (const size_t unused : {7, 8, 9}) s.Input(unused);
  const int64 room = std::max(total, s.Has(3) ? SizeOf(s[3], 2) : 0);
  const Expr places = Stack({Iota(s.bench(), S32, steps, 0), s.Within(positions, room)}, 2);
  for (size_t i = 1; i < 3; ++i) {
    const Expr past = s.Has(2 + i) ? s[2 + i] : Slice(heads[i], 2, 0, 0);
    const Expr cache = PadInDim(past, 2, 0, room - SizeOf(past, 2));
    const Expr is_old = Less(Iota(s.bench(), S32, cache->dims(), 2), old);
    heads[i] = MoveDimension(
        PutPoints(MoveDimension(Where(is_old, cache, 0), 2, 1), places, MoveDimension(heads[i], 2, 1)), 1, 2);
  }
  const int64 window = s.Integer("local_window_size", -1);
  const AttentionSpec spec{.scale = s.Number("scale", 0),
                           .cap = s.Number("softcap", 0),
                           .bias = s.Has(10) ? PadInDim(s[10], 3, 0, room - SizeOf(s[10], 3)) : Expr(),
                           .first_query = ExpandDims(old, {1, 2, 3}),
                           .before = window > 0 ? window - 1 : -1,
                           .after = 0};
  return {JoinHeads(Attention(heads[0], heads[1], heads[2], spec)[0]), heads[1], heads[2]};
}

Results RotaryByPositions(Site& s) {
  if (s.Number("scale", 1) != 1 || s.Flag("is_packed_batching"))
    Unsupported("scale and is_packed_batching are not supported");
  s.Ignore({"rotary_embedding_dim"});
  const int64 heads =
      s.Integer("num_heads", 0) > 0 ? s.Count("num_heads") : SizeOf(s[0], -1) / std::max<int64>(2 * SizeOf(s[2], 1), 1);
  const Expr x = s[0]->rank() == 4 ? s[0] : SplitHeads(s[0], heads);
  const Expr positions = s[1]->size() == 1 ? Iota(s.bench(), s[1]->type(), {1, SizeOf(x, 2)}, 1) + s.Scalar(1) : s[1];
  const Expr turned = RotatedAt(s, x, positions, s[2], s[3], s.Flag("interleaved"));
  return s[0]->rank() == 4 ? turned : JoinHeads(turned);
}

}  // namespace

Operators FusedAttentionOperators() {
  return {
      {"com.microsoft.Attention", kInF32,
       [](Site& s) {
         return SelfAttention(s, Plus(MatMul(s[0], s[1]), s.IfGiven(2)), s.IfGiven(3), s.IfGiven(4), s.IfGiven(5));
       }},
      {"com.microsoft.QAttention", kInF32,
       [](Site& s) {
         const Expr projected =
             MatrixProduct(DequantizedInput(s, 0, 3, 6, 0), DequantizedInput(s, 1, 4, 7, 1), false, false);
         return SelfAttention(s, Plus(projected, s[2]), s.IfGiven(5), s.IfGiven(8), Expr());
       }},
      {"com.microsoft.MultiHeadAttention", kInF32, MultiHeadAttention},
      {"com.microsoft.GroupQueryAttention", kInF32, GroupQueryAttention},
      {"com.microsoft.RotaryEmbedding", kInF32, RotaryByPositions},
  };
}

}  // namespace ingot::formats::onnx

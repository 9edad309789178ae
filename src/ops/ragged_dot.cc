#include "ops/ragged_dot.h"

#include "base/error.h"
#include "ops/compositions.h"

namespace ingot::ops {

Expr RaggedDot(Expr lhs, Expr rhs, Expr sizes, const ir::DotSpec& spec, const Dims& ragged, const Dims& group) {
  if (ragged.size() != 1 || ragged[0] < 0 || ragged[0] >= lhs->rank() || sizes->rank() < 1)
    Fail("expected one ragged dimension of {}, and a list of sizes", ToString(lhs->shape));
  const auto product = [&](Expr x, Expr y) { return x.With(Dot(*x.builder, x, y, spec)); };
  const Expr whole = product(lhs, rhs);  // which checks the dimensions
  if (Contains(spec.lhs_batch, ragged[0])) return whole;
  const bool is_summed = Contains(spec.lhs_contracting, ragged[0]);
  if (group.size() != (is_summed ? 0 : 1) || (!is_summed && (group[0] < 0 || group[0] >= rhs->rank())))
    Fail("expected {} group dimension of {}", is_summed ? "no" : "one", ToString(rhs->shape));

  // The dimensions that `sizes` may have, and the ragged one, as they stand among those of `lhs` and of the result.
  const Dims peers =
      is_summed ? spec.lhs_contracting : Complement(lhs->rank(), Joined(spec.lhs_batch, spec.lhs_contracting));
  const Dims axes = Joined(spec.lhs_batch, Dims(peers.begin(), std::ranges::find(peers, ragged[0]) + 1));
  const Dims leading = Sequence(std::ssize(axes) - 1);
  const Dims dims = Pick(lhs->dims(), axes);
  const int64 last = sizes->rank() - 1;
  const int64 count = sizes->dims()[last];
  Builder& b = *lhs.builder;
  // One step for each group, with the others masked: a NaN in one must not reach the rest.
  const auto step = [&](Expr i, const Exprs& state, const Exprs& fixed) -> Exprs {
    const Expr size = Convert(PartAt(fixed[2], last, i), S64);
    const Expr end = state[1] + Broadcast(size, dims, last == 0 ? Dims() : leading);
    const Expr position = i.With(i.builder->Iota(S64, dims, std::ssize(leading)));
    const Expr inside = AtMost(state[1], position) & Less(position, end);
    const auto masked = [&](Expr x, const Dims& mapping, Term other) {
      return Where(Broadcast(inside, x->dims(), mapping), x, other);
    };
    if (is_summed) {
      const Dims theirs = Pick(Joined(spec.rhs_batch, spec.rhs_contracting), Sequence(std::ssize(axes)));
      const Expr sum = product(masked(fixed[0], axes, 0), masked(fixed[1], theirs, 0));
      return {DynamicUpdateInDim(state[0], 0, i, Reshape(sum, Joined({1}, sum->dims()))), end};
    }
    const Expr all = product(fixed[0], DynamicSliceInDim(fixed[1], group[0], i, 1));
    return {masked(Reshape(all, state[0]->dims()), Sequence(std::ssize(axes)), state[0]), end};
  };
  const Dims lhs_free = Complement(lhs->rank(), Joined(spec.lhs_batch, spec.lhs_contracting));
  const Dims rhs_free = Complement(rhs->rank(), Joined(Joined(spec.rhs_batch, spec.rhs_contracting), group));
  if (!is_summed && rhs->dims()[group[0]] != count)
    Fail("there are {} sizes for {} groups", count, rhs->dims()[group[0]]);
  const Dims each = Joined(Pick(lhs->dims(), Joined(spec.lhs_batch, lhs_free)), Pick(rhs->dims(), rhs_free));
  const Expr zeros = lhs.With(b.Full(spec.result_type, is_summed ? Joined({count}, each) : each, 0));
  if (count == 0) return zeros;
  return Repeat(b, count, {zeros, lhs.With(b.Full(S64, dims, 0))}, {lhs, rhs, sizes}, step)[0];
}

}  // namespace ingot::ops

#include "passes/lower/labelled.h"

#include "passes/lower/lower.h"

namespace ingot::passes {

Dims Labelled::PositionsOf(const Dims& wanted) const {
  Dims positions;
  for (int64 label : wanted) positions.push_back(PositionOf(label));
  return positions;
}

Labelled Labelled::Split(ir::Builder& builder, int64 label, int64 outer_label, int64 inner) const {
  Labelled split{SplitDimension(builder, value, PositionOf(label), inner), labels, is_fixed};
  split.labels.insert(split.labels.begin() + PositionOf(label), outer_label);
  return split;
}

Labelled Labelled::WithoutUnits(ir::Builder& builder) const {
  Dims kept = labels;
  std::erase_if(kept, [&](int64 label) { return SizeOf(label) == 1; });
  return {builder.Reshape(value, Pick(value->dims(), PositionsOf(kept))), kept, is_fixed};
}

Contraction Contraction::Of(ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec) {
  Contraction c{
      {lhs, Sequence(lhs->rank())}, {rhs, Sequence(rhs->rank(), lhs->rank())}, spec.lhs_batch, spec.allows_tf32};
  const Dims lhs_shared = Joined(spec.lhs_batch, spec.lhs_contracting);
  const Dims rhs_shared = Joined(spec.rhs_batch, spec.rhs_contracting);
  for (size_t i = 0; i < lhs_shared.size(); ++i) c.rhs.labels[rhs_shared[i]] = lhs_shared[i];
  c.result = Joined(Joined(c.result, Complement(lhs->rank(), lhs_shared)),
                    Pick(c.rhs.labels, Complement(rhs->rank(), rhs_shared)));
  if (!spec.permutation.empty()) c.result = Pick(c.result, spec.permutation);
  return c;
}

Dims Contraction::Summed() const {
  Dims summed = lhs.labels;
  std::erase_if(summed, [&](int64 label) { return Contains(result, label); });
  return summed;
}

Dims Contraction::SizesOf(const Dims& labels) const {
  Dims sizes;
  for (int64 label : labels) sizes.push_back(lhs.Has(label) ? lhs.SizeOf(label) : rhs.SizeOf(label));
  return sizes;
}

Contraction Contraction::WithSumSplit(ir::Builder& builder, int64 parts, int64 part_label) const {
  const int64 label = Summed()[0];
  const auto split = [&](const Labelled& x) {
    return x.Split(builder, label, part_label, x.SizeOf(label) / parts).WithoutUnits(builder);
  };
  return {split(lhs), split(rhs), Joined({part_label}, result), allows_tf32};
}

ir::Value Contraction::EmitDot(ir::Builder& builder, PrimitiveType result_type) const {
  Dims batch;
  Dims free;
  for (int64 label : Joined(lhs.labels, rhs.labels)) {
    if (!Contains(result, label) || Contains(batch, label)) continue;
    (lhs.Has(label) && rhs.Has(label) ? batch : free).push_back(label);
  }
  const Dims summed = Summed();
  ir::DotSpec spec{lhs.PositionsOf(batch), rhs.PositionsOf(batch), lhs.PositionsOf(summed), rhs.PositionsOf(summed),
                   result_type};
  spec.allows_tf32 = allows_tf32;
  spec.permutation = Labelled{nullptr, Joined(batch, free)}.PositionsOf(result);
  if (std::ranges::is_sorted(spec.permutation)) spec.permutation.clear();
  return builder.Emit(ir::Op::kDot, {lhs.value, rhs.value}, std::move(spec));
}

}  // namespace ingot::passes

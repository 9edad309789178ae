// A convolution is a dot of the kernel with the input's windows. The windows are a view, so nothing is copied.
#include <cmath>

#include "ops/expr.h"
#include "passes/lower/labelled.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;
using ops::Expr;

// Each dilated dimension may triple the number of kernels.
constexpr int64 kMaxPhasedRank = 5;

// Labels. Spatial dimension s has kFirstSpatial + 2 s for its position and the next for its tap.
enum : std::uint8_t { kBatch, kInputFeature, kOutputFeature, kGroup, kFirstSpatial };

Value ConvolutionAsDot(ir::Builder& builder, Value input, Value kernel, const ir::ConvolutionSpec& spec,
                       const Dims& dims) {
  Labelled lhs{input, Dims(input->rank())};
  Labelled rhs{kernel, Dims(input->rank())};
  Dims result(input->rank());
  lhs.labels[spec.input[0]] = result[spec.output[0]] = kBatch;
  lhs.labels[spec.input[1]] = rhs.labels[spec.kernel[1]] = kInputFeature;
  rhs.labels[spec.kernel[0]] = result[spec.output[1]] = kOutputFeature;
  ir::Window window(input->rank());
  Dims reversed;
  for (size_t s = 0; s < spec.window.size(); ++s) {
    const int64 position = kFirstSpatial + 2 * static_cast<int64>(s);
    lhs.labels[spec.input[2 + s]] = result[spec.output[2 + s]] = position;
    rhs.labels[spec.kernel[2 + s]] = position + 1;
    window[spec.input[2 + s]] = spec.window[s];
    if (spec.window[s].reversed) reversed.push_back(spec.kernel[2 + s]);
  }
  rhs.value = builder.Emit(Op::kReverse, {kernel}, reversed);
  lhs.value = WindowsOf(builder, input, builder.Full(input->type(), {}, 0), window);
  for (int64 d = 0; d < input->rank(); ++d) {
    if (window[d].size > 1) lhs.labels.push_back(lhs.labels[d] + 1);
  }

  if (const int64 groups = spec.feature_groups * spec.batch_groups; groups > 1) {
    const int64 grouped = spec.feature_groups > 1 ? kInputFeature : kBatch;
    lhs = lhs.Split(builder, grouped, kGroup, lhs.SizeOf(grouped) / groups);
    rhs = rhs.Split(builder, kOutputFeature, kGroup, rhs.SizeOf(kOutputFeature) / groups);
    result.insert(result.begin() + spec.output[1], kGroup);
  }
  Contraction contraction{lhs.WithoutUnits(builder), rhs.WithoutUnits(builder), result, spec.allows_tf32};
  std::erase_if(contraction.result,
                [&](int64 label) { return !contraction.lhs.Has(label) && !contraction.rhs.Has(label); });
  return builder.Reshape(contraction.EmitDot(builder, spec.result_type), dims);
}

// For each phase and output feature, what the taps of the other phases add by meeting zeros: NaN if one of them is not
// finite, and otherwise nothing. Dimension `phase` of the kernel lists the phases.
Expr SkippedProducts(Expr kernel, int64 phase, int64 feature, PrimitiveType type) {
  ir::Builder& builder = *kernel.builder;
  const Expr is_bad = Convert(~Apply(Op::kIsFinite, Convert(kernel, WorkingType(type))), S32);
  const Value zero = builder.Full(S32, {}, 0);
  Expr own(builder, builder.Reduce(Op::kMax, is_bad, zero, Complement(kernel->rank(), {phase, feature})));
  if (feature < phase) own = Transpose(own, {1, 0});
  const Expr all = Broadcast(own.With(builder.Reduce(Op::kAdd, own, zero, {0})), own->dims(), {1});
  return Where(Less(own, all), NAN, own.With(builder.Full(type, own->dims(), 0)));
}

// Dimension `feature`, which is [group, feature], takes in dimension `phase` as [group, phase, feature].
Expr PhasesIntoFeatures(Expr x, int64 phase, int64 feature, int64 groups) {
  x = MoveDimension(x, phase, feature);
  Dims dims = x->dims();
  x = MoveDimension(x.With(SplitDimension(*x.builder, x, feature + 1, dims[feature + 1] / groups)), feature,
                    feature + 1);
  dims[feature + 1] *= dims[feature];
  dims.erase(dims.begin() + feature);
  return Reshape(x, dims);
}

// The inverse. `feature` is where the features are before the phases get their dimension.
Expr PhasesOutOfFeatures(Expr x, int64 phase, int64 feature, int64 groups, int64 phases) {
  Dims dims = x->dims();
  dims[feature] /= phases;
  Dims split = dims;
  split[feature] /= groups;
  split.insert(split.begin() + feature, {groups, phases});
  dims.insert(dims.begin() + feature, phases);
  return MoveDimension(Reshape(MoveDimension(Reshape(x, split), feature + 1, feature), dims), feature, phase);
}

// A dilated input is mostly zeros. With the kernel reversed and a dilation of P, output j P + r meets inputs only at
// the taps t P + r. So each phase r is a short convolution of the plain input, and neighbouring phases are the
// features of one.
Value ByPhases(ir::Builder& builder, Value input, Value kernel, ir::ConvolutionSpec spec, const Dims& dims) {
  const auto found = std::ranges::find_if(
      spec.window, [](const ir::WindowDimension& w) { return w.base_dilation > w.stride && w.dilation == 1; });
  if (found == spec.window.end() || !InfoOf(spec.result_type).format.has_sign || input->rank() > kMaxPhasedRank)
    return ConvolutionAsDot(builder, input, kernel, spec, dims);
  const size_t s = 2 + (found - spec.window.begin());
  const ir::WindowDimension whole = *found;
  const int64 phases = whole.base_dilation;
  const int64 groups = spec.feature_groups * spec.batch_groups;
  const int64 tap = spec.kernel[s];
  const int64 d = spec.output[s];

  // Without the stride, output j P + i has the phase (first + i) % P.
  const int64 first = whole.size - 1 - whole.pad_low;
  const int64 length = (dims[d] - 1) * whole.stride + 1;
  const int64 steps = CeilDiv(length, phases);
  const int64 used = std::min(length, phases);

  Expr taps(builder, whole.reversed ? kernel : builder.Emit(Op::kReverse, {kernel}, Dims{tap}));
  taps.value = SplitDimension(builder, PadInDim(taps, tap, 0, FloorMod(-whole.size, phases)), tap, phases);
  ir::Values parts;
  for (int64 done = 0; done < used;) {
    const int64 low = FloorMod(first + done, phases);
    const int64 high = std::min(low < whole.size % phases ? whole.size % phases : phases, low + used - done);
    const int64 first_step = FloorDiv(first + done, phases);
    done += high - low;
    const int64 size = CeilDiv(whole.size - low, phases);
    Dims part_dims = dims;
    part_dims[d] = steps;
    part_dims[spec.output[1]] *= high - low;
    Value part = builder.Full(spec.result_type, part_dims, 0);
    if (size > 0) {
      const int64 pad_low = size - 1 - first_step;
      *found = {.size = size,
                .pad_low = pad_low,
                .pad_high = steps + size - 1 - input->dims()[spec.input[s]] - pad_low,
                .reversed = true};
      const Expr own = Slice(Slice(taps, tap, 0, size), tap + 1, low, high);
      part = ByPhases(builder, input, PhasesIntoFeatures(own, tap + 1, spec.kernel[0], groups), spec, part_dims);
    }
    parts.push_back(PhasesOutOfFeatures({builder, part}, d + 1, spec.output[1], groups, high - low));
  }
  Expr result(builder, builder.Concatenate(std::move(parts), d + 1));
  if (IsFloat(spec.result_type)) {
    const Expr skipped = SkippedProducts(taps, tap + 1, spec.kernel[0] + (spec.kernel[0] > tap), spec.result_type);
    const int64 start = FloorMod(first, phases);
    const Expr in_order = Slice(skipped.With(builder.Concatenate({skipped, skipped}, 0)), 0, start, start + used);
    result = result + Broadcast(in_order, result->dims(), {d + 1, spec.output[1] + (spec.output[1] > d)});
  }
  Dims all = dims;
  all[d] = steps * used;
  return builder.SliceInDim(Reshape(result, all), d, 0, length, whole.stride);
}

Value TransposedDot(ir::Builder& builder, const Rebuilding& transpose) {
  const Value dot = transpose.operands[0];
  const Value original = transpose.node.operands[0];
  if (dot->op != Op::kDot || dot->Get<ir::DotSpec>().fourier != 0 || transpose.users[original->id].size() > 1)
    return nullptr;
  ir::DotSpec spec = dot->Get<ir::DotSpec>();
  spec.permutation =
      Pick(spec.permutation.empty() ? Sequence(dot->rank()) : spec.permutation, transpose.node.Get<Dims>());
  builder.set_location(dot->location);
  return builder.Emit(Op::kDot, dot->operands, std::move(spec));
}

// Of a product that is used only through slices, such as the gradient of a concatenation, only their hull is computed.
Value NarrowedDot(ir::Builder& builder, const Rebuilding& dot) {
  const ir::Node& node = dot.node;
  const auto& spec = node.Get<ir::DotSpec>();
  ir::PadSpec unused{node.dims(), node.dims(), Dims(node.rank())};
  for (Value user : dot.users[node.id]) {
    if (user->op != Op::kSlice || user->size() == 0 || spec.fourier != 0) return nullptr;
    for (int64 d = 0; d < node.rank(); ++d) {
      unused.low[d] = std::min(unused.low[d], user->Get<ir::SliceSpec>().starts[d]);
      unused.high[d] = std::min(unused.high[d], node.dims()[d] - user->Get<ir::SliceSpec>().limits[d]);
    }
  }
  Contraction c = Contraction::Of(dot.operands[0], dot.operands[1], spec);
  for (int64 d = 0; d < node.rank(); ++d) {
    for (Labelled* side : {&c.lhs, &c.rhs}) {
      if (side->Has(c.result[d]))
        side->value = builder.SliceInDim(side->value, side->PositionOf(c.result[d]), unused.low[d],
                                         node.dims()[d] - unused.high[d]);
    }
  }
  // The slices then see through the padding.
  return builder.Emit(
      Op::kPad, {builder.Emit(Op::kDot, {c.lhs.value, c.rhs.value}, spec), builder.Full(node.type(), {}, 0)}, unused);
}

}  // namespace

ir::GraphPtr ConvolutionsToDots(const ir::GraphPtr& graph) {
  return Rebuild(graph, [](Simplifier& builder, const Rebuilding& item) -> Value {
    if (item.node.op == Op::kTranspose) return TransposedDot(builder, item);
    if (item.node.op == Op::kDot) return NarrowedDot(builder, item);
    if (item.node.op != Op::kConvolution) return nullptr;
    return ByPhases(builder, item.operands[0], item.operands[1], item.node.Get<ir::ConvolutionSpec>(),
                    item.node.dims());
  });
}

}  // namespace ingot::passes

// A convolution is a dot of the kernel with the input's windows. The windows are a view, so nothing is copied.
#include "passes/lower/labelled.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

// Each phase is a kernel of its own, so their number is bounded.
constexpr int64 kMaxPhases = 4;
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
  Contraction contraction{lhs.WithoutUnits(builder), rhs.WithoutUnits(builder), result};
  std::erase_if(contraction.result,
                [&](int64 label) { return !contraction.lhs.Has(label) && !contraction.rhs.Has(label); });
  return builder.Reshape(contraction.EmitDot(builder, spec.result_type), dims);
}

// For each output feature, what the taps other than first, first + phases, ... add by meeting zeros: NaN if one of
// them is not finite, and otherwise nothing.
Value SkippedProducts(ir::Builder& builder, Value kernel, const ir::ConvolutionSpec& spec, size_t s, int64 first,
                      int64 phases) {
  const PrimitiveType type = WorkingType(spec.result_type);
  const Value zeros = builder.Full(type, kernel->dims(), 0);
  const Value taps = builder.Iota(S64, {kernel->dims()[spec.kernel[s]]}, 0);
  const Value used = builder.Compare(
      ir::Direction::kEq, builder.Binary(Op::kRem, taps, builder.FullLike(taps, static_cast<double>(phases))),
      builder.FullLike(taps, static_cast<double>(first)));
  const Value products = builder.Select(builder.Broadcast(used, kernel->dims(), {spec.kernel[s]}), zeros,
                                        builder.Binary(Op::kMul, builder.Convert(kernel, type), zeros));
  return builder.Convert(
      builder.Reduce(Op::kAdd, products, builder.Full(type, {}, 0), Complement(kernel->rank(), {spec.kernel[0]})),
      spec.result_type);
}

// A dilated input is mostly zeros. Output positions that are equal modulo the dilation all skip the same taps, so each
// such phase is a smaller convolution of the plain input.
Value ByPhases(ir::Builder& builder, Value input, Value kernel, ir::ConvolutionSpec spec, const Dims& dims) {
  const auto found = std::ranges::find_if(spec.window, [](const ir::WindowDimension& w) {
    return w.base_dilation > 1 && w.base_dilation <= kMaxPhases && w.stride == 1 && w.dilation == 1;
  });
  if (found == spec.window.end() || !InfoOf(spec.result_type).format.has_sign || input->rank() > kMaxPhasedRank)
    return ConvolutionAsDot(builder, input, kernel, spec, dims);
  const size_t s = 2 + (found - spec.window.begin());
  const ir::WindowDimension whole = *found;
  const int64 phases = whole.base_dilation;
  if (whole.reversed) kernel = builder.Emit(Op::kReverse, {kernel}, Dims{spec.kernel[s]});

  const int64 d = spec.output[s];
  Dims phase_dims = dims;
  phase_dims[d] = CeilDiv(dims[d], phases);
  ir::Values parts;
  for (int64 phase = 0; phase < phases; ++phase) {
    const int64 first_tap = FloorMod(whole.pad_low - phase, phases);
    Value part = builder.Full(spec.result_type, phase_dims, 0);
    if (first_tap < whole.size) {
      const int64 taps = CeilDiv(whole.size - first_tap, phases);
      const int64 low = (whole.pad_low - phase - first_tap) / phases;
      *found = {
          .size = taps, .pad_low = low, .pad_high = phase_dims[d] + taps - 1 - input->dims()[spec.input[s]] - low};
      part = ByPhases(builder, input, builder.SliceInDim(kernel, spec.kernel[s], first_tap, whole.size, phases), spec,
                      phase_dims);
    }
    if (IsFloat(spec.result_type)) {
      const Value skipped = SkippedProducts(builder, kernel, spec, s, first_tap, phases);
      part = builder.Binary(Op::kAdd, part, builder.Broadcast(skipped, phase_dims, {spec.output[1]}));
    }
    parts.push_back(SplitDimension(builder, part, d, 1));
  }
  phase_dims[d] *= phases;
  return builder.SliceInDim(builder.Reshape(builder.Concatenate(std::move(parts), d + 1), phase_dims), d, 0, dims[d]);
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

}  // namespace

ir::GraphPtr ConvolutionsToDots(const ir::GraphPtr& graph) {
  return Rebuild(graph, [](Simplifier& builder, const Rebuilding& item) -> Value {
    if (item.node.op == Op::kTranspose) return TransposedDot(builder, item);
    if (item.node.op != Op::kConvolution) return nullptr;
    return ByPhases(builder, item.operands[0], item.operands[1], item.node.Get<ir::ConvolutionSpec>(),
                    item.node.dims());
  });
}

}  // namespace ingot::passes

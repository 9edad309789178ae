// Winograd's 3x3 convolution, F(m x m, 3 x 3) in the terms of Lavin and Gray. Tiles of the input and the kernel are
// transformed so that each of their (m + 2)^2 positions is a matrix product by itself. That takes a quarter of the
// multiplications for m = 4, but rounds more, and spreads a NaN over its tile.
#include "ops/arrays.h"
#include "passes/lower/lower.h"
#include "target/cost.h"

namespace ingot::passes {
namespace {

// Interpolation at 0, 1, -1 and infinity; and for m = 4 also at 2 and -2.
struct WinogradForm {
  int64 outputs;  // of a tile, along one axis
  std::vector<double> input;
  std::vector<double> kernel;
  std::vector<double> result;

  int64 points() const { return outputs + 2; }
};

// clang-format off
const std::array<WinogradForm, 2>& WinogradForms() {
  static const std::array<WinogradForm, 2> forms = {{
      {2,
       {1, 0, -1, 0,   0, 1, 1, 0,   0, -1, 1, 0,   0, 1, 0, -1},
       {1, 0, 0,   0.5, 0.5, 0.5,   0.5, -0.5, 0.5,   0, 0, 1},
       {1, 1, 1, 0,   0, 1, -1, -1}},
      {4,
       {4, 0, -5, 0, 1, 0,    0, -4, -4, 1, 1, 0,   0, 4, -4, -1, 1, 0,
        0, -2, -1, 2, 1, 0,   0, 2, -1, -2, 1, 0,   0, 4, 0, -5, 0, 1},
       {1. / 4, 0, 0,                -1. / 6, -1. / 6, -1. / 6,    -1. / 6, 1. / 6, -1. / 6,
        1. / 24, 1. / 12, 1. / 6,    1. / 24, -1. / 12, 1. / 6,    0, 0, 1},
       {1, 1, 1, 1, 1, 0,   0, 1, -1, 2, -2, 0,   0, 1, 1, 4, 4, 0,   0, 1, -1, 8, -8, 1}}}};
  return forms;
}
// clang-format on

// For a result [batch, height, width, feature]. Without a form, of the direct convolution.
double WinogradSeconds(const WinogradForm* form, const Dims& dims, int64 inputs, bool is_kernel_fixed,
                       const target::Target& target) {
  const double lanes = static_cast<double>(target.vector_bytes) / sizeof(float);
  const double rate = lanes * target.hardware.multiplies_per_cycle;
  const auto pairs = static_cast<double>(inputs * dims[3]);
  if (form == nullptr)
    return Seconds(target.hardware, {static_cast<double>(dims[0] * dims[1] * dims[2]) * 9 * pairs / rate});
  const auto points = static_cast<double>(form->points());
  const auto tiles = static_cast<double>(dims[0] * CeilDiv(dims[1], form->outputs) * CeilDiv(dims[2], form->outputs));
  const double weights = points * points * pairs;
  const double transformed =
      points * points * (tiles * static_cast<double>(inputs + dims[3]) + (is_kernel_fixed ? 0 : pairs));
  // A transform is two short sums, each with a store.
  const double cycles = tiles * weights / rate + transformed * 2 * (points / rate + 1 / lanes);
  // A model's other weights have passed through the caches since these were read.
  const double bytes = static_cast<double>(ByteWidth(F32));
  return Seconds(
      target.hardware,
      {cycles,
       {{{4 * transformed * bytes, transformed * bytes}, {weights * bytes, std::numeric_limits<double>::max()}}}});
}

// Weights are behind barriers until they are folded. A few steps cover a scale and a change of layout.
bool IsMadeOfWeights(ir::Value x, int steps = 8) {
  return steps > 0 && x->op != ir::Op::kParameter && x->regions.empty() && !x->HasEffects() &&
         std::ranges::all_of(x->operands, [&](ir::Value operand) { return IsMadeOfWeights(operand, steps - 1); });
}

ir::Value ByWinograd(ir::Builder& builder, const Rebuilding& item, const target::Target& target) {
  using ops::Expr;
  const auto& spec = item.node.Get<ir::ConvolutionSpec>();
  const auto is_plain = [](const ir::WindowDimension& w) {
    return w.size == 3 && w.stride == 1 && w.dilation == 1 && w.base_dilation == 1;
  };
  if (spec.window.size() != 2 || !std::ranges::all_of(spec.window, is_plain) ||
      spec.feature_groups * spec.batch_groups != 1 || item.operands[0]->type() != F32 || spec.result_type != F32)
    return nullptr;
  const Dims order = {0, 2, 3, 1};
  const Dims dims = Pick(item.node.dims(), Pick(spec.output, order));
  const bool is_kernel_fixed = item.is_fixed[item.node.operands[1]->id] || IsMadeOfWeights(item.operands[1]);
  const auto seconds = [&](const WinogradForm* form) {
    return WinogradSeconds(form, dims, item.operands[0]->dims()[spec.input[1]], is_kernel_fixed, target);
  };
  const WinogradForm* form = nullptr;
  for (const WinogradForm& candidate : WinogradForms()) form = seconds(&candidate) < seconds(form) ? &candidate : form;
  if (form == nullptr) return nullptr;

  const int64 m = form->outputs;
  const int64 points = form->points();
  const auto matrix = [&](const std::vector<double>& values, int64 columns) {
    return Unflatten(ops::Floats(builder, values, F32), 0, {-1, columns});
  };
  Expr x = Transpose(Expr(builder, item.operands[0]), Pick(spec.input, order));
  Expr kernel = Transpose(Expr(builder, item.operands[1]), Pick(spec.kernel, Dims{2, 3, 1, 0}));
  ir::Window window(4);
  for (int64 d = 0; d < 2; ++d) {
    const ir::WindowDimension& w = spec.window[d];
    window[d + 1] = {points, m, w.pad_low, w.pad_high + RoundUp(dims[d + 1], m) - dims[d + 1]};
    if (w.reversed) kernel = Reversed(kernel, {d});
  }
  x.value = WindowsOf(builder, x, builder.Full(F32, {}, 0), window);
  x = ops::Einsum("pi,bhwcij->bhwpjc", {matrix(form->input, points), x});
  x = ops::Einsum("qj,bhwpjc->pqbhwc", {matrix(form->input, points), x});
  kernel = ops::Einsum("qj,pjck->pqck",
                       {matrix(form->kernel, 3), ops::Einsum("pi,ijck->pjck", {matrix(form->kernel, 3), kernel})});
  Expr y = ops::Einsum("pqbhwc,pqck->bhwpqk", {x, kernel});
  y = ops::Einsum("ip,bhwpqk->bhwiqk", {matrix(form->result, points), y});
  y = ops::Einsum("jq,bhwiqk->bhiwjk", {matrix(form->result, points), y});
  y = Slice(Slice(Flatten(Flatten(y, 3, 5), 1, 3), 1, 0, dims[1]), 2, 0, dims[2]);
  return Transpose(y, InversePermutation(Pick(spec.output, order)));
}

}  // namespace

ir::GraphPtr ChooseWinograd(const ir::GraphPtr& graph, const target::Target& target) {
  if (!target.fast_math || target.has_groups()) return graph;
  return Rebuild(graph, [&](Simplifier& builder, const Rebuilding& item) {
    return item.node.op == ir::Op::kConvolution ? ByWinograd(builder, item, target) : nullptr;
  });
}

}  // namespace ingot::passes

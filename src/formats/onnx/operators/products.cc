// Matrix products, convolutions and pooling.
#include "formats/onnx/operators/operators.h"
#include "ops/factorizations.h"
#include "ops/neural/images.h"

namespace ingot::formats::onnx {
namespace {

enum AutoPad : std::uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

AutoPad AutoPadOf(Site& s) {
  return static_cast<AutoPad>(s.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}
Dims ImageOf(Expr x) { return DimsOf(x, 2, x->rank()); }

Dims ListOfLength(Site& s, std::string_view name, size_t count, int64 least) {
  Dims list = s.Integers(name, Dims());
  if (list.empty()) list.assign(count, least);
  if (list.size() != count || std::ranges::any_of(list, [&](int64 value) { return value < least || value > 1 << 30; }))
    Fail("the attribute '{}' is {}, expected {} numbers of at least {}", name, ListToString(list), count, least);
  return list;
}

void ShareOut(int64 padding, AutoPad rule, ir::WindowDimension& w) {
  w.pad_low = rule == kSameUpper ? FloorDiv(padding, 2) : padding - FloorDiv(padding, 2);
  w.pad_high = padding - w.pad_low;
}

// Whether a product can be of the codes, and scaled afterwards. Scales may vary along `axis` alone.
bool HasCodes(const Tensor& x, std::optional<int64> axis) {
  if (!IsGiven(x.codes) || !IsInteger(x.codes->type()) || InfoOf(x.codes->type()).bits != 8 || x.scaling.block > 0)
    return false;
  return (x.scaling.scales->size() == 1 && x.scaling.zero_points->size() == 1) ||
         AxisOf(x.scaling.axis, x.codes->rank()) == axis;
}

// A longer sum could overflow s32.
constexpr int64 kLongestSum = std::numeric_limits<int32>::max() / (255 * 255);

Expr Rescaled(Expr sums, const Tensor& x, const Tensor& weights, int64 axis) {
  const Expr scales = Convert(weights.scaling.scales, F32) * Reshape(Convert(x.scaling.scales, F32), {});
  return Convert(sums, F32) * AlongAxis(scales, axis, sums);
}

Expr Widened(Expr x) { return Convert(x, WorkingType(x->type())); }

// A product of narrow floats is summed in f32 by itself.
Expr WithBias(Site& s, Expr product, size_t bias) {
  return s.Has(bias) ? Convert(Widened(product) + AlongAxis(Widened(s[bias]), 1, product), s[0]->type())
                     : Convert(product, s[0]->type());
}

Results Conv(Site& s) {
  const Tensor& x = s.WithCodes(0);
  const Tensor& kernel = s.WithCodes(1);
  if (!HasCodes(x, {}) || !HasCodes(kernel, 0) || Product(DimsOf(s[1], 1, s[1]->rank())) > kLongestSum)
    return WithBias(s, Convolved(s, s[0], s[1]), 2);
  return WithBias(
      s, Rescaled(Convolved(s, Centred(x.codes, x.scaling), Centred(kernel.codes, kernel.scaling)), x, kernel, 1), 2);
}

Results TransposedConv(Site& s) {
  const Dims image = ImageOf(s[0]);
  ir::Window window = WindowOf(s, image, ImageOf(s[1]));
  const Dims more = ListOfLength(s, "output_padding", window.size(), 0);
  const Dims wanted = s.Integers("output_shape", Dims());
  if (!wanted.empty() && (wanted.size() < window.size() || std::ranges::min(wanted) < 0))
    Fail("output_shape is {}", ListToString(wanted));
  const AutoPad rule = AutoPadOf(s);
  for (size_t d = 0; d < window.size(); ++d) {
    ir::WindowDimension& w = window[d];
    const int64 whole = (image[d] - 1) * w.stride + ReachOf(w) + more[d];
    const int64 size = wanted.empty() ? image[d] * w.stride : wanted[wanted.size() - window.size() + d];
    if (!wanted.empty() || rule >= kSameUpper) {
      ShareOut(std::max<int64>(whole - size, 0), rule, w);
      w.pad_high += std::min<int64>(whole - size, 0);
    }
    w.pad_high -= more[d];
  }
  return WithBias(s, ConvolveTransposed(s[0], s[1], window, s.Count("group", 1)), 2);
}

Results CausalConv(Site& s) {
  const ir::Window window = {{.size = SizeOf(s[1], 2), .dilation = s.Count("dilation", 1)}};
  const int64 history = ReachOf(window[0]) - 1;
  const Expr all = s.Has(3) ? Concatenate({s[3], s[0]}, 2) : PadInDim(s[0], 2, history, 0);
  const Expr y = WithBias(s, Convolve(all, s[1], window, SizeOf(all, 1)), 2);
  return {s.Choice("activation", {"none", "silu", "swish"}) > 0 ? Swish(y) : y,
          Slice(all, 2, SizeOf(s[0], 2), SizeOf(all, 2))};
}

ir::Window PoolWindow(Site& s, Expr x) {
  const ir::Window window = WindowOf(s, ImageOf(x), s.Integers("kernel_shape"));
  return s.Flag("ceil_mode") && AutoPadOf(s) == kExplicit ? RoundedUp(window, x) : window;
}

Results MaxPool(Site& s) {
  const Expr x = s[0];
  const ir::Window window = PoolWindow(s, x);
  Dims order = Sequence(x->rank());
  if (s.Flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  // A positive scale keeps the order, so the codes can be pooled.
  const Tensor input = s.WithCodes(0);
  const Array scale = HasCodes(input, {}) && !s.Wants(1) ? s.bench().IfKnown(input.scaling.scales) : nullptr;
  if (scale && ElementAsDouble(*scale, 0) > 0 && x->type() == F32)
    return Dequantized(Pool(Op::kMax, input.codes, window), input.scaling);
  if (!s.Wants(1)) return Pool(Op::kMax, x, window);
  return {Pool(Op::kMax, x, window),
          PoolPositions(x, Transpose(x.With(s.bench().Positions(S64, Pick(x->dims(), order))), order), window)};
}

Results MaxUnpool(Site& s) {
  const Expr x = s[0];
  Dims dims = DimsOf(x, 0, 2);
  for (const ir::WindowDimension& w : WindowOf(s, ImageOf(x), s.Integers("kernel_shape")))
    dims.push_back((x->dims()[dims.size()] - 1) * w.stride + w.size - w.pad_low - w.pad_high);
  if (s.Has(2)) dims = s.KnownIntegers(2);
  const Expr zeros = Flatten(s.Full(x->type(), dims, 0), 0, std::ssize(dims));
  return Reshape(PutAlongAxis(zeros, s.Within(Reshape(s[1], {x->size()}), zeros->size()), Reshape(x, {x->size()}), 0),
                 dims);
}

Expr Norm(Site& s, const std::function<Expr(Expr)>& sum) {
  const auto p = static_cast<double>(s.Count("p", 2));
  return Apply(Op::kPow, sum(Apply(Op::kPow, Apply(Op::kAbs, s[0]), p)), 1 / p);
}

Dims ImageAxes(Expr x) { return Sequence(std::ssize(ImageOf(x)), 2); }

Results Gemm(Site& s) {
  if (s[1]->rank() != 2) Fail("the second input is not a matrix");
  const auto scaled = [&](Expr x, std::string_view factor) {
    if (s.Number(factor, 1) == 1) return Widened(x);
    return IsFloat(x->type()) ? Widened(x) * s.Number(factor) : Convert(Convert(x, F64) * s.Number(factor), x->type());
  };
  const Expr product =
      scaled(MatrixProduct(s.WithCodes(0), s.WithCodes(1), s.Flag("transA"), s.Flag("transB")), "alpha");
  const Expr offset = s.IfGiven(2);
  return Convert(s.Number("beta", 1) != 0 && IsGiven(offset) ? Plus(product, scaled(offset, "beta")) : product,
                 s[0]->type());
}

Results GroupedMatMul(Site& s) {
  const Expr groups = s.Within(s[2], SizeOf(s[1], 0));
  const Expr product = Einsum(s.Flag("transB") ? "mk,msnk->msn" : "mk,mskn->msn", {s[0], Take(s[1], groups, 0)});
  return s.Has(3) ? product + Take(s[3], groups, 0) : product;
}

Results Determinant(Site& s) {
  const Exprs factors = Factor(Op::kLu, {s[0]});
  const Expr diagonal = Diagonal(factors[0]);
  const Expr stays = Equal(factors[1], Iota(s.bench(), S32, diagonal->dims(), -1));
  return Reduce(Op::kMul, Where(stays, diagonal, -diagonal), {-1});
}

}  // namespace

ir::Window WindowOf(Site& s, const Dims& image, const Dims& taps) {
  const size_t rank = image.size();
  if (taps.size() != rank || s.Integers("kernel_shape", taps) != taps ||
      std::ranges::any_of(taps, [](int64 size) { return size < 1 || size > 1 << 30; }))
    Fail("the kernel {} does not fit the image {}, or kernel_shape", ListToString(taps), ListToString(image));
  const Dims strides = ListOfLength(s, "strides", rank, 1);
  const Dims dilations = ListOfLength(s, "dilations", rank, 1);
  const Dims pads = ListOfLength(s, "pads", 2 * rank, 0);
  const AutoPad rule = AutoPadOf(s);
  ir::Window window;
  for (size_t d = 0; d < rank; ++d) {
    ir::WindowDimension& w =
        window.emplace_back(ir::WindowDimension{taps[d], strides[d], pads[d], pads[rank + d], dilations[d]});
    if (rule == kValid) ShareOut(0, rule, w);
    if (rule >= kSameUpper)
      ShareOut(std::max<int64>(RoundUp(image[d], w.stride) - w.stride + ReachOf(w) - image[d], 0), rule, w);
  }
  return window;
}

Expr Convolved(Site& s, Expr x, Expr kernel) {
  return Convolve(x, kernel, WindowOf(s, ImageOf(x), ImageOf(kernel)), s.Count("group", 1));
}

Expr AveragePooled(Site& s, Expr x) {
  const ir::Window window = PoolWindow(s, x);
  ir::Window counted =
      s.Flag("count_include_pad") ? WindowOf(s, ImageOf(x), s.Integers("kernel_shape")) : ir::Window(window.size());
  // What ceil_mode adds is not counted, as in PyTorch and ONNX Runtime. ONNX's own tests count it in dilated windows.
  for (size_t d = 0; d < window.size() && s.Flag("count_include_pad"); ++d) {
    if (window[d].dilation > 1 && window[d].pad_high > counted[d].pad_high)
      Unsupported("runtimes disagree on dilations with both ceil_mode and count_include_pad");
  }
  return AveragePool(x, window, counted);
}

Expr MatrixProduct(const Tensor& a, const Tensor& b, bool transposes_a, bool transposes_b) {
  const auto product = [&](Expr x, Expr y) {
    const auto turned = [](Expr m, bool turns) { return turns && m->rank() > 1 ? TransposeMatrices(m) : m; };
    return MatMul(turned(x, transposes_a), turned(y, transposes_b));
  };
  const int64 rank = b.array->rank();
  if (!HasCodes(a, {}) || rank < 2 || !HasCodes(b, rank - (transposes_b ? 2 : 1)) ||
      SizeOf(b.array, transposes_b ? -1 : -2) > kLongestSum)
    return product(a.array, b.array);
  return Convert(Rescaled(product(Centred(a.codes, a.scaling), Centred(b.codes, b.scaling)), a, b, -1),
                 a.array->type());
}

Operators ProductOperators() {
  return {
      {"MatMul", [](Site& s) { return MatrixProduct(s.WithCodes(0), s.WithCodes(1), false, false); }},
      {"Gemm", Gemm},
      {"Einsum", [](Site& s) { return Einsum(s.Text("equation"), s.Arrays()); }},
      {"GroupedMatMul", kInF32, GroupedMatMul},
      {"Det", kInF32, Determinant},

      {"Conv", Conv},
      {"ConvTranspose", TransposedConv},
      {"CausalConvWithState", kInF32, CausalConv},
      {"DeformConv", kInF32,
       [](Site& s) {
         const ir::Window window = WindowOf(s, ImageOf(s[0]), ImageOf(s[1]));
         return WithBias(s,
                         DeformedConvolution(s[0], s[1], s[2], s.IfGiven(4), window, s.Count("group", 1),
                                             s.Count("offset_group", 1)),
                         3);
       }},
      {"Col2Im", kInF32,
       [](Site& s) {
         return FoldWindows(s[0], s.KnownIntegers(1), WindowOf(s, s.KnownIntegers(1), s.KnownIntegers(2)));
       }},

      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool},
      {"AveragePool", kInF32, [](Site& s) { return AveragePooled(s, s[0]); }},
      {"LpPool", kInF32, [](Site& s) { return Norm(s, [&](Expr x) { return Pool(Op::kAdd, x, PoolWindow(s, x)); }); }},
      {"GlobalMaxPool", [](Site& s) { return Reduce(Op::kMax, s[0], ImageAxes(s[0]), true); }},
      {"GlobalAveragePool", [](Site& s) { return Mean(s[0], ImageAxes(s[0]), true); }},
      {"GlobalLpPool", kInF32, [](Site& s) { return Norm(s, [](Expr x) { return Sum(x, ImageAxes(x), true); }); }},
  };
}

}  // namespace ingot::formats::onnx

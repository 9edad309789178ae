// Fourier transforms, windows and mel filters.
#include <cmath>
#include <numbers>

#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

// Along the last axis but one. The last has the real part, and perhaps the imaginary one.
Expr Transformed(Expr x, int64 length, bool is_inverse, bool is_one_sided) {
  const int64 last = x->rank() - 1;
  const bool is_real = SizeOf(x, last) == 1;
  const auto fft = [&](Expr signal, ir::FftKind kind, int64 size) {
    return x.With(x.builder->Emit(Op::kFft, {PadInDim(signal, last - 1, 0, size - SizeOf(signal, -1))},
                                  ir::FftSpec{kind, {length}}));
  };
  if (length < 1) Fail("the length is {}", length);
  const Expr real = Part(x, last, 0);
  const Expr numbers = Apply(Op::kComplex, real, is_real ? Full(real, 0) : Part(x, last, 1));
  if (is_inverse && is_one_sided) return ExpandDims(fft(numbers, ir::FftKind::kRealInverse, length / 2 + 1), {-1});
  Expr y = is_real && is_one_sided ? fft(real, ir::FftKind::kRealForward, length)
                                   : fft(numbers, is_inverse ? ir::FftKind::kInverse : ir::FftKind::kForward, length);
  if (is_one_sided) y = Slice(y, last - 1, 0, length / 2 + 1);
  return Stack({Apply(Op::kReal, y), Apply(Op::kImag, y)}, last);
}

Results Dft(Site& s) {
  const int64 rank = s[0]->rank();
  const int64 axis = AxisOf(s.Has(2) ? s.KnownInteger(2) : s.Integer("axis", s.opset() < 20 ? 1 : -2), rank);
  if (axis == rank - 1) Fail("the last axis holds the parts of numbers");
  const bool is_inverse = s.Flag("inverse");
  const bool is_one_sided = s.Flag("onesided");
  const int64 size = SizeOf(s[0], axis);
  const int64 length = s.Has(1) ? s.KnownInteger(1) : is_inverse && is_one_sided ? 2 * (size - 1) : size;
  return MoveDimension(Transformed(MoveDimension(s[0], axis, rank - 2), length, is_inverse, is_one_sided), rank - 2,
                       axis);
}

Results Stft(Site& s) {
  const Expr x = s[0]->rank() == 2 ? ExpandDims(s[0], {2}) : s[0];
  const int64 length = s.Has(3) ? s.KnownInteger(3) : s.Has(2) ? s[2]->size() : SizeOf(x, 1);
  const ir::Window window = {{}, {.size = length, .stride = s.KnownInteger(1)}, {}};
  const Expr windows = x.With(s.bench().Emit(Op::kWindows, {x}, window));
  const Expr frames = MoveDimension(Flatten(windows, 3, 6), 2, 3);
  return Transformed(s.Has(2) ? frames * AlongAxis(s[2], 2, frames) : frames, length, false, s.Flag("onesided", true));
}

// A sum of cosines with these weights.
Expr CosineWindow(Site& s, const std::vector<double>& weights) {
  const int64 size = s.KnownInteger(0);
  const Expr at = Iota(s.bench(), F64, {size}, 0);
  const Expr angles = at * (2 * std::numbers::pi) / (s.Flag("periodic", true) ? size : size - 1);
  Expr sum = Full(angles, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) sum = sum + Apply(Op::kCos, angles * k) * weights[k];
  return Convert(sum, s.Type("output_datatype", F32));
}

Results MelWeights(Site& s) {
  const int64 filters = s.KnownInteger(0);
  const int64 length = s.KnownInteger(1);
  const Dims dims = {length / 2 + 1, filters};
  const auto wide = [&](size_t i) { return Convert(s.Scalar(i), F64); };
  const Expr low = Apply(Op::kLog1p, wide(3) / 700);
  const Expr step = (Apply(Op::kLog1p, wide(4) / 700) - low) / (static_cast<double>(filters) + 2);
  const auto edge = [&](int64 k) {
    const Expr hertz = Apply(Op::kExpm1, (Iota(s.bench(), F64, dims, 1) + k) * step + low) * 700;
    return Apply(Op::kFloor, hertz * (static_cast<double>(length) + 1) / wide(2));
  };
  const Expr bin = Iota(s.bench(), F64, dims, 0);
  const Expr slope =
      Where(Less(bin, edge(1)), (bin - edge(0)) / (edge(1) - edge(0)), (edge(2) - bin) / (edge(2) - edge(1)));
  return Convert(Where(Equal(bin, edge(1)), 1, Max(slope, 0)), s.Type("output_datatype", F32));
}

}  // namespace

Operators SignalOperators() {
  return {
      {"DFT", kInF32, Dft},
      {"STFT", kInF32, Stft},
      {"HannWindow",
       [](Site& s) {
         return CosineWindow(s, {0.5, -0.5});
       }},
      {"HammingWindow",
       [](Site& s) {
         const double usual = s.opset() < 29 ? 25.0 / 46 : 0.54;
         return CosineWindow(s, {s.Number("alpha", usual), -s.Number("beta", 1 - usual)});
       }},
      {"BlackmanWindow",
       [](Site& s) {
         return CosineWindow(s, {0.42, -0.5, 0.08});
       }},
      {"MelWeightMatrix", MelWeights},
  };
}

}  // namespace ingot::formats::onnx

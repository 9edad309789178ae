// Fourier transforms of arrays, real and complex, as those of signals.
#include "base/machine.h"
#include "ops/decompositions.h"
#include "ops/fourier/signals.h"

namespace ingot::ops {
namespace fourier {
namespace {

// Signals are transformed side by side, one in each lane, while they fit a cache so. A longer one is wide enough by
// itself, unless its length has few factors of two.
constexpr int64 kLongestSideBySide = 512;
constexpr int64 kLongestOddSideBySide = 4096;
constexpr int64 kSideBySide = 16;

Expr Normalized(Expr signal, int direction) {
  if (signal->dims()[1] == 1) signal = PadInDim(signal, 1, 0, 1);
  // Scaling first keeps the sums from overflowing where the result does not.
  return Transform(direction > 0 ? signal * (1 / static_cast<double>(signal->dims()[2])) : signal, direction);
}

// A real signal of even length n is transformed as n / 2 complex numbers. This converts either way between their
// spectrum and the first half of its own, given frequencies 0 to n / 2.
Expr Untangle(Expr spectrum, int direction) {
  const int64 count = spectrum->dims()[2];
  const Roots roots(2 * (count - 1), direction);
  const Expr mirrored = ConjugateSignal(Reversed(spectrum, {2}));
  if (count > kLargestTable) {
    const Expr turned = Multiply(spectrum - mirrored, Part(Twiddles(spectrum, roots, {1}, count), 1, 0));
    return (spectrum + mirrored) * 0.5 - ConjugateSignal(Reversed(turned, {1})) * (0.5 * direction);
  }
  const auto weights = [&](double sign) {
    return Factors(spectrum, {count}, [&](int64 k) { return 0.5 + std::complex(0.0, 0.5 * sign) * roots[k]; });
  };
  return Multiply(spectrum, weights(direction)) + Multiply(mirrored, weights(-direction));
}

bool IsWorthHalving(int64 n) { return n % 2 == 0 && n > 16; }

Expr RealForward(Expr signal) {
  const Dims dims = signal->dims();
  const int64 half = dims[2] / 2;
  if (!IsWorthHalving(dims[2])) return Slice(Normalized(signal, -1), 2, 0, half + 1);
  const Expr spectrum = Normalized(Transpose(Reshape(signal, {dims[0], half, 2, dims[3]}), {0, 2, 1, 3}), -1);
  return Untangle(spectrum.With(spectrum.builder->Concatenate({spectrum, Slice(spectrum, 2, 0, 1)}, 2)), -1);
}

Expr RealInverse(Expr spectrum, int64 n) {
  const Dims dims = spectrum->dims();
  const Expr frequency = spectrum.With(spectrum.builder->Iota(S64, dims, 2));
  const Expr is_own_conjugate = Equal(frequency, 0) | Equal(frequency * 2, n);
  if (IsWorthHalving(n)) {
    const Expr is_imaginary = Equal(spectrum.With(spectrum.builder->Iota(S32, dims, 1)), 1);
    const Expr pairs =
        Normalized(Slice(Untangle(Where(is_own_conjugate & is_imaginary, 0, spectrum), 1), 2, 0, n / 2), 1);
    return Reshape(Transpose(pairs, {0, 2, 1, 3}), {dims[0], 1, n, dims[3]});
  }
  // A missing frequency is the conjugate of a given one, and adds the same to the real part.
  return Slice(Normalized(PadInDim(Where(is_own_conjugate, spectrum, spectrum * 2), 2, 0, n - dims[2]), 1), 1, 0, 1);
}

// Takes the one or two planes of an array to a signal along a dimension, and the transformed signal back.
Exprs Along(const Exprs& planes, int64 dimension, const std::function<Expr(Expr)>& transform) {
  const int64 last = planes[0]->rank() - 1;
  Dims dims = MoveDimension(planes[0], dimension, last)->dims();
  const int64 n = dims.back();
  const int64 count = planes[0]->size() / n;
  const bool side_by_side =
      count >= kSideBySide && (n <= (n % 256 == 0 ? kLongestSideBySide : kLongestOddSideBySide) || dimension != last);
  const int64 lanes = side_by_side ? kSideBySide : 1;
  const int64 blocks = CeilDiv(count, lanes);

  Exprs blocked;
  for (Expr plane : planes) {
    const Expr rows =
        PadInDim(Reshape(MoveDimension(plane, dimension, last), {count, n}), 0, 0, blocks * lanes - count);
    blocked.push_back(Transpose(Reshape(rows, {blocks, lanes, n}), {0, 2, 1}));
  }
  const Expr signal = transform(Stack(blocked, 1));
  dims.back() = signal->dims()[2];
  Exprs results;
  for (int64 part = 0; part < signal->dims()[1]; ++part) {
    const Expr rows = Reshape(Transpose(Part(signal, 1, part), {0, 2, 1}), {blocks * lanes, dims.back()});
    results.push_back(MoveDimension(Reshape(Slice(rows, 0, 0, count), dims), last, dimension));
  }
  return results;
}

}  // namespace
}  // namespace fourier

Value Fft(const ir::Node& node, Expr x) {
  using fourier::Along;
  CheckFitsInMemory(ByteSize(x->shape), "the operand of an fft");  // before building tables for it
  const auto& [kind, lengths] = node.Get<ir::FftSpec>();
  const int direction = kind == ir::FftKind::kInverse || kind == ir::FftKind::kRealInverse ? 1 : -1;
  const auto complex_transform = [&](Expr signal) { return fourier::Normalized(signal, direction); };
  const int64 last = x->rank() - 1;
  Exprs planes = IsComplex(x->type()) ? Exprs{Apply(Op::kReal, x), Apply(Op::kImag, x)} : Exprs{x};
  // The last dimension goes first or last, so that the others see only half a spectrum.
  if (kind == ir::FftKind::kRealForward) {
    planes = Along(planes, last, fourier::RealForward);
  } else if (kind != ir::FftKind::kRealInverse) {
    planes = Along(planes, last, complex_transform);
  }
  for (int64 i = 1; i < std::ssize(lengths); ++i) planes = Along(planes, last - i, complex_transform);
  if (kind != ir::FftKind::kRealInverse) return Apply(Op::kComplex, planes[0], planes[1]);
  return Along(planes, last, [n = lengths.back()](Expr spectrum) { return fourier::RealInverse(spectrum, n); })[0];
}

}  // namespace ingot::ops

// Fourier transforms as a few matrix products. Signals are held as [part, position, rest]: real and imaginary planes,
// with everything that is not being transformed in the last dimension, which makes every product a wide one.
#include <bit>
#include <cmath>
#include <numbers>

#include "base/machine.h"
#include "passes/decompose/families.h"

namespace ingot::passes::decompose {
namespace {

using Complex = std::complex<long double>;

// A stage of radix r costs 8r flops an element but only one pass over memory.
constexpr int64 kLargestRadix = 32;
// Above this, the three longer transforms of Bluestein's algorithm are cheaper than a matrix.
constexpr int64 kLargestPrime = 127;

// exp(direction * 2 pi i * k / n), as the product of entries of two short tables.
class Roots {
 public:
  Roots(int64 n, int direction) : n_(n), step_(static_cast<int64>(std::sqrt(n)) + 1) {
    const long double angle = direction * 2 * std::numbers::pi_v<long double> / n;
    for (int64 i = 0; i < step_; ++i) {
      fine_.push_back(std::polar(1.0L, angle * i));
      coarse_.push_back(std::polar(1.0L, angle * (i * step_)));
    }
  }

  std::complex<double> operator[](int64 k) const {
    k %= n_;
    const Complex root = coarse_[k / step_] * fine_[k % step_];
    const std::complex<double> rounded(root);
    return 4 * k % n_ == 0 ? std::complex(std::round(rounded.real()), std::round(rounded.imag())) : rounded;
  }

 private:
  int64 n_;
  int64 step_;
  std::vector<Complex> fine_;
  std::vector<Complex> coarse_;
};

// A constant of the signal's type, from the value at each row-major position.
Expr Table(Expr signal, const Dims& dims, const std::function<double(int64)>& entry) {
  Literal table = AllocateLiteral(ArrayShape(signal->type(), dims));
  for (int64 i = 0, count = Product(dims); i < count; ++i)
    SetElementBits(table, i, EncodeFloat(signal->type(), entry(i)));
  return signal.With(signal.builder->Constant(std::move(table)));
}

// The planes of factors, which have the signal's next dimensions and are the same along the rest.
Expr Factors(Expr signal, const Dims& dims, const std::function<std::complex<double>(int64)>& entry) {
  const int64 count = Product(dims);
  return Table(signal, Joined({2}, dims),
               [&](int64 i) { return i < count ? entry(i).real() : entry(i - count).imag(); });
}

Expr Multiply(Expr signal, Expr factors) {
  const Dims& dims = signal->dims();
  const Dims mapping = Sequence(factors->rank() - 1, 1);
  const Expr sign = Broadcast(Table(signal, {2}, [](int64 part) { return part == 0 ? -1 : 1; }), dims, {0});
  const Expr swapped = signal.With(signal.builder->Emit(Op::kReverse, {signal}, Dims{0}));
  return signal * Broadcast(Part(factors, 0, 0), dims, mapping) +
         swapped * sign * Broadcast(Part(factors, 0, 1), dims, mapping);
}

// As few stages as the largest radix allows, with radices as even as the factors allow.
int64 NextRadix(int64 n) {
  if (n <= kLargestRadix) return n;
  const double bits = std::log2(n);
  const double even = bits / std::ceil(bits / std::log2(kLargestRadix));
  int64 radix = 1;
  for (int64 divisor = 2; radix == 1 || (divisor <= kLargestRadix && std::log2(radix) < even); ++divisor) {
    if (n % divisor == 0) radix = divisor;
  }
  return radix;
}

bool HasOnlySmallFactors(int64 n) {
  for (int64 factor = 2; factor <= kLargestPrime; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

// Stockham's ordering: each stage moves one digit of the position into the rest, so no reordering is left at the end.
// The input may have only its real plane. The result is multiplied by `scale`.
Expr MixedRadix(Expr signal, int direction, double scale) {
  const Dims result_dims = {2, signal->dims()[1], signal->dims()[2]};
  do {
    const int64 parts = signal->dims()[0];
    const int64 n = signal->dims()[1];
    const int64 rest = signal->dims()[2];
    const int64 radix = NextRadix(n);
    const int64 remaining = n / radix;
    const Roots roots(n, direction);
    const Expr matrix = Table(signal, {2 * radix, parts * radix}, [&](int64 i) {
      const int64 row = i / (parts * radix);
      const int64 column = i % (parts * radix);
      const std::complex<double> root = roots[row % radix * (column % radix) * remaining] * scale;
      return row / radix == column / radix ? root.real() : row < radix ? -root.imag() : root.imag();
    });
    scale = 1;
    const Expr columns = Reshape(signal, {parts * radix, remaining * rest});
    signal.value = signal.builder->Emit(Op::kDot, {matrix, columns}, ir::DotSpec{{}, {}, {1}, {0}, signal->type()});
    signal = Reshape(signal, {2, radix, remaining, rest});
    if (remaining > 1) {
      signal = Multiply(
          signal, Factors(signal, {radix, remaining}, [&](int64 i) { return roots[i / remaining * (i % remaining)]; }));
    }
    signal = Reshape(Transpose(signal, {0, 2, 1, 3}), {2, remaining, radix * rest});
  } while (signal->dims()[1] > 1);
  return Reshape(signal, result_dims);
}

// Since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp, which can be padded to any length.
Expr Bluestein(Expr signal, int direction, double scale) {
  const int64 n = signal->dims()[1];
  const auto padded = static_cast<int64>(std::bit_ceil(static_cast<uint64>(2 * n - 1)));
  const Roots roots(2 * n, direction);
  const auto chirp_at = [&](int64 k) { return roots[static_cast<int64>(__int128_t{k} * k % (__int128_t{2} * n))]; };
  const Expr chirp = Factors(signal, {n}, chirp_at);
  const Expr filter = Factors(signal, {padded, 1}, [&](int64 i) {
    const int64 distance = std::min(i, padded - i);
    return distance < n ? std::conj(chirp_at(distance)) : 0;
  });
  signal = PadInDim(Multiply(PadInDim(signal, 0, 0, 2 - signal->dims()[0]), chirp), 1, 0, padded - n);
  signal = Multiply(MixedRadix(signal, -1, 1), Reshape(MixedRadix(filter, -1, 1), {2, padded}));
  return Multiply(Slice(MixedRadix(signal, 1, scale / static_cast<double>(padded)), 1, 0, n), chirp);
}

// `planes` has the part as dimension 0.
Expr TransformAlong(Expr planes, int64 dimension, bool inverse) {
  // Transposing in a pass of its own measured a third faster than doing it inside the first product.
  const Expr moved = Apply(Op::kBarrier, MoveDimension(planes, dimension, 1));
  Dims dims = moved->dims();
  const int64 n = dims[1];
  const Expr signal = Reshape(moved, {dims[0], n, moved->size() / dims[0] / n});
  const auto transform = HasOnlySmallFactors(n) ? MixedRadix : Bluestein;
  dims[0] = 2;
  return MoveDimension(Reshape(transform(signal, inverse ? 1 : -1, inverse ? 1 / static_cast<double>(n) : 1), dims), 1,
                       dimension);
}

}  // namespace

Value Fft(const ir::Node& node, Expr x) {
  CheckFitsInMemory(ByteSize(x->shape), "the operand of an fft");  // before building tables for it
  const auto& spec = node.Get<ir::FftSpec>();
  const bool inverse = spec.kind == ir::FftKind::kInverse || spec.kind == ir::FftKind::kRealInverse;
  const int64 last = x->rank();
  const int64 n = spec.lengths.back();
  Expr planes =
      IsComplex(x->type()) ? Stack({Apply(Op::kReal, x), Apply(Op::kImag, x)}, 0) : Reshape(x, Joined({1}, x->dims()));
  // The last dimension goes first or last, so that the others see only half a spectrum.
  if (spec.kind != ir::FftKind::kRealInverse)
    planes = Slice(TransformAlong(planes, last, inverse), last, 0, node.dims().back());
  for (int64 i = 1; i < std::ssize(spec.lengths); ++i) planes = TransformAlong(planes, last - i, inverse);
  if (spec.kind != ir::FftKind::kRealInverse) return Apply(Op::kComplex, Part(planes, 0, 0), Part(planes, 0, 1));

  // A missing frequency is the conjugate of a given one, and adds the same to the real part.
  const Expr weights = Table(planes, {n / 2 + 1}, [&](int64 k) { return k == 0 || 2 * k == n ? 1 : 2; });
  planes = PadInDim(planes * Broadcast(weights, planes->dims(), {last}), last, 0, n - (n / 2 + 1));
  return Part(TransformAlong(planes, last, true), 0, 0);
}

}  // namespace ingot::passes::decompose

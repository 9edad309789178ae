// A complex transform in stages, one for each factor of its length. A small factor's is a product with a matrix, which
// back ends run as a butterfly. A large one's is a convolution, made of transforms of an easier length.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/fourier/signals.h"

namespace ingot::ops::fourier {
namespace {

// A butterfly of this size has about as many values as there are registers.
constexpr int64 kLargestRadix = 16;
// No matrix beats a convolution above this.
constexpr int64 kLargestMatrix = 127;

// As few stages as the largest radix allows, with radices as even as the factors allow. All large factors make the
// last.
int64 NextRadix(int64 n) {
  if (n <= kLargestRadix) return n;
  const double bits = std::log2(n);
  const double even = bits / std::ceil(bits / std::log2(kLargestRadix));
  int64 radix = 1;
  for (int64 divisor = 2; radix == 1 || (divisor <= kLargestRadix && std::log2(radix) < even); ++divisor) {
    if (divisor > kLargestMatrix) return n;
    if (n % divisor == 0) radix = divisor;
  }
  return radix;
}

// In instructions for each element, with its twiddle.
double MatrixCost(int64 radix) {
  if (radix > kLargestMatrix) return INFINITY;
  const bool is_prime = radix > 2 && radix % 2 == 1 && radix != 9 && radix != 15;
  return radix > kLargestRadix ? 10 + 3.0 * static_cast<double>(radix)
                               : 10 + (is_prime ? static_cast<double>(radix) : 2.5 * std::log2(radix));
}

double CostInMatrices(int64 n) { return n == 1 ? 0 : MatrixCost(NextRadix(n)) + CostInMatrices(n / NextRadix(n)); }

// Of the lengths from `least` on that are a multiple of `unit` and have only small factors.
int64 EasiestLength(int64 least, int64 unit) {
  int64 best = 0;
  const auto cost = [](int64 n) { return static_cast<double>(n) * CostInMatrices(n); };
  for (int64 odd : {1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45}) {
    int64 length = odd * unit;
    while (length < least) length *= 2;
    if (best == 0 || cost(length) < cost(best)) best = length;
  }
  return best;
}

// The forward transform of a short list, by the same splitting into factors.
std::vector<std::complex<double>> SpectrumOf(const std::vector<std::complex<double>>& x) {
  const int64 n = std::ssize(x);
  if (n == 1) return x;
  int64 parts = 2;
  while (n % parts != 0) ++parts;
  std::vector<std::vector<std::complex<double>>> spectra(parts);
  for (int64 i = 0; i < n; ++i) spectra[i % parts].push_back(x[i]);
  for (auto& spectrum : spectra) spectrum = SpectrumOf(spectrum);
  const Roots roots(n, -1);
  std::vector<std::complex<double>> result(n);
  for (int64 k = 0; k < n; ++k) {
    for (int64 part = 0; part < parts; ++part) result[k] += roots[part * k] * spectra[part][k % (n / parts)];
  }
  return result;
}

// What multiplies a spectrum, so that transforming back convolves with the filter.
Expr ResponseTo(Expr signal, const std::vector<std::complex<double>>& filter) {
  const std::vector<std::complex<double>> spectrum = SpectrumOf(filter);
  return Factors(signal, {std::ssize(filter)},
                 [&](int64 k) { return spectrum[k] / static_cast<double>(filter.size()); });
}

Expr ByMatrix(Expr signal, int direction) {
  const Dims dims = signal->dims();
  const int64 n = dims[2];
  const Roots roots(n, direction);
  const Expr matrix = Table(signal, {2 * n, 2 * n}, [&](int64 i) {
    const int64 row = i / (2 * n);
    const int64 column = i % (2 * n);
    const std::complex<double> root = roots[row % n * (column % n)];
    return row / n == column / n ? root.real() : row < n ? -root.imag() : root.imag();
  });
  const ir::DotSpec spec{.lhs_contracting = {1},
                         .rhs_contracting = {1},
                         .result_type = signal->type(),
                         .permutation = {1, 0, 2},
                         .fourier = n <= kLargestRadix ? direction : 0};
  return Reshape(
      signal.With(signal.builder->Emit(Op::kDot, {matrix, Reshape(signal, {dims[0], 2 * n, dims[3]})}, spec)), dims);
}

// 1, g, g^2, ... for a g that reaches every other remainder. Nothing unless n is prime.
Dims PowersOfGenerator(int64 n) {
  for (int64 factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0) return {};
  }
  Dims powers;
  for (int64 g = 2; std::ssize(powers) != n - 1; ++g) {
    powers = {1};
    for (int64 power = g; power != 1; power = power * g % n) powers.push_back(power);
  }
  return powers;
}

Expr AtPositions(Expr signal, const Dims& positions) {
  const Dims& dims = signal->dims();
  const std::vector<int32> narrow(positions.begin(), positions.end());
  const ir::IndexingSpec spec{.window_dims = {0, 1, 3},
                              .collapsed_dims = {2},
                              .index_map = {2},
                              .index_vector_dim = 1,
                              .slice_sizes = {dims[0], 2, 1, dims[3]}};
  return signal.With(
      signal.builder->Emit(Op::kGather, {signal, signal.builder->Constant(Literal::R1<int32>(narrow))}, spec));
}

// Rader's algorithm: in the order of a generator's powers, all of a prime length's transform but its first row and
// column is a cyclic convolution. A second forward transform finishes that in reverse, which is the order of the
// results.
Expr ByRader(Expr signal, const Dims& powers, int direction) {
  const int64 count = std::ssize(powers);
  const Roots roots(count + 1, direction);
  std::vector<std::complex<double>> filter;
  Dims places(count + 1, count);
  for (int64 i = 0; i < count; ++i) {
    filter.push_back(roots[powers[(count - i) % count]]);
    places[powers[i]] = i;
  }
  const Expr first = Slice(signal, 2, 0, 1);
  const Expr spectrum = Transform(AtPositions(signal, powers), -1);
  const Expr rest = Transform(Multiply(spectrum, ResponseTo(signal, filter)), -1);
  const Expr sums = AtPositions(signal.With(signal.builder->Concatenate({rest, Slice(spectrum, 2, 0, 1)}, 2)), places);
  return sums + Broadcast(first, sums->dims(), {0, 1, 2, 3});
}

// exp(direction * pi i * k^2 / n), computed by the program.
Expr Chirp(Expr signal, int64 n, int direction) {
  if (n > int64{1} << 32) TooLarge("an fft's length has large factors that multiply to {}, and the limit is 2^32", n);
  const Expr k = signal.With(signal.builder->Iota(U64, {n}, 0));
  const Expr turns = Convert((k * k + n) % (2 * n), S64) - n;
  const Expr angle = Convert(turns, signal->type()) * (direction * std::numbers::pi / static_cast<double>(n));
  return Stack({Apply(Op::kCos, angle), Apply(Op::kSin, angle)}, 0);
}

// Bluestein's algorithm: since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp, which can be
// padded.
Expr ByBluestein(Expr signal, int64 padded, int direction) {
  const int64 n = signal->dims()[2];
  if (padded <= kLargestTable) {
    const Roots roots(2 * n, direction);
    std::vector<std::complex<double>> filter(padded);
    for (int64 k = 0; k < n; ++k) filter[k] = filter[(padded - k) % padded] = std::conj(roots[k * k]);
    const Expr chirp = Factors(signal, {n}, [&](int64 k) { return roots[k * k]; });
    const Expr spectrum = Transform(PadInDim(Multiply(signal, chirp), 2, 0, padded - n), -1);
    return Multiply(Slice(Transform(Multiply(spectrum, ResponseTo(signal, filter)), 1), 2, 0, n), chirp);
  }
  // Such a signal leaves the cache between stages anyway. Kept from their neighbours, the three transforms share their
  // kernels, since exchanging the parts before and after a forward one makes it an inverse one.
  const auto forward = [](Expr x) { return Apply(Op::kBarrier, Transform(Apply(Op::kBarrier, x), -1)); };
  const Expr chirp = Chirp(signal, n, direction);
  const Expr half = PadInDim(ConjugateSignal(Reshape(chirp, {1, 2, n, 1})), 2, 0, padded - n);
  const Expr filter = half + PadInDim(Reversed(Slice(half, 2, 1, padded), {2}), 2, 1, 0);
  const Expr response = Reshape(forward(filter), {2, padded}) * (1 / static_cast<double>(padded));
  const Expr spectrum = Multiply(forward(PadInDim(Multiply(signal, chirp), 2, 0, padded - n)), response);
  return Multiply(Slice(Reversed(forward(Reversed(spectrum, {1})), {1}), 2, 0, n), chirp);
}

// Of a length that is not split any further.
Expr Stage(Expr signal, int direction) {
  constexpr int64 kLanes = 16;
  const int64 n = signal->dims()[2];
  if (n <= kLargestRadix) return ByMatrix(signal, direction);
  // Without a last dimension that fills vectors, the factors of the length must.
  const bool is_wide = signal->dims()[3] % kLanes == 0;
  const int64 padded = EasiestLength(2 * n - 1, is_wide ? 1 : kLanes * kLanes);
  const double by_bluestein = (2 * CostInMatrices(padded) + 12) * static_cast<double>(padded) / static_cast<double>(n);
  const double by_rader = is_wide && n <= kLargestTable ? 2 * CostInMatrices(n - 1) + 16 : INFINITY;
  if (MatrixCost(n) <= std::min(by_bluestein, by_rader)) return ByMatrix(signal, direction);
  if (const Dims dims = signal->dims(); is_wide && dims[3] > kLanes) {
    // Narrow blocks stay in cache through the convolution's many stages.
    const Expr apart = MoveDimension(Reshape(signal, {dims[0], 2, n, dims[3] / kLanes, kLanes}), 3, 1);
    const Expr done = Stage(Reshape(apart, {dims[0] * dims[3] / kLanes, 2, n, kLanes}), direction);
    return Reshape(MoveDimension(Reshape(done, apart->dims()), 1, 3), dims);
  }
  const Dims powers = by_rader < by_bluestein ? PowersOfGenerator(n) : Dims();
  return powers.empty() ? ByBluestein(signal, padded, direction) : ByRader(signal, powers, direction);
}

}  // namespace

// Stockham's ordering: each stage moves one digit of the position into the rest, so no reordering is left at the end.
Expr Transform(Expr signal, int direction) {
  const Dims dims = signal->dims();
  for (int64 n = dims[2], rest = dims[3]; n > 1;) {
    const int64 radix = NextRadix(n);
    const int64 remaining = n / radix;
    signal = Stage(Reshape(signal, {dims[0], 2, radix, remaining * rest}), direction);
    signal = Reshape(signal, {dims[0], 2, radix, remaining, rest});
    if (remaining > 1) signal = Multiply(signal, Twiddles(signal, Roots(n, direction), Sequence(radix), remaining));
    signal = Transpose(signal, {0, 1, 3, 2, 4});
    n = remaining;
    rest *= radix;
  }
  return Reshape(signal, dims);
}

}  // namespace ingot::ops::fourier

#include "ops/fourier/signals.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace ingot::ops::fourier {

Roots::Roots(int64 n, int direction) : n_(n), step_(static_cast<int64>(std::sqrt(n)) + 1) {
  const long double angle = direction * 2 * std::numbers::pi_v<long double> / n;
  for (int64 i = 0; i < step_; ++i) {
    fine_.push_back(std::polar(1.0L, angle * i));
    coarse_.push_back(std::polar(1.0L, angle * (i * step_)));
  }
}

std::complex<double> Roots::operator[](int64 k) const {
  k %= n_;
  const std::complex<double> rounded(coarse_[k / step_] * fine_[k % step_]);
  return 4 * k % n_ == 0 ? std::complex(std::round(rounded.real()), std::round(rounded.imag())) : rounded;
}

Expr Table(Expr signal, const Dims& dims, const std::function<double(int64)>& entry) {
  Literal table = AllocateLiteral(ArrayShape(signal->type(), dims));
  for (int64 i = 0, count = Product(dims); i < count; ++i)
    SetElementBits(table, i, EncodeFloat(signal->type(), entry(i)));
  return signal.With(signal.builder->Constant(std::move(table)));
}

Expr Factors(Expr signal, const Dims& dims, const std::function<std::complex<double>(int64)>& entry) {
  const int64 count = Product(dims);
  std::vector<std::complex<double>> values(count);
  for (int64 i = 0; i < count; ++i) values[i] = entry(i);
  return Table(signal, Joined({2}, dims),
               [&](int64 i) { return i < count ? values[i].real() : values[i - count].imag(); });
}

Expr Twiddles(Expr signal, const Roots& roots, const Dims& rows, int64 columns) {
  const int64 count = std::ssize(rows);
  const auto table = [&](int64 length, int64 step) {
    return Factors(signal, {count, length}, [&](int64 i) { return roots[rows[i / length] * (i % length) * step]; });
  };
  if (count * columns <= kLargestTable) return table(columns, 1);
  const auto run = static_cast<int64>(std::bit_ceil(static_cast<uint64>(std::sqrt(columns))));
  const int64 runs = CeilDiv(columns, run);
  const Expr fine = Broadcast(table(run, 1), {1, 2, count, runs, run}, {1, 2, 4});
  return Slice(Reshape(Multiply(fine, table(runs, run)), {2, count, runs * run}), 2, 0, columns);
}

Expr ConjugateSignal(Expr signal) {
  return signal * Broadcast(Table(signal, {2}, [](int64 part) { return part == 0 ? 1 : -1; }), signal->dims(), {1});
}

Expr Multiply(Expr signal, Expr factors) {
  const auto plane = [&](int64 part) {
    return Broadcast(Part(factors, 0, part), signal->dims(), Sequence(factors->rank() - 1, 2));
  };
  return signal * plane(0) - ConjugateSignal(Reversed(signal, {1})) * plane(1);
}

}  // namespace ingot::ops::fourier

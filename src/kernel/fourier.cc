#include "kernel/fourier.h"

#include <cmath>
#include <numbers>

namespace ingot::kernel {
namespace {

using Signal = std::vector<Complex>;

Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

// The cosine and sine of k / n of a turn.
std::pair<double, double> Turn(int64 k, int64 n) {
  const long double angle = 2 * std::numbers::pi_v<long double> * (k % n) / n;
  return {std::cos(angle), std::sin(angle)};
}

Complex Rotated(const Complex& z, int64 k, int64 n) {
  if (k % n == 0) return z;
  const auto [cosine, sine] = Turn(k, n);
  if (2 * k % n == 0) return {-z.real, -z.imaginary};
  if (4 * k % n == 0) return sine > 0 ? Complex{-z.imaginary, z.real} : Complex{z.imaginary, -z.real};
  return {MulAdd(z.real, cosine, z.imaginary * -sine), MulAdd(z.real, sine, z.imaginary * cosine)};
}

// Frequencies k and n - k share their products, once the signal is folded into its even and odd parts.
Signal OfOddPrime(const Signal& x, int direction) {
  const int64 n = std::ssize(x);
  Signal result(n, x[0]);
  for (int64 j = 1; 2 * j < n; ++j) result[0] = result[0] + (x[j] + x[n - j]);
  for (int64 k = 1; 2 * k < n; ++k) {
    Complex even = x[0];
    Complex odd;
    for (int64 j = 1; 2 * j < n; ++j) {
      const auto [cosine, sine] = Turn(direction * j * k, n);
      const Complex sum = x[j] + x[n - j];
      const Complex difference = x[j] - x[n - j];
      even = {MulAdd(sum.real, cosine, even.real), MulAdd(sum.imaginary, cosine, even.imaginary)};
      odd = j == 1
                ? Complex{difference.imaginary * -sine, difference.real * sine}
                : Complex{MulAdd(difference.imaginary, -sine, odd.real), MulAdd(difference.real, sine, odd.imaginary)};
    }
    result[k] = even + odd;
    result[n - k] = even - odd;
  }
  return result;
}

}  // namespace

// Cooley and Tukey's split of n into `parts` interleaved signals.
Signal Fourier(Signal signal, int direction) {
  const int64 n = std::ssize(signal);
  if (n == 1) return signal;
  if (n == 2) return {signal[0] + signal[1], signal[0] - signal[1]};
  int64 parts = n > 4 && n % 4 == 0 ? 4 : 2;
  while (n % parts != 0) ++parts;
  if (parts == n) return OfOddPrime(signal, direction);
  const int64 length = n / parts;
  std::vector<Signal> spectra(parts);
  for (int64 j = 0; j < n; ++j) spectra[j % parts].push_back(signal[j]);
  for (Signal& spectrum : spectra) spectrum = Fourier(std::move(spectrum), direction);
  for (int64 k = 0; k < length; ++k) {
    Signal column;
    for (int64 p = 0; p < parts; ++p) column.push_back(Rotated(spectra[p][k], direction * p * k, n));
    column = Fourier(std::move(column), direction);
    for (int64 p = 0; p < parts; ++p) signal[p * length + k] = column[p];
  }
  return signal;
}

}  // namespace ingot::kernel

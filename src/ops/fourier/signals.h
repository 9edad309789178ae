// Complex signals as [block, part, position, rest]: blocks that each go through all stages while in cache, real and
// imaginary planes, and a last dimension to vectorize. Factors are [part, ...].
#pragma once

#include <complex>

#include "ops/expr.h"

namespace ingot::ops::fourier {

// A larger table is computed by the program, so that compiling takes no longer for a longer signal.
inline constexpr int64 kLargestTable = 1 << 14;

// exp(direction * 2 pi i * k / n), as the product of entries of two short tables.
class Roots {
 public:
  Roots(int64 n, int direction);
  std::complex<double> operator[](int64 k) const;

 private:
  int64 n_;
  int64 step_;
  std::vector<std::complex<long double>> fine_;
  std::vector<std::complex<long double>> coarse_;
};

// Constants of the signal's type, from the value at each row-major position.
Expr Table(Expr signal, const Dims& dims, const std::function<double(int64)>& entry);
Expr Factors(Expr signal, const Dims& dims, const std::function<std::complex<double>(int64)>& entry);
// The factors roots[row * column], for these rows and the columns below `columns`.
Expr Twiddles(Expr signal, const Roots& roots, const Dims& rows, int64 columns);

Expr ConjugateSignal(Expr signal);
// The factors have the signal's dimensions from its positions on, and are the same along those that they lack.
Expr Multiply(Expr signal, Expr factors);

// The sums, without the inverse's division by the length.
Expr Transform(Expr signal, int direction);

}  // namespace ingot::ops::fourier

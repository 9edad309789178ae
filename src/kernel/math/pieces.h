// What the math functions are made of.
#pragma once

#include <cmath>
#include <span>

#include "kernel/builder.h"
#include "kernel/floats.h"

namespace ingot::kernel::math {

using Coefficients = std::span<const double>;

inline const Target& TargetOf(Value x) { return x.builder().target(); }
// One number or the other, by the type of `x`.
inline double ByType(Value x, double for_f32, double for_f64) { return IsF32(x) ? for_f32 : for_f64; }

// For the functions that are written for f64 alone.
inline Value ThroughF64(Value (*function)(Value), Value x) {
  return Convert(function(Convert(x, Scalar::kF64)), Scalar::kF32);
}
inline Value ThroughF64(Value (*function)(Value, Value), Value x, Value y) {
  return Convert(function(Convert(x, Scalar::kF64), Convert(y, Scalar::kF64)), Scalar::kF32);
}

// Limits that let NaN through.
inline Value AtMost(Value x, double limit) { return Min(limit, x); }
inline Value AtLeast(Value x, double limit) { return Max(limit, x); }

Value Polynomial(Value x, Coefficients coefficients);
Value Polynomial(Value x, Coefficients for_f32, Coefficients for_f64);
// x + x^3 P(x^2)
Value OddPolynomial(Value x, Coefficients for_f32, Coefficients for_f64);

// Whether Piecewise is the fast way for this value.
bool PrefersPieces(Value x);
// Evaluates a table of pieces (see coefficients.h) at x >= 0. Past the last piece, x stays at its end.
Value Piecewise(Value x, Coefficients table, double step);

// The integer nearest to x * factor, which must be below 2^22 in magnitude.
struct Rounded {
  Value value;
  Value low_bits;  // an integer whose low 22 bits are those of the value
};
Rounded RoundProduct(Value x, double factor);

// x * 2^n, rounded once, for a whole n of at most 1.9 times the type's largest exponent in magnitude.
Value TimesPowerOfTwo(Value x, Value n);
// 2^(n + offset), for a whole n, where that is a normal number. It is cheaper, and any value for NaN.
Value PowerOfTwo(Value n, int offset = 0);

// x = mantissa * 2^exponent, with the mantissa in [0.75, 1.5). For zero the exponent is -inf, and for infinity +inf.
// For a negative number or NaN, at least one of the two is NaN.
struct Decomposed {
  Value mantissa;
  Value exponent;
};
Decomposed Decompose(Value x);

// An unevaluated sum, with about twice the precision of its parts.
struct Pair {
  Value high;
  Value low;
};
Pair ExactProduct(Value a, Value b);
// `a` is zero or has at least the exponent of `b`.
Pair ExactSum(Value a, Value b);

// x = n ln 2 + r, with |r| <= ln(2) / 2.
struct ExpArgument {
  Value n;
  Value r;
};
ExpArgument ReduceByLn2(Value x);
// exp(r), for such an r.
Value ExpOfReduced(Value r);
// exp(x), for x <= 0 or NaN.
Value ExpOfNegative(Value x);

// For |r| <= pi / 4.
Value SinOfReduced(Value r);
Value CosOfReduced(Value r);

}  // namespace ingot::kernel::math

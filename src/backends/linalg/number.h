// Real and complex arithmetic in kernel IR, so that an algorithm is written once for both.
#pragma once

#include "kernel/builder.h"

namespace ingot::linalg {

using kernel::Opcode;
using kernel::Operand;
using kernel::Scalar;
using kernel::Value;

// A real number has no imaginary part, and pays for none.
struct Number {
  Value re;
  Value im;

  Number() = default;
  Number(Value real, Value imaginary = {}) : re(real), im(imaginary) {}

  // As friends, these are not candidates for two Values.
  friend Number operator+(Number a, Number b) { return {a.re + b.re, a.im && b.im ? a.im + b.im : a.im ? a.im : b.im}; }
  friend Number operator-(Number a, Number b) { return a + -b; }
  friend Number operator-(Number a) { return {-a.re, a.im ? -a.im : Value()}; }
  friend Number operator*(Number a, Number b) { return a.Times(b); }
  friend Number operator/(Number a, Number b) { return a.Over(b); }

 private:
  Number Times(Number b) const;
  Number Over(Number b) const;
};

// c + a b, and c - a b.
Number AddProduct(Number c, Number a, Number b);
Number SubtractProduct(Number c, Number a, Number b);

Number Where(Value condition, Number a, Number b);
inline Number Conjugate(Number a) { return {a.re, a.im ? -a.im : Value()}; }
inline Value Squared(Number a) { return a.im ? MulAdd(a.im, a.im, a.re * a.re) : a.re * a.re; }
// |re| + |im|, which serves to compare sizes.
inline Value Size(Number a) { return a.im ? Abs(a.re) + Abs(a.im) : Abs(a.re); }
inline Value CopySign(Operand magnitude, Value sign) { return Apply(Opcode::kCopySign, {magnitude, sign}); }
// Of a number whose squares are in range.
Number ComplexRoot(Number a);

// The greatest power of two that is at most the size, and its inverse. Both are kept normal, so scaling is exact.
Value PowerOfTwo(Value size);
Value InversePowerOfTwo(Value size);

struct FloatLimits {
  double epsilon;  // between 1 and the next number
  double tiny;     // the least normal number
};
FloatLimits LimitsOf(Scalar scalar);

}  // namespace ingot::linalg

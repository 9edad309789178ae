// Math functions of f32 and f64 scalars and vectors. docs/numerics.md has their measured errors.
#pragma once

#include "kernel/builder.h"

namespace ingot::kernel::math {

// exponential.cc
Value Exp(Value x);
Value Expm1(Value x);
Value Logistic(Value x);
Value Tanh(Value x);
Value Sinh(Value x);
Value Cosh(Value x);

// logarithm.cc
Value Log(Value x);
Value Log1p(Value x);
Value Asinh(Value x);
Value Acosh(Value x);
Value Atanh(Value x);

// power.cc
Value Pow(Value x, Value y);
Value Rsqrt(Value x);
Value Cbrt(Value x);

// trigonometry.cc
Value Sin(Value x);
Value Cos(Value x);
Value Tan(Value x);
Value Asin(Value x);
Value Acos(Value x);
Value Atan(Value x);
Value Atan2(Value y, Value x);

// error_function.cc
Value Erf(Value x);
Value Erfc(Value x);
Value ErfInv(Value x);

// special.cc
Value Lgamma(Value x);
Value Digamma(Value x);
Value Zeta(Value s, Value q);
Value Polygamma(Value n, Value x);
Value BesselI1e(Value x);

}  // namespace ingot::kernel::math

// The functions that the C library lacks, in extended precision. Poles without a sign give NaN, as in XLA.
#pragma once

namespace ingot::interpreter {

long double ErfInv(long double x);
long double Digamma(long double x);
// exp(-|x|) times the modified Bessel function of the first kind and order 1.
long double BesselI1e(long double x);
// Hurwitz's: the sum of (q + k)^-s over k = 0, 1, ...
long double Zeta(long double s, long double q);
long double Polygamma(long double n, long double x);

}  // namespace ingot::interpreter

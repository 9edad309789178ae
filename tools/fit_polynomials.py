#!/usr/bin/env python3
"""Fits the polynomials of the math functions, and prints src/kernel/math/coefficients.h.

usage: tools/fit_polynomials.py | clang-format > src/kernel/math/coefficients.h

Each fit is weighted least squares on Chebyshev nodes, reweighted towards the minimax solution (Lawson's algorithm).
The coefficients are rounded one at a time, lowest first, and the rest are fitted again to make up for it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from mpmath import mp

mp.dps = 90

Real = Any  # mpmath has no type annotations
Function = Callable[[Real], Real]

F32, F64 = 24, 53  # bits of precision
PIECES = 32


@dataclass(frozen=True)
class Fit:
    """Approximates `target` on [low, high], so that `weight` times the error is below 2^-bits."""

    target: Function
    low: Real
    high: Real
    weight: Function | None = None  # by default, the error is relative
    bits: float = 0
    precision: int = F64  # of the coefficients


def rounded(value: Real, precision: int) -> Real:
    with mp.workprec(precision):
        return +value


class Samples:
    def __init__(self, fit: Fit, count: int) -> None:
        middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
        self.xs = [middle + radius * mp.cospi((i + mp.mpf(0.5)) / count) for i in range(count)]
        self.ys = [fit.target(x) for x in self.xs]
        self.weights = [abs(fit.weight(x) if fit.weight else 1 / y) for x, y in zip(self.xs, self.ys, strict=True)]
        self.emphasis = [mp.one] * count

    def errors(self, coefficients: list[Real]) -> list[Real]:
        points = zip(self.xs, self.ys, self.weights, strict=True)
        return [abs(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in points]

    def solve(self, size: int, precision: int | None = None) -> list[Real]:
        """Least squares by the normal equations, which the working precision can afford."""
        terms = [e * w * w for e, w in zip(self.emphasis, self.weights, strict=True)]
        moments, right = [], []
        for _ in range(2 * size - 1):
            moments.append(mp.fsum(terms))
            right.append(mp.fdot(terms, self.ys))
            terms = [t * x for t, x in zip(terms, self.xs, strict=True)]
        rows = [[*moments[i : i + size], right[i]] for i in range(size)]
        # Eliminating from the highest power down leaves each row with the best value for its coefficient, given the
        # lower ones, whatever their rounding was.
        for i in reversed(range(size)):
            for j in range(i):
                factor = rows[j][i] / rows[i][i]
                rows[j] = [a - factor * b for a, b in zip(rows[j], rows[i], strict=True)]
        solution: list[Real] = []
        for i, row in enumerate(rows):
            value = (row[size] - mp.fdot(row[:i], solution)) / row[i]
            solution.append(rounded(value, precision) if precision else value)
        return solution

    def minimax(self, size: int, precision: int) -> list[Real]:
        self.emphasis = [mp.one] * len(self.xs)
        for _ in range(6):
            self.emphasis = [e * error for e, error in zip(self.emphasis, self.errors(self.solve(size)), strict=True)]
        return self.solve(size, precision)


def lowest_degree(fit: Fit) -> list[Real]:
    samples = Samples(fit, 96)
    size = 2
    while max(samples.errors(samples.solve(size))) > 1.5 * 2.0**-fit.bits:  # reweighting gains about that factor
        size += 1
    return samples.minimax(size, fit.precision)


def array(name: str, values: list[Real], precision: int = F64) -> str:
    numbers = ", ".join(f"{float(v):.9g}" if precision == F32 else repr(float(v)) for v in values)
    return f"inline constexpr double {name}[] = {{{numbers}}};"


def polynomial(name: str, comment: str, fit: Fit, f32: Fit | None = None) -> str:
    lines = [f"// {comment}"]
    if f32:
        lines.append(array(f"{name}32", lowest_degree(replace(f32, precision=F32, bits=f32.bits or F32 + 2)), F32))
    lines.append(array(f"{name}64", lowest_degree(replace(fit, bits=fit.bits or F64 + 2))))
    return "\n".join(lines)


def both(name: str, comment: str, fit: Fit) -> str:
    return polynomial(name, comment, fit, fit)


def piecewise(name: str, comment: str, function: Function, step: float, degree: int) -> str:
    """One polynomial in x - i * step around each multiple of `step`; all constant terms come first."""
    pieces = []
    for i in range(PIECES):
        low, high = (0 if i == 0 else -0.501 * step), 0.501 * step

        def shifted(t: Real, center: float = i * step) -> Real:
            return function(center + t)

        if shifted(mp.zero) == 0:  # keeps the zero exact
            pieces.append([0, *Samples(Fit(lambda t: function(t) / t, low, high), 32).minimax(degree, F32)])
        else:
            pieces.append(Samples(Fit(shifted, low, high), 32).minimax(degree + 1, F32))
    table = [piece[power] for power in range(degree + 1) for piece in pieces]
    return f"// {comment}\ninline constexpr double {name}Step = {step};\n{array(name, table, F32)}"


def parts(name: str, comment: str, value: Real, precisions: list[int]) -> str:
    values: list[Real] = []
    for precision in precisions:
        values.append(rounded(value - mp.fsum(values), precision))
    return f"// {comment}\n{array(name, values)}"


def odd_tail(function: Function, high: Real, terms: int = 1, slope: Real = 1) -> Fit:
    """P for function(x) = slope * x + x * z^terms * P(z), with z = x^2."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - slope) / z**terms,
        0,
        mp.mpf(high) ** 2,
        lambda z: z**terms * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def exponentials() -> Iterator[str]:
    edge = mp.ln2 / 2 * 1.001
    exp = Fit(lambda r: (mp.expm1(r) - r) / r**2, -edge, edge, lambda r: r**2 / mp.exp(r))
    expm1 = replace(exp, weight=lambda r: r**2 / mp.expm1(r))
    yield parts("kLn2Parts32", "ln 2, with a first part that multiplies any exponent exactly.", mp.ln2, [15, F32])
    yield parts("kLn2Parts64", "Likewise.", mp.ln2, [41, F64])
    yield both("kExp", "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2.", exp)
    yield both("kExpm1", "The same, with the error relative to exp(r) - 1.", expm1)
    exp2 = Fit(lambda r: (2**r - 1) / r, -0.5, 0.5, lambda r: r / 2**r, bits=28.5)
    yield polynomial("kRoughExp2", "2^r = 1 + r P(r), for |r| <= 1/2, as far as f32 needs it.", exp2)
    yield both("kSinh", "sinh(x) = x + x^3 P(x^2), for |x| <= 1.", odd_tail(mp.sinh, 1))
    yield piecewise("kTanhPieces", "tanh(x).", mp.tanh, 0.3125, 6)


def logarithms() -> Iterator[str]:
    log = Fit(lambda f: (mp.log1p(f) - f) / f**2, -0.25, 0.5, lambda f: f**2 / mp.log1p(f), bits=24.5, precision=F32)
    yield f"// log(1 + f) = f + f^2 P(f), for -1/4 <= f <= 1/2.\n{array('kLog32', lowest_degree(log), F32)}"
    log2 = Fit(lambda f: mp.log1p(f) / mp.ln2 / f, -0.25, 0.5, bits=32)
    yield polynomial("kRoughLog2", "log2(1 + f) = f P(f) on the same range, as far as pow needs it in f32.", log2)
    twice = odd_tail(lambda s: 2 * mp.atanh(s), 0.2, slope=2)
    yield polynomial("kLog", "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 1/5.", twice)
    fine = Fit(lambda z: (twice.target(z) - mp.mpf(2) / 3) / z, 0, twice.high, lambda z: z * z / 2, bits=66)
    yield polynomial("kFineLog", "The same as 2 s + 2/3 s^3 + s^5 P(s^2), as far as pow needs it in f64.", fine)
    yield parts("kTwoThirds", "2/3.", mp.mpf(2) / 3, [F64, F64])


def trigonometry() -> Iterator[str]:
    edge = mp.pi / 4 * 1.02
    yield parts("kHalfPiParts32", "pi / 2.", mp.pi / 2, [F32] * 3)
    yield parts("kHalfPiParts64", "Likewise.", mp.pi / 2, [F64] * 3)
    yield parts("kHalfPiShortParts", "Likewise, for exact products without FMA.", mp.pi / 2, [30, 30, 30, F64])
    with mp.workprec(1400):
        bits = int(mp.floor(2 / mp.pi * 2 ** (64 * 20)))
    words = ", ".join(f"{bits >> 64 * (20 - i) & 2**64 - 1:#018x}" for i in range(21))
    comment = "The bits of 2 / pi, from 64 places before the point."
    yield f"// {comment}\ninline constexpr uint64 kTwoOverPiBits[] = {{{words}}};"
    yield both("kSin", "sin(r) = r + r^3 P(r^2), for |r| <= pi / 4.", odd_tail(mp.sin, edge))
    cos = Fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, edge**2, lambda z: z)
    yield both("kCos", "cos(r) = 1 + r^2 P(r^2).", cos)
    yield both("kTan", "tan(r) = r + r^3 P(r^2).", odd_tail(mp.tan, edge))
    yield both("kAsin", "asin(x) = x + x^3 P(x^2), for |x| <= 1/2.", odd_tail(mp.asin, 0.5))
    yield both("kAtan", "atan(x) = x + x^3 P(x^2), for |x| <= 1.", odd_tail(mp.atan, 1))


def error_functions() -> Iterator[str]:
    def scaled_erfc(x: Real) -> Real:
        return mp.erfc(x) * mp.exp(x * x)

    def by_ratio(u: Real) -> Real:
        x = 4 * (u + 0.5) / (0.5 - u)
        return scaled_erfc(x) * (1 + 2 * x)

    def inverse(w: Real) -> Real:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    yield both("kErf", "erf(x) = x + x P(x^2), for |x| <= 1.", odd_tail(mp.erf, 1, terms=0))
    tail = Fit(lambda t: mp.log(mp.erfc(t + 1)), 0, 5, lambda t: mp.erfc(t + 1))
    yield polynomial("kErfTail", "erf(x) = 1 - exp(P(x - 1)), from 1 to 4 or 6.", tail, replace(tail, high=3))
    yield piecewise("kErfPieces", "erf(x).", mp.erf, 0.125, 5)
    ratio = Fit(by_ratio, -0.5, 0.375)
    comment = "erfc(x) exp(x^2) (1 + 2 x) = P(x / (x + 4) - 1/2), from 0 until erfc underflows."
    yield polynomial("kErfc", comment, ratio, replace(ratio, high=0.22))
    yield piecewise("kErfcPieces", "erfc(x) exp(x^2).", scaled_erfc, 0.328125, 6)
    center = Fit(lambda t: inverse(t + 3), -3, 3)
    yield both("kErfInv", "erfinv(x) = x P(w - 3), for w = -log(1 - x^2) <= 6.", center)
    far = Fit(lambda t: inverse((t + 4) ** 2), -1.56, 2.01)
    yield polynomial("kErfInvTail", "erfinv(x) = x P(sqrt(w) - 4) beyond.", far, replace(far, high=0))


def gamma_and_bessel() -> Iterator[str]:
    def stirling(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x

    def digamma_rest(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.digamma(x) - mp.log(x) + 0.5 / x) / z

    root = mp.findroot(mp.digamma, 1.46)
    yield polynomial(
        "kLgammaAt1", "lgamma(1 + t) = t P(t), for |t| <= 1/2.", Fit(lambda t: mp.loggamma(1 + t) / t, -0.5, 0.5)
    )
    yield polynomial("kLgammaAt2", "lgamma(2 + t) = t P(t).", Fit(lambda t: mp.loggamma(2 + t) / t, -0.5, 0.5))
    comment = "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, for x >= 8."
    yield polynomial("kStirling", comment, Fit(stirling, 0, 1 / 64, lambda z: mp.sqrt(z) / 8))
    yield parts("kDigammaRoot", "The positive zero of digamma.", root, [F64, F64])
    near = Fit(lambda t: mp.digamma(t + 1.5) / (t + 1.5 - root), -0.5, 0.5)
    yield polynomial("kDigamma", "digamma(x) = (x - root) P(x - 3/2), for 1 <= x <= 2.", near)
    comment = "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2, for x >= 8."
    yield polynomial("kDigammaTail", comment, Fit(digamma_rest, 0, 1 / 64, lambda z: z / 2))
    terms = [mp.bernoulli(2 * k) / mp.factorial(2 * k) for k in range(1, 13)]
    yield f"// B(2k) / (2k)!, from k = 1.\n{array('kEulerMaclaurin', terms)}"
    small = Fit(lambda z: mp.besseli(1, mp.sqrt(z)) / mp.sqrt(z), 0, 64)
    yield polynomial("kBesselI1", "I1(x) = x P(x^2), for |x| <= 8.", small)
    large = Fit(lambda t: mp.besseli(1, 8 / (t + 0.5)) * mp.exp(-8 / (t + 0.5)) * mp.sqrt(8 / (t + 0.5)), -0.5, 0.5)
    yield polynomial("kBesselI1Tail", "I1(x) exp(-x) sqrt(x) = P(8 / x - 1/2), for x >= 8.", large)


def main() -> None:
    print("// Written by tools/fit_polynomials.py. Coefficients start at the constant term.")
    print('#pragma once\n\n#include "ingot/types.h"\n\nnamespace ingot::kernel::math {\n')
    print("// A table of pieces holds this many polynomials in f32, one around each multiple of its step.")
    print(f"inline constexpr int kPieces = {PIECES};\n")
    for family in (exponentials, logarithms, trigonometry, error_functions, gamma_and_bessel):
        for definition in family():
            print(definition, end="\n\n", flush=True)
    print("}  // namespace ingot::kernel::math")


if __name__ == "__main__":
    main()

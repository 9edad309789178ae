#include "interpreter/special_functions.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace ingot::interpreter {
namespace {

using Wide = long double;

constexpr Wide kPi = std::numbers::pi_v<Wide>;
constexpr Wide kNan = std::numeric_limits<Wide>::quiet_NaN();
constexpr Wide kInfinity = std::numeric_limits<Wide>::infinity();
// Not Wide's epsilon: where that is a quad's, asymptotic series diverge before their terms are so small.
constexpr Wide kNegligible = 0x1p-65L;

// The Bernoulli numbers B2, B4, ...
constexpr std::array<Wide, 10> kBernoulli = {1.0L / 6,       -1.0L / 30,      1.0L / 42, -1.0L / 30,
                                             5.0L / 66,      -691.0L / 2730,  7.0L / 6,  -3617.0L / 510,
                                             43867.0L / 798, -174611.0L / 330};

bool IsWhole(Wide x) { return x == std::floor(x); }
bool IsEven(Wide x) { return std::fmod(x, 2) == 0; }

// The sum of ((q + k) * scale)^-s: direct terms until Euler and Maclaurin's series for the rest converges fast.
Wide ZetaOfPositive(Wide s, Wide q, Wide scale = 1) {
  Wide sum = 0;
  while (q < 20 + 2 * s) {
    const Wide term = std::pow(q * scale, -s);
    sum += term;
    if (term * (1 + q / (s - 1)) <= sum * kNegligible) return sum;
    q += 1;
  }
  const Wide power = std::pow(q * scale, -s);
  if (power == 0) return sum + std::pow(q * scale, 1 - s) / scale / (s - 1);
  sum += power * (q / (s - 1) + 0.5L);
  Wide factor = power * s / (2 * q);
  Wide order = 2;
  for (Wide bernoulli : kBernoulli) {
    sum += bernoulli * factor;
    factor *= (s + order - 1) * (s + order) / ((order + 1) * (order + 2) * q * q);
    order += 2;
  }
  return sum;
}

}  // namespace

Wide ErfInv(Wide x) {
  const Wide magnitude = std::fabs(x);
  if (!(magnitude < 1)) return magnitude == 1 ? x * kInfinity : kNan;
  // Halley's iteration, from a start that is within 15% everywhere.
  Wide y = std::sqrt(-std::log1p(-magnitude * magnitude)) * (magnitude < 0.999L ? 0.89L : 0.95L);
  for (int step = 0; step < 20; ++step) {
    const Wide residual = magnitude < 0.5L ? std::erf(y) - magnitude : (1 - magnitude) - std::erfc(y);
    const Wide newton = residual * std::sqrt(kPi) / 2 * std::exp(y * y);
    y -= newton / (1 + y * newton);
    if (std::fabs(newton) <= y * 1e-10L) break;
  }
  return std::copysign(y, x);
}

Wide Digamma(Wide x) {
  if (x <= 0) return IsWhole(x) ? kNan : Digamma(1 - x) - kPi / std::tan(kPi * (x - std::round(x)));
  Wide sum = 0;
  while (x < 20) {
    sum -= 1 / x;
    x += 1;
  }
  sum += std::log(x) - 1 / (2 * x);
  Wide power = 1;
  Wide order = 0;
  for (Wide bernoulli : kBernoulli) {
    power *= x * x;
    order += 2;
    sum -= bernoulli / (order * power);
  }
  return sum;
}

Wide BesselI1e(Wide x) {
  const Wide magnitude = std::fabs(x);
  const bool small = magnitude <= 30;  // the power series; otherwise the asymptotic one
  Wide term = small ? magnitude / 2 * std::exp(-magnitude) : 1 / std::sqrt(2 * kPi * magnitude);
  Wide sum = term;
  for (int step = 1; std::fabs(term) > sum * kNegligible; ++step) {
    const Wide k = step;
    term *= small ? x * x / (4 * k * (k + 1)) : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * magnitude);
    sum += term;
  }
  return std::copysign(sum, x);
}

Wide Zeta(Wide s, Wide q) {
  if (s == 1) return kInfinity;
  if (!(s > 1) || std::isnan(q)) return kNan;
  if (q > 0) return std::isinf(s) ? std::pow(q, -s) : ZetaOfPositive(s, q);
  if (!IsWhole(s) || std::isinf(s)) return kNan;
  if (IsWhole(q)) return IsEven(s) ? kInfinity : kNan;
  // The terms with a negative base are the difference of two more such sums.
  const Wide above = q - std::floor(q);
  const Wide sign = IsEven(s) ? 1 : -1;
  return (ZetaOfPositive(s, above) + sign * ZetaOfPositive(s, std::ceil(q) - q)) - sign * ZetaOfPositive(s, 1 - q);
}

Wide Polygamma(Wide n, Wide x) {
  if (n < 0 || std::isinf(n) || !IsWhole(n) || std::isnan(x)) return kNan;
  if (n == 0) return Digamma(x);
  const Wide sign = IsEven(n) ? -1 : 1;
  if (n <= 170) return sign * std::tgamma(n + 1) * Zeta(n + 1, x);
  // The factorial goes into each term, so that neither leaves the range by itself.
  if (x > 0) return sign * ZetaOfPositive(n + 1, x, std::exp(-std::lgamma(n + 1) / (n + 1)));
  // The nearest pole overflows a double, unless the two beside x cancel.
  if (!IsEven(n)) return kInfinity;
  if (IsWhole(x)) return kNan;
  return IsWhole(2 * x) ? Polygamma(n, 1 - x) : std::copysign(kInfinity, std::round(x) - x);
}

}  // namespace ingot::interpreter

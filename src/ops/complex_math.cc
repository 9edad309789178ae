// The functions work in f64 whatever the operands are, and follow C's Annex G on branch cuts and signed zeros. The
// inverse trigonometric ones and tanh use the identities in Kahan, "Branch cuts for complex elementary functions".
#include "ops/complex_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"

namespace ingot::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNearOverflow = 0x1p1020;
constexpr double kSquareOverflows = 0x1p500;
constexpr double kExpOverflows = 700;

Expr Abs(Expr x) { return Apply(Op::kAbs, x); }
Expr Sqrt(Expr x) { return Apply(Op::kSqrt, x); }
Expr Exp(Expr x) { return Apply(Op::kExp, x); }
Expr Log(Expr x) { return Apply(Op::kLog, x); }
Expr Log1p(Expr x) { return Apply(Op::kLog1p, x); }
Expr Sin(Expr x) { return Apply(Op::kSin, x); }
Expr Cos(Expr x) { return Apply(Op::kCos, x); }
Expr Atan2(Expr y, Expr x) { return Apply(Op::kAtan2, y, x); }
Expr IsInfinite(Expr x) { return Equal(Abs(x), kInfinity); }
Expr SignOf(Expr x) { return Where(Less(Bitcast(x, S64), 0), -1, Full(x, 1)); }
Expr CopySign(Expr magnitude, Expr sign) { return Abs(magnitude) * SignOf(sign); }
// A product in which zero wins over infinity and NaN.
Expr Scaled(Expr x, Expr factor) {
  return Where(Equal(factor, 0), factor * SignOf(x), Where(Equal(x, 0), x * SignOf(factor), x * factor));
}

Pair Choose(Expr condition, Pair z, Pair w) { return {Where(condition, z.re, w.re), Where(condition, z.im, w.im)}; }
Pair Converted(Pair z, PrimitiveType type) { return {Convert(z.re, type), Convert(z.im, type)}; }
Pair Constant(Pair like, double value) { return {Full(like.re, value), Full(like.re, 0)}; }
Pair Times(Pair z, Term factor) { return {z.re * factor, z.im * factor}; }
Pair TimesI(Pair z) { return {-z.im, z.re}; }
Pair OverI(Pair z) { return {z.im, -z.re}; }
Pair Add(Pair z, Pair w) { return {z.re + w.re, z.im + w.im}; }
Pair Multiply(Pair z, Pair w) { return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re}; }
Expr Is(Pair z, double value) { return Equal(z.re, value) & Equal(z.im, 0); }
Expr IsInfinite(Pair z) { return IsInfinite(z.re) | IsInfinite(z.im); }

// A magnitude as larger * sqrt(1 + ratio^2), which cannot overflow on the way.
struct Sides {
  Expr larger, smaller, ratio;

  explicit Sides(Pair z)
      : larger(Max(Abs(z.re), Abs(z.im))),
        smaller(Min(Abs(z.re), Abs(z.im))),
        ratio(Where(Equal(larger, smaller), 1, smaller / larger)) {}
};

// A power of two that, raised to `power`, moves z away from overflow and from the subnormal numbers.
Expr SafeScale(Pair z, int power = 1) {
  const Expr larger = Sides(z).larger;
  return Where(Less(kNearOverflow, larger), power == 1 ? 0.25 : 0.5,
               Where(Less(larger, 0x1p60 / kNearOverflow), std::ldexp(1.0, 120 / power), Full(larger, 1)));
}

Expr Hypot(Pair z) {
  const Sides sides(z);
  return Where(IsInfinite(z), kInfinity, sides.larger * Sqrt(1 + sides.ratio * sides.ratio));
}

Expr LogMagnitude(Pair z) {
  const auto [larger, smaller, ratio] = Sides(z);
  const Expr near_one = Less(0.5, larger) & Less(larger, 2);
  const Expr excess = Where(near_one, (larger - 1) * (larger + 1) + smaller * smaller, ratio * ratio);
  return Where(IsInfinite(z), kInfinity, Where(near_one, 0, Log(larger)) + 0.5 * Log1p(excess));
}

// Smith's algorithm.
Pair Divide(Pair z, Pair w) {
  const Expr upright = AtMost(Abs(w.im), Abs(w.re));
  const Expr above = SafeScale(z);
  const Expr below = SafeScale(w);
  const auto [a, b] = Times(Choose(upright, z, OverI(z)), above);
  const auto [c, d] = Times(Choose(upright, w, OverI(w)), below);
  const Expr ratio = Where(IsInfinite(d), SignOf(c) * SignOf(d), d / c);
  const Expr divisor = c + d * ratio;
  return Choose(Is(w, 0), {z.re / w.re, z.im / w.re},
                Times({(a + b * ratio) / divisor, (b - a * ratio) / divisor}, below / above));
}

Pair Sqrt(Pair z) {
  const Expr scale = SafeScale(z, 2);
  const Pair scaled = Times(z, scale * scale);
  const Expr major = Sqrt(0.5 * (Abs(scaled.re) + Hypot(scaled))) / scale;
  const Expr minor = Where(Is(z, 0), 0, Abs(z.im) / (2 * major));
  const Pair root = Choose(Less(z.re, 0), {minor, major}, {major, minor});
  return Choose(IsInfinite(z.im), {Abs(z.im), z.im}, {root.re, CopySign(root.im, z.im)});
}

Pair Exp(Pair z) {
  // In two factors when large, since a small sine may bring the product back into range.
  const Expr large = Less(kExpOverflows, z.re);
  const Expr first = Exp(Where(large, 0.5 * z.re, z.re));
  const Expr second = Where(large, first, 1);
  const Expr angle = Where(Equal(z.re, -kInfinity) & ~Apply(Op::kIsFinite, z.im), 0, z.im);
  const Expr re = first * Cos(angle) * second;
  return {Where(Equal(z.re, kInfinity) & ~Equal(re, re), kInfinity, re),
          Where(Equal(angle, 0), angle, first * Sin(angle) * second)};
}

Pair Expm1(Pair z) {
  const Pair power = Exp(z);
  const Expr half = Sin(0.5 * z.im);
  return {Where(Less(Abs(z.re), 1), Apply(Op::kExpm1, z.re) * Cos(z.im) - 2 * half * half, power.re - 1), power.im};
}

Pair Log(Pair z) { return {LogMagnitude(z), Atan2(z.im, z.re)}; }

Pair Log1p(Pair z) {
  const Pair plain = Log(Pair{z.re + 1, z.im});
  return {Where(Less(Sides(z).larger, 0.5), 0.5 * Log1p(z.re * (2 + z.re) + z.im * z.im), plain.re), plain.im};
}

Pair Logistic(Pair z) {
  const Expr negative = Less(z.re, 0);
  const Pair power = Exp(Choose(negative, z, {-z.re, -z.im}));
  return Divide(Choose(negative, power, Constant(z, 1)), {power.re + 1, power.im});
}

Pair Hyperbolic(Op op, Pair z) {
  const Expr large = Less(kExpOverflows, Abs(z.re));
  const Expr second = Where(large, Exp(0.5 * Abs(z.re)), 1);
  const Expr cosh = Where(large, 0.5 * second, Apply(Op::kCosh, z.re));
  const Expr sinh = Where(large, CopySign(cosh, z.re), Apply(Op::kSinh, z.re));
  const Expr re = Scaled(second, Scaled(op == Op::kSinh ? sinh : cosh, Cos(z.im)));
  return {Where(IsInfinite(z.re) & ~Equal(re, re), kInfinity, re),
          Scaled(second, Scaled(op == Op::kSinh ? cosh : sinh, Sin(z.im)))};
}

Pair Tanh(Pair z) {
  const Expr tangent = Apply(Op::kTan, z.im);
  const Expr secant_squared = 1 + tangent * tangent;
  const Expr sinh = Apply(Op::kSinh, z.re);
  const Expr divisor = 1 + secant_squared * sinh * sinh;
  const Pair moderate = {Where(Equal(z.re, 0), z.re, secant_squared * Sqrt(1 + sinh * sinh) * sinh / divisor),
                         Where(Equal(z.im, 0), z.im, tangent / divisor)};
  const Expr defined = IsInfinite(z.re) | Apply(Op::kIsFinite, z.im);
  const Pair saturated = {SignOf(z.re), Scaled(4 * tangent / secant_squared, Exp(-2 * Abs(z.re)))};
  return Choose(Less(22, Abs(z.re)) & defined, saturated, moderate);
}

Pair AsinOrAcos(Op op, Pair z) {
  const Pair below = Sqrt(Pair{1 - z.re, -z.im});
  const Pair above = Sqrt(Pair{1 + z.re, z.im});
  const Expr huge = Less(kSquareOverflows, Abs(z.re)) | Less(kSquareOverflows, Abs(z.im));
  const Expr height = Where(huge, CopySign(LogMagnitude(z) + std::numbers::ln2, z.im),
                            Apply(Op::kAsinh, below.re * above.im - below.im * above.re));
  if (op == Op::kAcos) return {Where(huge, Atan2(Abs(z.im), z.re), 2 * Atan2(below.re, above.re)), -height};
  return {Where(Equal(z.re, 0), z.re, Atan2(z.re, Where(huge, Abs(z.im), Multiply(below, above).re))), height};
}

Pair Acosh(Pair z) {
  const Pair angle = AsinOrAcos(Op::kAcos, z);
  return {Abs(angle.im), CopySign(angle.re, z.im)};
}

Pair Atanh(Pair z) {
  const Expr x = Abs(z.re);
  const Expr y = z.im;
  const Expr huge = Less(kSquareOverflows, x) | Less(kSquareOverflows, Abs(y));
  const Expr at_pole = Equal(x, 1) & Less(Abs(y), 1 / kSquareOverflows);
  const Expr half = Hypot(Times(z, 0.5));
  Expr re = Where(at_pole, 0.5 * (std::numbers::ln2 - Log(Abs(y))), 0.25 * Log1p(4 * x / ((1 - x) * (1 - x) + y * y)));
  re = Where(IsInfinite(z) | Equal(x, 0), 0, Where(huge, 0.25 * x / half / half, re));
  const Expr im =
      Where(huge & Equal(y, y), SignOf(y) * (std::numbers::pi / 2), 0.5 * Atan2(2 * y, (1 - x) * (1 + x) - y * y));
  return {CopySign(re, z.re), im};
}

Pair Power(Pair z, Pair w) {
  // The logarithm of zero or infinity is infinite, and a part of the exponent that is zero must not make that NaN.
  const Pair log = Log(z);
  const Pair exponent = {Scaled(log.re, w.re) - Scaled(log.im, w.im), Scaled(log.im, w.re) + Scaled(log.re, w.im)};
  const Pair general = Choose(Is(z, 0) & Less(0, w.re), Constant(z, 0), Exp(exponent));
  return Choose(Is(w, 0) | Is(z, 1), Constant(z, 1), Choose(Is(w, 1), z, general));
}

Pair Function(Op op, Pair z, Pair w) {
  switch (op) {
    case Op::kSign: {
      const Pair scaled = Times(z, SafeScale(z));
      const Expr magnitude = Hypot(scaled);
      return Choose(Is(z, 0), z, {scaled.re / magnitude, scaled.im / magnitude});
    }
    case Op::kDiv: return Divide(z, w);
    case Op::kSqrt: return Sqrt(z);
    case Op::kRsqrt: return Divide(Constant(z, 1), Sqrt(z));
    case Op::kCbrt: {
      const Expr scale = SafeScale(z, 3);
      const Expr root = Apply(Op::kCbrt, Hypot(Times(z, scale * scale * scale))) / scale;
      const Expr angle = Atan2(z.im, z.re) / 3;
      return {root * Cos(angle), root * Sin(angle)};
    }
    case Op::kExp: return Exp(z);
    case Op::kExpm1: return Expm1(z);
    case Op::kLog: return Log(z);
    case Op::kLog1p: return Log1p(z);
    case Op::kLogistic: return Logistic(z);
    case Op::kSinh:
    case Op::kCosh: return Hyperbolic(op, z);
    case Op::kTanh: return Tanh(z);
    case Op::kSin: return OverI(Hyperbolic(Op::kSinh, TimesI(z)));
    case Op::kCos: return Hyperbolic(Op::kCosh, TimesI(z));
    case Op::kTan: return OverI(Tanh(TimesI(z)));
    case Op::kAsin:
    case Op::kAcos: return AsinOrAcos(op, z);
    case Op::kAtan: return OverI(Atanh(TimesI(z)));
    case Op::kAsinh: return OverI(AsinOrAcos(Op::kAsin, TimesI(z)));
    case Op::kAcosh: return Acosh(z);
    case Op::kAtanh: return Atanh(z);
    case Op::kPow: return Power(z, w);
    case Op::kAtan2: return OverI(Log(Divide(Add(w, TimesI(z)), Sqrt(Add(Multiply(w, w), Multiply(z, z))))));
    default: InternalError("an op has no rule for complex numbers");
  }
}

}  // namespace

Expr Magnitude(Pair z) {
  if (z.re->type() == F64) return Hypot(z);
  const auto [x, y] = Converted(z, F64);
  return Where(IsInfinite(z), kInfinity, Convert(Sqrt(x * x + y * y), F32));
}

Expr CompareComplex(const ir::Comparison& comparison, Pair z, Pair w) {
  const auto compare = [&](ir::Direction direction, Expr a, Expr b) {
    return a.With(a.builder->Emit(Op::kCompare, {a, b}, ir::Comparison{direction, comparison.total_order}));
  };
  return Where(compare(ir::Direction::kEq, z.re, w.re), compare(comparison.direction, z.im, w.im),
               compare(comparison.direction, z.re, w.re));
}

Pair ApplyComplex(Op op, Pair z, Pair w) {
  switch (op) {
    case Op::kNeg: return {-z.re, -z.im};
    case Op::kAdd: return Add(z, w);
    case Op::kSub: return {z.re - w.re, z.im - w.im};
    case Op::kMul: return Multiply(z, w);
    case Op::kMax: return Choose(CompareComplex({ir::Direction::kGt}, z, w), z, w);
    case Op::kMin: return Choose(CompareComplex({ir::Direction::kLt}, z, w), z, w);
    default: return Converted(Function(op, Converted(z, F64), Converted(w, F64)), z.re->type());
  }
}

}  // namespace ingot::ops

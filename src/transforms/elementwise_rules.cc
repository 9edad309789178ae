// The derivatives of element-wise ops.
#include <numbers>

#include "ops/factorizations.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

using ops::Apply;

Expr Times(Expr t, const std::function<Expr()>& factor) { return IsZero(t) ? t : t * factor(); }

// The derivative of bessel_i1e is the mean over a in [0, pi] of cos(a) (cos(a) - 1) exp(|x| (cos(a) - 1)). For such an
// integrand the trapezoid rule converges geometrically, and beyond 16 / sqrt(|x|) it is below exp(-50).
Expr BesselI1eSlope(Expr x) {
  constexpr int64 kIntervals = 32;
  constexpr double kReach = 16;
  constexpr double kPi = std::numbers::pi;
  const Expr size = ops::Convert(Apply(Op::kAbs, x), WorkingType(x->type()));
  const Expr step = Apply(Op::kRsqrt, Max(size, kReach * kReach / (kPi * kPi))) * (kReach / kIntervals);
  const auto spread = [&](Expr a) { return Broadcast(a, Joined({kIntervals}, x->dims()), Sequence(x->rank(), 1)); };
  const Expr number = ops::Iota(*x.builder, size->type(), Joined({kIntervals}, x->dims()), 0) + 1;
  const Expr sine = Apply(Op::kSin, number * spread(step) * 0.5);
  const Expr drop = -2 * sine * sine;
  const Expr terms = (1 + drop) * drop * Apply(Op::kExp, spread(size) * drop);
  const Expr slope = ops::Sum(Where(Equal(number, kIntervals), 0.5 * terms, terms), {0}) * step / kPi;
  return ops::Convert(slope, x->type());
}

// Null unless the tangent is the operand's times a number.
Expr SlopeOf(Op op, Expr x, Expr y) {
  constexpr double kErfScale = 2 * std::numbers::inv_sqrtpi;
  switch (op) {
    case Op::kSqrt: return 0.5 / y;
    case Op::kRsqrt: return -0.5 * y * y * y;
    case Op::kCbrt: return 1 / (3 * y * y);
    case Op::kExp: return y;
    case Op::kExpm1: return Apply(Op::kExp, x);
    case Op::kLogistic: return y * (1 - y);
    case Op::kTanh: return (1 + y) * (1 - y);
    case Op::kSin: return Apply(Op::kCos, x);
    case Op::kCos: return -Apply(Op::kSin, x);
    case Op::kTan: return 1 + y * y;
    case Op::kAsin: return Apply(Op::kRsqrt, (1 + x) * (1 - x));
    case Op::kAcos: return -Apply(Op::kRsqrt, (1 + x) * (1 - x));
    case Op::kAtan: return 1 / (1 + x * x);
    case Op::kSinh: return Apply(Op::kCosh, x);
    case Op::kCosh: return Apply(Op::kSinh, x);
    case Op::kAsinh: return Apply(Op::kRsqrt, x * x + 1);
    case Op::kAcosh: return Apply(Op::kRsqrt, x - 1) * Apply(Op::kRsqrt, x + 1);
    case Op::kAtanh: return 1 / ((1 + x) * (1 - x));
    case Op::kErf: return kErfScale * Apply(Op::kExp, -(x * x));
    case Op::kErfc: return -kErfScale * Apply(Op::kExp, -(x * x));
    case Op::kErfInv: return Apply(Op::kExp, y * y) * (1 / kErfScale);
    case Op::kLgamma: return Apply(Op::kDigamma, x);
    case Op::kDigamma: return Apply(Op::kPolygamma, 1, x);
    case Op::kBesselI1e: return BesselI1eSlope(x);
    default: return {};
  }
}

// Zero has the slope 0, which is what makes softplus, written with max and abs, right there.
Expr AbsTangent(Expr x, Expr t) {
  const Expr along = t * ops::Conjugate(Apply(Op::kSign, x));
  return IsComplex(x->type()) ? Apply(Op::kReal, along) : along;
}

Expr ComplexSignTangent(Expr x, Expr y, Expr t) {
  const Expr size = Apply(Op::kAbs, x);
  const Expr across = t - y * ops::Convert(AbsTangent(x, t), x->type());
  return across * ops::Convert(Where(Equal(size, 0), 0, 1 / size), x->type());
}

// Equal operands share the derivative.
Expr ExtremeTangent(Op op, const Exprs& x, const Exprs& t) {
  const auto share = [&](int own) {
    const Expr wins = op == Op::kMax ? Less(x[1 - own], x[own]) : Less(x[own], x[1 - own]);
    return IsZero(t[own]) ? t[own] : Where(wins, t[own], Where(Equal(x[0], x[1]), 0.5 * t[own], 0));
  };
  return Plus(share(0), share(1));
}

}  // namespace

Expr ElementwiseTangent(const Primal& primal, const Exprs& t) {
  const auto& [node, x, results] = primal;
  const Expr y = results[0];
  const Expr a = x[0];
  const Expr b = x[x.size() > 1 ? 1 : 0];
  if (const Expr slope = SlopeOf(node.op, a, y); !IsZero(slope)) return t[0] * slope;
  switch (node.op) {
    case Op::kNeg:
    case Op::kReal:
    case Op::kImag:
    case Op::kConvert:
    case Op::kReducePrecision:
    case Op::kComplex: return Reapplied(*y.builder, node, OrZeros(t, x))[0];
    case Op::kSelect: return Where(a, OrZeros(t[1], y), OrZeros(t[2], y));
    case Op::kNextAfter: return t[0];
    case Op::kAbs: return AbsTangent(a, t[0]);
    case Op::kSign: return ComplexSignTangent(a, y, t[0]);
    case Op::kLog: return t[0] / a;
    case Op::kLog1p: return t[0] / (a + 1);
    case Op::kAdd: return Plus(t[0], t[1]);
    case Op::kSub: return Minus(t[0], t[1]);
    case Op::kMul:
    case Op::kFma: {
      if (node.operands[0] == node.operands[1] && node.op == Op::kMul) return t[0] * (a + a);
      const Expr product = Plus(Times(t[0], [&] { return b; }), Times(t[1], [&] { return a; }));
      return node.op == Op::kFma ? Plus(product, t[2]) : product;
    }
    case Op::kDiv: return Minus(t[0], Times(t[1], [&] { return y; })) / b;
    case Op::kRem: return Minus(t[0], Times(t[1], [&] { return Apply(Op::kRoundEven, (a - y) / b); }));
    case Op::kMax:
    case Op::kMin: return ExtremeTangent(node.op, x, t);
    case Op::kPow:
      return Plus(Times(t[0], [&] { return b * Apply(Op::kPow, a, Where(Equal(b, 0) & Equal(a, 0), 0, b - 1)); }),
                  Times(t[1], [&] { return y * Apply(Op::kLog, Where(Equal(a, 0), 1, a)); }));
    case Op::kAtan2: return Minus(Times(t[0], [&] { return b; }), Times(t[1], [&] { return a; })) / (a * a + b * b);
    case Op::kZeta:
    case Op::kPolygamma:
      if (!IsZero(t[0])) RefuseDerivative(node, "only its second operand may vary");
      return t[1] * (node.op == Op::kZeta ? -a * Apply(node.op, a + 1, b) : Apply(node.op, a + 1, b));
    default: RefuseDerivative(node, "this operation has no rule");
  }
}

}  // namespace ingot::transforms

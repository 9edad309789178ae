// Arithmetic, logic, activations and conversions.
#include <cmath>

#include "formats/onnx/operators/operators.h"
#include "index/element.h"

namespace ingot::formats::onnx {
namespace {

using ir::Direction;

constexpr int kRounded = kElementwise | kInF32;

template <Op kOp>
Results Unary(Site& s) {
  return Apply(kOp, s[0]);
}

// For integers these change nothing.
template <Op kOp>
Results Rounding(Site& s) {
  return IsFloat(s[0]->type()) ? Apply(kOp, s[0]) : s[0];
}

template <Op kOp>
Results Folded(Site& s) {
  const Exprs all = s.Arrays();
  return std::accumulate(all.begin() + 1, all.end(), all[0], [](Expr a, Expr b) { return Elementwise(kOp, a, b); });
}

template <Direction kDirection>
Results Compared(Site& s) {
  const Exprs both = Broadcasted({s[0], s[1]});
  return Compare(kDirection, both[0], both[1]);
}

Results Power(Site& s) {
  const Expr x = s[0];
  // Exporters spell a square this way.
  if (const Array known = s[1]->size() == 1 && !IsComplex(s[1]->type()) ? s.bench().IfKnown(s[1]) : nullptr) {
    const double exponent = ElementAsDouble(*known, 0);
    if (exponent == 2 || exponent == 3)
      return BroadcastTo(exponent == 2 ? x * x : x * x * x, BroadcastDims(x->dims(), s[1]->dims()));
  }
  const PrimitiveType type = IsFloat(x->type()) || IsInteger(s[1]->type()) ? x->type() : F64;
  return Convert(Elementwise(Op::kPow, Convert(x, type), Convert(s[1], type)), x->type());
}

// Exporters spell a phase as the arctangent of a quotient. Where a transform should give 0, other runtimes give
// rounding errors, and so a number. Ingot may give exactly 0, which must not make that NaN.
Results Arctangent(Site& s) {
  const Expr x = s[0];
  Value source = x->op == Op::kDiv ? x->operands[1] : nullptr;
  const auto selects = [](Op op) { return index::IsView(op) || op == Op::kConcatenate || op == Op::kReal; };
  while (source != nullptr && selects(source->op)) source = source->operands[0];
  if (source == nullptr || source->op != Op::kFft) return Apply(Op::kAtan, x);
  return Where(Equal(x.With(x->operands[0]), 0) & Equal(x.With(x->operands[1]), 0), 0, Apply(Op::kAtan, x));
}

Results Clip(Site& s) {
  Expr x = s[0];
  if (s.Find("min") != nullptr) x = Max(x, s.Number("min"));
  if (s.Find("max") != nullptr) x = Min(x, s.Number("max"));
  if (s.Has(1)) x = Max(x, s.Scalar(1));
  return s.Has(2) ? Min(x, s.Scalar(2)) : x;
}

Expr Elu(Expr x, double alpha) { return Where(Less(x, 0), Apply(Op::kExpm1, x) * alpha, x); }
Expr HardSigmoid(Expr x, double alpha, double beta) { return Clamp(x * alpha + beta, 0, 1); }
Expr LeakyRelu(Expr x, Term slope) { return Where(Less(x, 0), x * slope, x); }
Expr Softsign(Expr x) { return x / (Apply(Op::kAbs, x) + 1); }

// A power of two, of which the type has only the exponent.
Expr ToExponent(Expr x, size_t rounding, bool saturates) {
  const Expr bits = Bitcast(Apply(Op::kAbs, Convert(x, F32)), S32);
  constexpr int32 kRoundings[] = {(1 << 23) - 1, 0, 1 << 22};
  const Expr exponent = (Min(bits, 255 << 23) + kRoundings[rounding]) >> 23;
  return Bitcast(Convert(Where(IsNan(x), 255, saturates ? Min(exponent, 254) : exponent), U8), F8E8M0FNU);
}

Expr Cast(Site& s, PrimitiveType type) {
  const Expr x = s[0];
  const bool saturates = s.Flag("saturate", true);
  const size_t rounding = s.Choice("round_mode", {"up", "down", "nearest"});
  if (x->type() == type) return x;
  if (type == F8E8M0FNU) return ToExponent(x, rounding, saturates);
  if (IsFloat(type) && InfoOf(type).bits == 8 && saturates) return ConvertSaturating(x, type);
  if (!IsFloat(x->type()) || !IsInteger(type) || InfoOf(type).bits >= 32) return Convert(x, type);
  // What is out of range is undefined. As in NumPy, bytes wrap, and anything narrower gives 0.
  const Expr whole = Convert(x, S32);
  return Convert(InfoOf(type).bits >= 8 ? whole : Where(Equal(Convert(Convert(whole, type), S32), whole), whole, 0),
                 type);
}

Expr Random(Site& s, ir::Distribution distribution, PrimitiveType type, const Dims& dims, double a = 0, double b = 1) {
  s.Ignore({"seed"});
  return {s.bench(), s.bench().Emit(Op::kRng, {s.Full(type, {}, a), s.Full(type, {}, b)},
                                    ir::RngSpec{distribution, ArrayShape(type, dims)})};
}

template <bool kIsNormal, bool kIsLike>
Results RandomArray(Site& s) {
  return Random(s, kIsNormal ? ir::Distribution::kNormal : ir::Distribution::kUniform,
                s.Type("dtype", kIsLike ? s[0]->type() : F32), kIsLike ? s[0]->dims() : s.Integers("shape"),
                s.Number(kIsNormal ? "mean" : "low", 0), s.Number(kIsNormal ? "scale" : "high", 1));
}

Results Dropout(Site& s) {
  s.Ignore({"seed", "ratio"});
  const Expr ratio = s.Has(1) ? Convert(s.Scalar(1), s[0]->type()) : s.Full(s[0]->type(), {}, 0.5);
  if (!s.Has(2) || s.KnownInteger(2) == 0) return {s[0], s.Full(PRED, s[0]->dims(), 1)};
  const Expr kept = AtMost(ratio, Random(s, ir::Distribution::kUniform, s[0]->type(), s[0]->dims()));
  return {Where(kept, s[0] / (1 - ratio), 0), kept};
}

Results Multinomial(Site& s) {
  const Expr shares = Cumulative(Op::kAdd, Softmax(s[0], 1), 1);
  const Expr draws =
      Random(s, ir::Distribution::kUniform, shares->type(), {SizeOf(shares, 0), s.Count("sample_size", 1), 1});
  const Exprs both = Broadcasted({ExpandDims(shares, {1}), draws});
  return Min(Sum(Convert(AtMost(both[0], both[1]), s.Type("dtype", S32)), {2}), SizeOf(shares, 1) - 1);
}

}  // namespace

std::function<Expr(Expr)> NamedActivation(std::string name, std::vector<double>& alphas, std::vector<double>& betas) {
  const auto next = [](std::vector<double>& list, double fallback) {
    if (list.empty()) return fallback;
    const double first = list[0];
    list.erase(list.begin());
    return first;
  };
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "relu") return [](Expr x) { return Max(x, 0); };
  if (name == "tanh") return [](Expr x) { return Apply(Op::kTanh, x); };
  if (name == "sigmoid") return [](Expr x) { return Apply(Op::kLogistic, x); };
  if (name == "softsign") return Softsign;
  if (name == "softplus") return Softplus;
  if (name == "hardswish") return [](Expr x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); };
  if (name == "elu") return [a = next(alphas, 1)](Expr x) { return Elu(x, a); };
  if (name == "leakyrelu") return [a = next(alphas, 0.01)](Expr x) { return LeakyRelu(x, a); };
  if (name == "thresholdedrelu") return [a = next(alphas, 1)](Expr x) { return Where(Less(a, x), x, 0); };
  if (name == "hardsigmoid")
    return [a = next(alphas, 0.2), b = next(betas, 0.5)](Expr x) { return HardSigmoid(x, a, b); };
  if (name == "affine") return [a = next(alphas, 1), b = next(betas, 0)](Expr x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = next(alphas, 1), b = next(betas, 1)](Expr x) { return Apply(Op::kTanh, x * b) * a; };
  if (name == "clip")
    return [a = next(alphas, -INFINITY), b = next(betas, INFINITY)](Expr x) { return Clamp(x, a, b); };
  Unsupported("the activation '{}' is not supported", Excerpt(name));
}

Operators ElementwiseOperators() {
  return {
      {"Abs", kElementwise, Unary<Op::kAbs>},
      {"Acos", kRounded, Unary<Op::kAcos>},
      {"Acosh", kRounded, Unary<Op::kAcosh>},
      {"Asin", kRounded, Unary<Op::kAsin>},
      {"Asinh", kRounded, Unary<Op::kAsinh>},
      {"Atan", kRounded, Arctangent},
      {"Atanh", kRounded, Unary<Op::kAtanh>},
      {"BitwiseNot", kElementwise, Unary<Op::kNot>},
      {"Cos", kRounded, Unary<Op::kCos>},
      {"Cosh", kRounded, Unary<Op::kCosh>},
      {"Erf", kRounded, Unary<Op::kErf>},
      {"Exp", kRounded, Unary<Op::kExp>},
      {"Expm1", kRounded, Unary<Op::kExpm1>},
      {"Log", kRounded, Unary<Op::kLog>},
      {"Log1p", kRounded, Unary<Op::kLog1p>},
      {"Neg", kElementwise, Unary<Op::kNeg>},
      {"Not", kElementwise, Unary<Op::kNot>},
      {"Sigmoid", kRounded, Unary<Op::kLogistic>},
      {"Sign", kElementwise, Unary<Op::kSign>},
      {"Sin", kRounded, Unary<Op::kSin>},
      {"Sinh", kRounded, Unary<Op::kSinh>},
      {"Sqrt", kRounded, Unary<Op::kSqrt>},
      {"Tan", kRounded, Unary<Op::kTan>},
      {"Tanh", kRounded, Unary<Op::kTanh>},
      {"Ceil", kElementwise, Rounding<Op::kCeil>},
      {"Floor", kElementwise, Rounding<Op::kFloor>},
      {"Round", kElementwise, Rounding<Op::kRoundEven>},
      {"Reciprocal", kRounded, [](Site& s) { return 1 / s[0]; }},
      {"IsNaN", kElementwise, [](Site& s) { return IsNan(s[0]); }},
      {"IsInf", kRounded,
       [](Site& s) {
         return (Equal(s[0], INFINITY) & s.Flag("detect_positive", true)) |
                (Equal(s[0], -INFINITY) & s.Flag("detect_negative", true));
       }},

      {"Add", kRounded, Folded<Op::kAdd>},
      {"Sub", kRounded, Folded<Op::kSub>},
      {"Mul", kRounded, Folded<Op::kMul>},
      {"Div", kRounded, Folded<Op::kDiv>},
      {"Max", kElementwise, Folded<Op::kMax>},
      {"Min", kElementwise, Folded<Op::kMin>},
      {"Sum", kRounded, Folded<Op::kAdd>},
      {"Mean", kRounded, [](Site& s) { return Folded<Op::kAdd>(s)[0].array / s.input_count(); }},
      {"And", kElementwise, Folded<Op::kAnd>},
      {"Or", kElementwise, Folded<Op::kOr>},
      {"Xor", kElementwise, Folded<Op::kXor>},
      {"BitwiseAnd", kElementwise, Folded<Op::kAnd>},
      {"BitwiseOr", kElementwise, Folded<Op::kOr>},
      {"BitwiseXor", kElementwise, Folded<Op::kXor>},
      {"BitShift", kElementwise,
       [](Site& s) {
         const Op right = IsSigned(s[0]->type()) ? Op::kShiftRightArithmetic : Op::kShiftRightLogical;
         return Elementwise(s.Choice("direction", {"LEFT", "RIGHT"}) == 0 ? Op::kShiftLeft : right, s[0], s[1]);
       }},
      {"Mod", kElementwise,
       [](Site& s) {
         const Exprs both = Broadcasted({s[0], s[1]});
         return s.Flag("fmod") ? both[0] % both[1] : ops::FloorMod(both[0], both[1]);
       }},
      {"Pow", kRounded, Power},
      {"Equal", kElementwise, Compared<Direction::kEq>},
      {"Less", kElementwise, Compared<Direction::kLt>},
      {"LessOrEqual", kElementwise, Compared<Direction::kLe>},
      {"Greater", kElementwise, Compared<Direction::kGt>},
      {"GreaterOrEqual", kElementwise, Compared<Direction::kGe>},
      {"Where", kElementwise,
       [](Site& s) {
         const Exprs all = Broadcasted({s[0], s[1], s[2]});
         return Where(all[0], all[1], all[2]);
       }},
      {"Clip", kElementwise, Clip},

      {"Relu", kElementwise, [](Site& s) { return Max(s[0], 0); }},
      {"LeakyRelu", kRounded, [](Site& s) { return LeakyRelu(s[0], s.Number("alpha", 0.01)); }},
      {"PRelu", kElementwise, [](Site& s) { return LeakyRelu(s[0], BroadcastTo(s[1], s[0]->dims())); }},
      {"ThresholdedRelu", kRounded, [](Site& s) { return Where(Less(s.Number("alpha", 1), s[0]), s[0], 0); }},
      {"Elu", kRounded, [](Site& s) { return Elu(s[0], s.Number("alpha", 1)); }},
      {"Selu", kRounded,
       [](Site& s) {
         return Elu(s[0], s.Number("alpha", 1.6732632423543772)) * s.Number("gamma", 1.0507009873554805);
       }},
      {"Celu", kRounded,
       [](Site& s) {
         const double alpha = s.Number("alpha", 1);
         return Where(Less(s[0], 0), Apply(Op::kExpm1, s[0] / alpha) * alpha, s[0]);
       }},
      {"Gelu", kRounded,
       [](Site& s) {
         return Gelu(s[0], s.Choice("approximate", {"none", "tanh"}) == 1);
       }},
      {"GeGLU", kRounded,
       [](Site& s) {
         return Gelu(s[0], s.Choice("approximate", {"none", "tanh"}) == 1) * s[1];
       }},
      {"Swish", kRounded, [](Site& s) { return Swish(s[0], s.Number("alpha", 1)); }},
      {"SwiGLU", kRounded, [](Site& s) { return Swish(s[0], s.Number("alpha", 1)) * s[1]; }},
      {"HardSigmoid", kRounded,
       [](Site& s) { return HardSigmoid(s[0], s.Number("alpha", 0.2), s.Number("beta", 0.5)); }},
      {"HardSwish", kRounded, [](Site& s) { return s[0] * HardSigmoid(s[0], 1.0 / 6, 0.5); }},
      {"Mish", kRounded, [](Site& s) { return s[0] * Apply(Op::kTanh, Softplus(s[0])); }},
      {"Softplus", kRounded, [](Site& s) { return Softplus(s[0]); }},
      {"Softsign", kRounded, [](Site& s) { return Softsign(s[0]); }},
      {"Shrink", kRounded,
       [](Site& s) {
         const Expr x = Convert(s[0], IsFloat(s[0]->type()) ? s[0]->type() : F64);
         const double bias = s.Number("bias", 0);
         const double limit = s.Number("lambd", 0.5);
         return Convert(Where(Less(x, -limit), x + bias, Where(Less(limit, x), x - bias, 0)), s[0]->type());
       }},

      {"Cast", kElementwise, [](Site& s) { return Cast(s, s.Type("to")); }},
      {"CastLike", [](Site& s) { return Cast(s, s[1]->type()); }},
      {"BitCast", kElementwise,
       [](Site& s) {
         const PrimitiveType type = s.Type("to");
         const Expr x = Convert(s[0], s[0]->type() == PRED ? U8 : s[0]->type());
         if (ByteWidth(type) != ByteWidth(x->type())) Fail("{} has another width", InfoOf(type).name);
         return type == PRED ? Convert(Bitcast(x, U8), PRED) : Bitcast(x, type);
       }},

      {"RandomNormal", RandomArray<true, false>},
      {"RandomNormalLike", RandomArray<true, true>},
      {"RandomUniform", RandomArray<false, false>},
      {"RandomUniformLike", RandomArray<false, true>},
      {"Bernoulli",
       [](Site& s) {
         const Expr chances = Convert(s[0], WorkingType(s[0]->type()));
         return Convert(Less(Random(s, ir::Distribution::kUniform, chances->type(), chances->dims()), chances),
                        s.Type("dtype", s[0]->type()));
       }},
      {"Multinomial", kInF32, Multinomial},
      {"Dropout", kInF32, Dropout},
  };
}

}  // namespace ingot::formats::onnx

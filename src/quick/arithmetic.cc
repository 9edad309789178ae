// Arithmetic in vector registers.
#include "quick/selector.h"

#define X86_WITH_NUMBER(name) X86(a.name(a.V(0), a.Any(1), a.N(2)))

namespace ingot::quick {

Value Selector::Arithmetic(Opcode opcode, const Values& x) {
  const Scalar scalar = x[0].type.scalar;
  const bool is_fused = opcode == Opcode::kFma || (opcode == Opcode::kMulAdd && IsFloat(scalar));
  if (is_fused) return MultiplyAdd(x);
  if (opcode == Opcode::kMulAdd) return Arithmetic(Opcode::kAdd, {Arithmetic(Opcode::kMul, {x[0], x[1]}), x[2]});
  if (x[0].size == 0) return OnScalars(opcode, x);
  if (scalar != Scalar::kBool && opcode >= Opcode::kEq && opcode <= Opcode::kULe)
    return Settled(Compare(opcode, x[0], x[1]));
  if (scalar != Scalar::kBool) return IsFloat(scalar) ? OnFloats(opcode, x) : OnIntegers(opcode, x);

  if (x.size() != 2) throw Untranslated();
  const int size = x[0].bits != nullptr ? x[1].size : x[0].size;
  const Values masks = {Resized(x[0], size), Resized(x[1], size)};
  switch (opcode) {
    case Opcode::kAnd:
    case Opcode::kOr:
    case Opcode::kXor: return OnIntegers(opcode, masks);
    case Opcode::kNe: return OnIntegers(Opcode::kXor, masks);
    case Opcode::kEq: return Compare(opcode, masks[0], masks[1]);
    default: return LaneByLane(x, [&](const Values& lane) { return OnScalars(opcode, lane); });
  }
}

Value Selector::MultiplyAdd(const Values& x) {
  const int view = ViewOf(x[0]);
  const Scalar scalar = x[0].type.scalar;
  // The operand that is overwritten should be one that dies here: a sum, or in a polynomial the first factor.
  const bool adds_constant = x[2].bits != nullptr;
  const size_t first = x[0].bits != nullptr ? 1 : 0;
  const Encoder encode =
      adds_constant ? X86_FLOATS(X86_BINARY, vfmadd213, scalar) : X86_FLOATS(X86_BINARY, vfmadd231, scalar);
  return EachPart(x[0], [&](size_t i) {
    const auto [a, b, c] = std::array{x[first].parts[i], x[1 - first].parts[i], x[2].parts[i]};
    return adds_constant ? Update(a, view, encode, In(b, view), Any(c, view))
                         : Update(c, view, encode, In(a, view), Any(b, view));
  });
}

Value Selector::OnFloats(Opcode opcode, const Values& x) {
  const Scalar scalar = x[0].type.scalar;
  const int64 sign = int64{1} << (BitsOf(scalar) - 1);
  const auto round = [&](int mode) {
    constexpr int kQuietly = 8;
    return Unary(
        has_avx512_ ? X86_FLOATS(X86_WITH_NUMBER, vrndscale, scalar) : X86_FLOATS(X86_WITH_NUMBER, vround, scalar),
        x[0], Number(mode | kQuietly));
  };
  switch (opcode) {
    case Opcode::kAdd: return Binary(X86_FLOATS(X86_BINARY, vadd, scalar), x[0], x[1]);
    case Opcode::kSub: return Binary(X86_FLOATS(X86_BINARY, vsub, scalar), x[0], x[1]);
    case Opcode::kMul: return Binary(X86_FLOATS(X86_BINARY, vmul, scalar), x[0], x[1]);
    case Opcode::kDiv: return Binary(X86_FLOATS(X86_BINARY, vdiv, scalar), x[0], x[1]);
    case Opcode::kMin: return Binary(X86_FLOATS(X86_BINARY, vmin, scalar), x[0], x[1]);
    case Opcode::kMax: return Binary(X86_FLOATS(X86_BINARY, vmax, scalar), x[0], x[1]);
    case Opcode::kScale: return Binary(X86_FLOATS(X86_BINARY, vscalef, scalar), x[0], x[1]);
    case Opcode::kSqrt: return Unary(X86_FLOATS(X86_UNARY, vsqrt, scalar), x[0]);
    case Opcode::kExponent: return Unary(X86_FLOATS(X86_UNARY, vgetexp, scalar), x[0]);
    case Opcode::kRsqrtEstimate: return Unary(X86_FLOATS(X86_UNARY, vrsqrt14, scalar), x[0]);
    case Opcode::kMantissa: return Unary(X86_FLOATS(X86_WITH_NUMBER, vgetmant, scalar), x[0], Number(0b1011));
    case Opcode::kRoundEven: return round(0);
    case Opcode::kFloor: return round(1);
    case Opcode::kCeil: return round(2);
    case Opcode::kTrunc: return round(3);
    case Opcode::kNeg: return OnIntegers(Opcode::kXor, {x[0], Filled(x[0], sign)});
    case Opcode::kAbs: return OnIntegers(Opcode::kAnd, {x[0], Filled(x[0], ~sign)});
    case Opcode::kCopySign:
      return OnIntegers(Opcode::kOr,
                        {OnFloats(Opcode::kAbs, {x[0]}), OnIntegers(Opcode::kAnd, {x[1], Filled(x[1], sign)})});
    default: throw Untranslated();
  }
}

Value Selector::OnIntegers(Opcode opcode, const Values& x) {
  const int size = x[0].size;
  const bool has_instruction = size < 8 || has_avx512_;
  const auto binary = [&](Encoder encode) { return Binary(encode, x[0], x[1]); };
  const auto extreme = [&](Encoder encode, Opcode less, int kept) {
    return has_instruction ? binary(encode) : Select(Compare(less, x[0], x[1]), x[kept], x[1 - kept]);
  };
  const auto in_words = [&](bool is_signed) {
    return Resized(OnIntegers(opcode, {Resized(x[0], 4, is_signed), Resized(x[1], 4, is_signed)}), size);
  };
  switch (opcode) {
    case Opcode::kAnd: return binary(X86_BINARY(vandps));
    case Opcode::kOr: return binary(X86_BINARY(vorps));
    case Opcode::kXor: return binary(X86_BINARY(vxorps));
    case Opcode::kAdd: return binary(X86_SIZES(X86_BINARY, vpadd, size));
    case Opcode::kSub: return binary(X86_SIZES(X86_BINARY, vpsub, size));
    case Opcode::kNeg: return OnIntegers(Opcode::kSub, {Filled(x[0], 0), x[0]});
    case Opcode::kAbs: return OnIntegers(Opcode::kMax, {x[0], OnIntegers(Opcode::kNeg, x)});
    case Opcode::kMin: return extreme(X86_SIZES(X86_BINARY, vpmins, size), Opcode::kLt, 0);
    case Opcode::kMax: return extreme(X86_SIZES(X86_BINARY, vpmaxs, size), Opcode::kLt, 1);
    case Opcode::kUMin: return extreme(X86_SIZES(X86_BINARY, vpminu, size), Opcode::kULt, 0);
    case Opcode::kUMax: return extreme(X86_SIZES(X86_BINARY, vpmaxu, size), Opcode::kULt, 1);
    case Opcode::kShl:
      return size < 4 ? in_words(false) : binary(size == 4 ? X86_BINARY(vpsllvd) : X86_BINARY(vpsllvq));
    case Opcode::kLShr:
      return size < 4 ? in_words(false) : binary(size == 4 ? X86_BINARY(vpsrlvd) : X86_BINARY(vpsrlvq));
    case Opcode::kAShr:
      if (!has_instruction) break;
      return size < 4 ? in_words(true) : binary(size == 4 ? X86_BINARY(vpsravd) : X86_BINARY(vpsravq));
    case Opcode::kMul:
      if (!has_instruction) break;
      return size < 4 ? in_words(false) : binary(size == 4 ? X86_BINARY(vpmulld) : X86_BINARY(vpmullq));
    default: break;
  }
  return LaneByLane(x, [&](const Values& lane) { return OnScalars(opcode, lane); });
}

Value Selector::DotWords(const kernel::Instruction& instruction, const Values& x) {
  const auto factors = static_cast<PrimitiveType>(instruction.data[0]);
  if (factors == S16 && !target_.has_mixed_byte_products)
    return OnIntegers(Opcode::kAdd, {x[2], Binary(X86_BINARY(vpmaddwd), x[0], x[1])});
#define X86_VNNI(name) X86(a.name(a.V(0), a.V(1), a.Any(2), a.N(3) ? Xbyak::EvexEncoding : Xbyak::VexEncoding))
  const Encoder encode = factors == BF16  ? X86_BINARY(vdpbf16ps)
                         : factors == S16 ? X86_VNNI(vpdpwssd)
                                          : X86_VNNI(vpdpbusd);
#undef X86_VNNI
  const int view = ViewOf(x[2]);
  return EachPart(x[2], [&](size_t i) {
    return Update(x[2].parts[i], view, encode, In(x[0].parts[i], view), Any(x[1].parts[i], view),
                  Number(has_avx512_ ? 1 : 0));
  });
}

Value Selector::Compare(Opcode opcode, const Value& x, const Value& y) {
  const Scalar scalar = x.type.scalar;
  const bool is_unsigned = opcode == Opcode::kULt || opcode == Opcode::kULe;
  const bool is_strict = opcode == Opcode::kLt || opcode == Opcode::kULt;
  const Argument predicate = Number(opcode == Opcode::kEq ? 0 : opcode == Opcode::kNe ? 4 : is_strict ? 1 : 2);
  const auto mask = [](Value value) {
    value.type.scalar = Scalar::kBool;
    return value;
  };
  if (has_avx512_) {
#define X86_COMPARE(name, size) X86(a.name(a.k1, a.V(1), a.Any(2), a.N(3)), a.vpmovm2##size(a.V(0), a.k1))
#define X86_SIGNED(size) X86_COMPARE(vpcmp##size, size)
#define X86_UNSIGNED(size) X86_COMPARE(vpcmpu##size, size)
    return mask(Binary(scalar == Scalar::kF32   ? X86_COMPARE(vcmpps, d)
                       : scalar == Scalar::kF64 ? X86_COMPARE(vcmppd, q)
                       : is_unsigned            ? X86_SIZES(X86_UNSIGNED, , x.size)
                                                : X86_SIZES(X86_SIGNED, , x.size),
                       x, y, predicate));
  }
#define X86_PREDICATE(name) X86(a.name(a.V(0), a.V(1), a.Any(2), a.N(3)))
  if (IsFloat(scalar)) return mask(Binary(X86_FLOATS(X86_PREDICATE, vcmp, scalar), x, y, predicate));
  const auto flipped = [&](const Value& value, int64 bits) {
    return OnIntegers(Opcode::kXor, {value, Filled(value, bits)});
  };
  switch (opcode) {
    case Opcode::kEq: return mask(Binary(X86_SIZES(X86_BINARY, vpcmpeq, x.size), x, y));
    case Opcode::kLt: return mask(Binary(X86_SIZES(X86_BINARY, vpcmpgt, x.size), y, x));
    case Opcode::kNe: return flipped(Compare(Opcode::kEq, x, y), -1);
    case Opcode::kLe: return flipped(Compare(Opcode::kLt, y, x), -1);
    default: {
      const int64 sign = int64{1} << (8 * x.size - 1);
      return Compare(is_strict ? Opcode::kLt : Opcode::kLe, flipped(x, sign), flipped(y, sign));
    }
  }
}

Value Selector::Select(const Value& condition, Value x, Value y) {
  if (x.size == 0) {
    return General(x.type.scalar, Update(Held(y), 0, X86(a.test(a.R(1), a.R(1)), a.cmovne(a.R(0), a.Any(2))),
                                         In(Held(condition)), Any(Held(x))));
  }
  if (x.type.scalar == Scalar::kBool) {
    x = Resized(x, condition.size);
    y = Resized(y, condition.size);
  }
  const Value mask = condition.size == 0 ? InVector(condition) : Resized(condition, x.size);
  const int view = ViewOf(x);
  return EachPart(x, [&](size_t i) {
    constexpr int kFirstChooses = 0xCA;
    if (has_avx512_) {
      return Update(mask.parts[i], view, X86(a.vpternlogd(a.V(0), a.V(1), a.Any(2), kFirstChooses)),
                    In(x.parts[i], view), Any(y.parts[i], view));
    }
    return Make(view, X86(a.vpblendvb(a.V(0), a.V(1), a.Any(2), a.V(3))), In(y.parts[i], view), Any(x.parts[i], view),
                In(mask.parts[i], view));
  });
}

Value Selector::MaskBits(const Value& mask) {
  if (mask.size == 0) return General(Scalar::kI64, Held(mask));
  const Value words = Resized(mask, 4);
  const Encoder encode = has_avx512_ ? X86(a.vpmovd2m(a.k1, a.V(1)), a.kmovd(a.R(0).cvt32(), a.k1))
                                     : X86(a.vmovmskps(a.R(0).cvt32(), a.V(1)));
  Value all;
  for (int64 i = 0; i < std::ssize(words.parts); ++i) {
    const Value bits = General(Scalar::kI64, Make(0, encode, In(words.parts[i], ViewOf(words))));
    all = i == 0 ? bits : OnScalars(Opcode::kOr, {all, OnScalars(Opcode::kShl, {bits, Integer(i * width_ / 4)})});
  }
  return OnScalars(Opcode::kAnd, {all, Integer(static_cast<int64>(~uint64{0} >> (64 - mask.type.lanes)))});
}

}  // namespace ingot::quick

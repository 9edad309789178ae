// Arithmetic in general registers.
#include "quick/selector.h"

#define X86_UPDATE(name) X86(a.name(a.R(0), a.Any(1)))
#define X86_SET(name) X86(a.cmp(a.R(1), a.Any(2)), a.name(a.al), a.movzx(a.R(0).cvt32(), a.al))
#define X86_KEEP(name) X86(a.cmp(a.R(0), a.R(1)), a.name(a.R(0), a.R(1)))
#define X86_SHIFT(name) X86(a.name(a.R(0), a.Any(1), a.R(2)))

namespace ingot::quick {

Value Selector::Narrowed(Scalar scalar, int number) {
  if (scalar == Scalar::kBool) return General(scalar, Update(number, 0, X86(a.and_(a.R(0).cvt32(), 1))));
  if (BytesOf(scalar) == 8) return General(scalar, number);
  const Encoder extend =
      scalar == Scalar::kI32 ? X86(a.movsxd(a.R(0), a.R(1).cvt32())) : X86(a.movsx(a.R(0), a.R(1).changeBit(a.N(2))));
  return General(scalar, Make(0, extend, In(number), Number(BitsOf(scalar))));
}

int Selector::ZeroExtended(const Value& value) {
  const Scalar scalar = value.type.scalar;
  if (scalar == Scalar::kBool || BytesOf(scalar) == 8) return Held(value);
  const Encoder extend = scalar == Scalar::kI32 ? X86(a.mov(a.R(0).cvt32(), a.R(1).cvt32()))
                                                : X86(a.movzx(a.R(0).cvt32(), a.R(1).changeBit(a.N(2))));
  return Make(0, extend, In(Held(value)), Number(BitsOf(scalar)));
}

Value Selector::Divide(Opcode opcode, const Value& x, const Value& y) {
  const bool is_signed = opcode == Opcode::kDiv || opcode == Opcode::kRem;
  const bool is_quotient = opcode == Opcode::kDiv || opcode == Opcode::kUDiv;
  const int64 known = y.bits != nullptr ? (*y.bits)[0] : 0;
  const Scalar scalar = x.type.scalar;
  if (!is_signed && known > 0 && std::has_single_bit(static_cast<uint64>(known))) {
    return is_quotient ? OnScalars(Opcode::kLShr, {x, Integer(std::countr_zero(static_cast<uint64>(known)))})
                       : OnScalars(Opcode::kAnd, {x, Integer(known - 1)});
  }
  const Encoder divide =
      X86(a.mov(a.rax, a.R(1)), a.N(3) / 2 ? (a.cqo(), a.idiv(a.Any(2))) : (a.xor_(a.edx, a.edx), a.div(a.Any(2))),
          a.mov(a.R(0), a.N(3) % 2 ? a.rax : a.rdx));
  const int dividend = is_signed ? Held(x) : ZeroExtended(x);
  const int divisor = is_signed ? Held(y) : ZeroExtended(y);
  return Narrowed(scalar,
                  Make(0, divide, In(dividend), Any(divisor), Number((is_signed ? 2 : 0) + (is_quotient ? 1 : 0))));
}

Value Selector::OnScalars(Opcode opcode, const Values& x) {
  const Scalar scalar = x[0].type.scalar;
  const auto update = [&](Encoder encode) {
    const int other = Held(x[1]);
    return Update(Held(x[0]), 0, encode, Any(other));
  };
  const auto keep = [&](Encoder encode) { return General(scalar, Update(Held(x[0]), 0, encode, In(Held(x[1])))); };
  const auto set = [&](Encoder encode) {
    return General(Scalar::kBool, Make(0, encode, In(Held(x[0])), Any(Held(x[1]))));
  };
  const auto shift = [&](Encoder encode, int value) {
    return Narrowed(scalar, Make(0, encode, Any(value), In(Held(x[1]))));
  };
  switch (opcode) {
    case Opcode::kAdd: return Narrowed(scalar, update(X86_UPDATE(add)));
    case Opcode::kSub: return Narrowed(scalar, update(X86_UPDATE(sub)));
    case Opcode::kMul: return Narrowed(scalar, update(X86_UPDATE(imul)));
    case Opcode::kAnd: return General(scalar, update(X86_UPDATE(and_)));
    case Opcode::kOr: return General(scalar, update(X86_UPDATE(or_)));
    case Opcode::kXor: return General(scalar, update(X86_UPDATE(xor_)));
    case Opcode::kUMin: return keep(X86_KEEP(cmova));
    case Opcode::kUMax: return keep(X86_KEEP(cmovb));
    case Opcode::kEq: return set(X86_SET(sete));
    case Opcode::kNe: return set(X86_SET(setne));
    case Opcode::kULt: return set(X86_SET(setb));
    case Opcode::kULe: return set(X86_SET(setbe));
    default: break;
  }
  if (scalar == Scalar::kBool) throw Untranslated();
  switch (opcode) {
    case Opcode::kMin: return keep(X86_KEEP(cmovg));
    case Opcode::kMax: return keep(X86_KEEP(cmovl));
    case Opcode::kLt: return set(X86_SET(setl));
    case Opcode::kLe: return set(X86_SET(setle));
    case Opcode::kShl: return shift(X86_SHIFT(shlx), Held(x[0]));
    case Opcode::kLShr: return shift(X86_SHIFT(shrx), ZeroExtended(x[0]));
    case Opcode::kAShr: return shift(X86_SHIFT(sarx), Held(x[0]));
    case Opcode::kDiv:
    case Opcode::kUDiv:
    case Opcode::kRem:
    case Opcode::kURem: return Divide(opcode, x[0], x[1]);
    case Opcode::kNeg: return Narrowed(scalar, Update(Held(x[0]), 0, X86(a.neg(a.R(0)))));
    case Opcode::kAbs: return OnScalars(Opcode::kMax, {x[0], OnScalars(Opcode::kNeg, x)});
    case Opcode::kPopcount: return General(scalar, Make(0, X86_UPDATE(popcnt), Any(ZeroExtended(x[0]))));
    case Opcode::kClz:
      return General(scalar, Make(0, X86(a.lzcnt(a.R(0), a.Any(1)), a.sub(a.R(0), a.N(2))), Any(ZeroExtended(x[0])),
                                  Number(64 - BitsOf(scalar))));
    default: throw Untranslated();
  }
}

Value Selector::ConvertScalar(const Value& x, Scalar to, bool is_signed) {
  const Scalar from = x.type.scalar;
  const bool is_unsigned_word = !is_signed && BytesOf(IsFloat(from) ? to : from) == 8;
  if (is_unsigned_word && !has_avx512_ && IsFloat(from) != IsFloat(to)) throw Untranslated();
  if (IsFloat(from)) {
#define X86_TRUNCATE(name, result) \
  (from == Scalar::kF32 ? X86(a.vcvttss2##name(result, a.V(1))) : X86(a.vcvttsd2##name(result, a.V(1))))
    const Encoder encode = is_unsigned_word                ? X86_TRUNCATE(usi, a.R(0))
                           : is_signed && BytesOf(to) <= 4 ? X86_TRUNCATE(si, a.R(0).cvt32())
                                                           : X86_TRUNCATE(si, a.R(0));
#undef X86_TRUNCATE
    return Narrowed(to, Make(0, encode, In(x.parts[0], 16)));
  }
  const int whole = !is_signed              ? ZeroExtended(x)
                    : from == Scalar::kBool ? Update(Held(x), 0, X86(a.neg(a.R(0))))
                                            : Held(x);
  if (!IsFloat(to)) return BitsOf(to) > BitsOf(from) ? General(to, whole) : Narrowed(to, whole);
#define X86_ROUND(name) X86(a.vxorps(a.V(0), a.V(0), a.V(0)), a.name(a.V(0), a.V(0), a.R(1)))
  const Encoder encode = to == Scalar::kF32 ? (is_unsigned_word ? X86_ROUND(vcvtusi2ss) : X86_ROUND(vcvtsi2ss))
                                            : (is_unsigned_word ? X86_ROUND(vcvtusi2sd) : X86_ROUND(vcvtsi2sd));
#undef X86_ROUND
  return {{to}, {Make(16, encode, In(whole))}, BytesOf(to)};
}

}  // namespace ingot::quick

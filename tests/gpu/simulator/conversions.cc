// cvt.
#include <functional>
#include <limits>

#include "floats.h"
#include "halves.h"
#include "warp.h"

namespace simulator {
namespace {

// Calls `visit` with a value of the integer type.
template <class F>
Handler ForInteger(Type type, F visit) {
  const bool is_signed = type.kind == Type::kSigned;
  if (type.bits == 8) return is_signed ? visit(int8_t{}) : visit(uint8_t{});
  if (type.bits == 16) return is_signed ? visit(int16_t{}) : visit(uint16_t{});
  if (type.bits == 32) return is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return is_signed ? visit(int64_t{}) : visit(uint64_t{});
}

// Into 64 bits, whose first row is also the extension to 32.
Handler Extender(Type from) {
  return ForInteger(from, []<class T>(T) { return Lanewise<int64_t, T>(std::identity()); });
}

template <class From>
Handler Saturator(Type to) {
  return ForInteger(to, []<class T>(T) {
    return Lanewise<T, From>([](From a) {
      return std::in_range<T>(a) ? static_cast<T>(a)
             : a > 0             ? std::numeric_limits<T>::max()
                                 : std::numeric_limits<T>::min();
    });
  });
}

void BetweenIntegers(Statement& statement, Type to, Type from) {
  const bool saturates = statement.Take("sat");
  const bool is_wide = statement.operand(0).bits == 64;
  const Slot result = statement.Out(0, is_wide ? kB64 : to);
  Slot value = statement.In(1, from);
  if (to.bits == 64 && !saturates) {
    statement.Emit(Extender(from), {statement.Out(0, to), value});
    return;
  }
  if (saturates || from.bits < to.bits) value = statement.Compute(Extender(from), 64, {value});
  if (saturates)
    value = statement.Compute(from.kind == Type::kSigned ? Saturator<int64_t>(to) : Saturator<uint64_t>(to), to.bits,
                              {value});
  statement.Emit(is_wide ? Extender(to) : ForInteger(to, []<class T>(T) { return Lanewise<T, T>(std::identity()); }),
                 {result, value});
}

// Any other conversion goes through a double, which holds its source exactly.
Slot AsDouble(Statement& statement, Slot slot, Type from) {
  if (from == kF64) return slot;
  const Handler widen = from == kF32 ? Lanewise<double, float>(std::identity())
                        : from.kind == Type::kBrainFloat
                            ? Lanewise<double, uint16_t>([](uint16_t a) { return FromHalf(a, true); })
                            : Lanewise<double, uint16_t>([](uint16_t a) { return FromHalf(a, false); });
  return statement.Compute(widen, 64, {slot});
}

Handler FromDouble(Type to) {
  if (to == kF64) return Copier(64);
  if (to == kF32) return Lanewise<float, double>([](double a) { return Canonical(static_cast<float>(a)); });
  if (to.is_pair) {
    return to.kind == Type::kBrainFloat ? Lanewise<uint32_t, double, double>([](double a, double b) {
      return uint32_t{ToHalf(a, true)} << 16 | ToHalf(b, true);
    })
                                        : Lanewise<uint32_t, double, double>([](double a, double b) {
                                            return uint32_t{ToHalf(a, false)} << 16 | ToHalf(b, false);
                                          });
  }
  return to.kind == Type::kBrainFloat ? Lanewise<uint16_t, double>([](double a) { return ToHalf(a, true); })
                                      : Lanewise<uint16_t, double>([](double a) { return ToHalf(a, false); });
}

// Null if the statement does not round to a whole number.
Handler TakeWholeRounding(Statement& statement) {
  if (statement.Take("rni")) return Lanewise<double, double>([](double a) { return std::nearbyint(a); });
  if (statement.Take("rzi")) return Lanewise<double, double>([](double a) { return std::trunc(a); });
  if (statement.Take("rmi")) return Lanewise<double, double>([](double a) { return std::floor(a); });
  if (statement.Take("rpi")) return Lanewise<double, double>([](double a) { return std::ceil(a); });
  return nullptr;
}

// It saturates. A NaN gives zero, but only the highest bit if either type has 64 bits.
void FloatToInteger(Statement& statement, Type to, Type from) {
  FloatModifiers modifiers(statement);
  modifiers.saturates = false;
  statement.Require(!modifiers.has_rounding);
  const Slot exact = AsDouble(statement, modifiers.Source(statement, 1, from), from);
  const Slot whole = statement.Compute(TakeWholeRounding(statement), 64, {exact});
  const Slot for_nan =
      statement.registers().Constant(to.bits == 64 || from.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0, to.bits);
  const Handler convert = ForInteger(to, []<class T>(T) {
    return Lanewise<T, double, T>([](double a, T nan) {
      using Limits = std::numeric_limits<T>;
      if (std::isnan(a)) return nan;
      return a >= static_cast<double>(Limits::max())   ? Limits::max()
             : a <= static_cast<double>(Limits::min()) ? Limits::min()
                                                       : static_cast<T>(a);
    });
  });
  modifiers.Emit(statement, convert, to, from, {whole, for_nan});
}

// Bits that a double cannot hold are gathered in one that it can, which rounds to 16 bits as they would.
template <class T>
double StickyDouble(T a) {
  constexpr T kLow = 0xfff;
  const bool is_exact = a >> 52 == 0 || a >> 52 == static_cast<T>(-1) || (a & kLow) == 0;
  return static_cast<double>(is_exact ? a : (a & ~kLow) | 0x800);
}

void IntegerToFloat(Statement& statement, Type to, Type from) {
  const FloatModifiers modifiers(statement);
  statement.Require(modifiers.has_rounding && !to.is_pair);
  Slot value = statement.In(1, from);
  Handler convert = nullptr;
  if (to.bits == 16) {
    const bool is_signed = from.kind == Type::kSigned;
    value = statement.Compute(is_signed ? Lanewise<double, int64_t>([](int64_t a) { return StickyDouble(a); })
                                        : Lanewise<double, uint64_t>([](uint64_t a) { return StickyDouble(a); }),
                              64, {statement.Compute(Extender(from), 64, {value})});
    convert = FromDouble(to);
  } else {
    convert = ForInteger(from, [&]<class T>(T) {
      return to == kF32 ? Lanewise<float, T>(std::identity()) : Lanewise<double, T>(std::identity());
    });
  }
  modifiers.Emit(statement, convert, to, from, {value});
}

void BetweenFloats(Statement& statement, Type to, Type from) {
  const FloatModifiers modifiers(statement);
  statement.Require(!from.is_pair && (modifiers.has_rounding || to.bits >= from.bits));
  std::vector<Slot> sources = {AsDouble(statement, modifiers.Source(statement, 1, from), from)};
  if (to.is_pair) sources.push_back(AsDouble(statement, modifiers.Source(statement, 2, from), from));
  if (const Handler round = TakeWholeRounding(statement)) sources[0] = statement.Compute(round, 64, {sources[0]});
  modifiers.Emit(statement, FromDouble(to), to, from, sources);
}

// To nearest, with ties away from zero.
uint32_t ToTensorFloat(uint32_t bits) {
  constexpr uint32_t kDropped = 0x1fff;
  return (std::isnan(std::bit_cast<float>(bits)) ? 0x7fffffff : bits + (kDropped + 1) / 2) & ~kDropped;
}

}  // namespace

bool DecodeConversion(Statement& statement) {
  if (statement.name() != "cvt") return false;
  const Type to = statement.TakeType();
  const Type from = statement.TakeType();
  statement.Require(to != kPred && from != kPred && from.kind != Type::kTensorFloat);
  if (to.kind == Type::kTensorFloat) {
    statement.Require(statement.Take("rna") && from == kF32);
    statement.Emit(Lanewise<uint32_t, uint32_t>([](uint32_t bits) { return ToTensorFloat(bits); }), kB32, {kF32});
  } else if (to.is_float()) {
    from.is_float() ? BetweenFloats(statement, to, from) : IntegerToFloat(statement, to, from);
  } else {
    from.is_float() ? FloatToInteger(statement, to, from) : BetweenIntegers(statement, to, from);
  }
  return true;
}

}  // namespace simulator

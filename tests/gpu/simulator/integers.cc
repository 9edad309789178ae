// Arithmetic on integers, bits and predicates.
#include <algorithm>
#include <functional>

#include "statement.h"
#include "warp.h"

namespace simulator {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);
// Unsigned and not promoted to int, so that arithmetic in it wraps.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, __int128_t, std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>,
    std::conditional_t<sizeof(T) == 8, __uint128_t, std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>>>;

template <class T>
T LowBits(uint32_t count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

template <class T>
T ExtractField(T value, uint32_t start, uint32_t length) {
  using U = Wrapping<T>;
  start &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const U present = LowBits<U>(std::min(length, kBits<T> - std::min(start, kBits<T>)));
  const bool is_negative = std::is_signed_v<T> && (value >> std::min(start + length - 1, kBits<T> - 1) & 1) != 0;
  return (static_cast<U>(value) >> std::min(start, kBits<T> - 1) & present) | (is_negative ? ~present : 0);
}

template <class U>
U InsertField(U field, U into, uint32_t start, uint32_t length) {
  start &= 0xff;
  if (start >= kBits<U>) return into;
  const U place = LowBits<U>(length & 0xff) << start;
  return (into & ~place) | (field << start & place);
}

uint32_t Permute(uint64_t low, uint64_t high, uint32_t choices) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, choices >>= 4) {
    const uint32_t byte = (low | high << 32) >> 8 * (choices & 7) & 0xff;
    result |= ((choices & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

// These need not know the sign, and narrow results may have anything in their upper bits, so two widths serve all.
template <class U>
Handler Signless(std::string_view name) {
  if (name == "add") return Lanewise<U, U, U>(std::plus());
  if (name == "sub") return Lanewise<U, U, U>(std::minus());
  if (name == "and") return Lanewise<U, U, U>(std::bit_and());
  if (name == "or") return Lanewise<U, U, U>(std::bit_or());
  if (name == "xor") return Lanewise<U, U, U>(std::bit_xor());
  if (name == "not") return Lanewise<U, U>(std::bit_not());
  if (name == "neg") return Lanewise<U, U>(std::negate());
  return nullptr;
}

// PTX leaves division by zero unspecified.
template <class T>
Handler Binary(std::string_view name) {
  if (name == "min") return Lanewise<T, T, T>([](T a, T b) { return a < b ? a : b; });
  if (name == "max") return Lanewise<T, T, T>([](T a, T b) { return a < b ? b : a; });
  if (name == "div") {
    return Lanewise<T, T, T>([](T a, T b) -> T {
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -static_cast<Wrapping<T>>(a);
      return b == 0 ? static_cast<T>(-1) : a / b;
    });
  }
  if (name == "rem") {
    return Lanewise<T, T, T>([](T a, T b) -> T {
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0;
      return b == 0 ? static_cast<T>(-1) : a % b;
    });
  }
  return nullptr;
}

template <class T>
void DecodeComparison(Statement& statement, Type type) {
  enum Relation { kEq, kNe, kLt, kLe, kGt, kGe };
  int relation = statement.TakeOneOf({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  statement.Require(relation >= 0 && (relation <= kGe || !std::is_signed_v<T>));
  if (relation > kGe) relation -= 4;
  const Handler compare = relation == kEq                      ? Lanewise<bool, T, T>(std::equal_to())
                          : relation == kNe                    ? Lanewise<bool, T, T>(std::not_equal_to())
                          : relation == kLt || relation == kGt ? Lanewise<bool, T, T>(std::less())
                                                               : Lanewise<bool, T, T>(std::less_equal());
  const bool is_swapped = relation >= kGt;
  EmitComparison(statement, compare, statement.In(is_swapped ? 2 : 1, type), statement.In(is_swapped ? 1 : 2, type));
}

template <class T>
void DecodeProduct(Statement& statement, Type type) {
  using U = Wrapping<T>;
  Type result = type;
  Handler multiply = nullptr;
  if (statement.Take("lo")) {
    multiply = Lanewise<U, U, U>(std::multiplies());
  } else if (statement.Take("hi")) {
    multiply = Lanewise<T, T, T>([](Wide<T> a, Wide<T> b) { return a * b >> kBits<T>; });
  } else if constexpr (sizeof(T) < 8) {
    statement.Require(statement.Take("wide"));
    result.bits *= 2;
    multiply = Lanewise<Wide<T>, T, T>([](Wide<T> a, Wide<T> b) { return a * b; });
  }
  if (statement.name() == "mul") {
    statement.Emit(multiply, result, {type, type});
    return;
  }
  const Slot product = statement.Compute(multiply, result.bits, {statement.In(1, type), statement.In(2, type)});
  statement.Emit(result.bits == 64 ? Signless<uint64_t>("add") : Signless<uint32_t>("add"),
                 {statement.Out(0, result), product, statement.In(3, result)});
}

// add.cc, addc, sub.cc and subc.
template <class U>
void DecodeCarried(Statement& statement, Type type, bool sets_carry) {
  const bool adds = statement.name().starts_with("add");
  const Slot carry = statement.registers().Carry();
  const Slot carried = statement.name().ends_with('c') ? carry : statement.registers().Constant(0, 1);
  const std::vector<Slot> sources = {statement.In(1, type), statement.In(2, type), carried};
  const Slot result = statement.Compute(adds ? Lanewise<U, U, U, bool>([](U a, U b, U c) { return a + b + c; })
                                             : Lanewise<U, U, U, bool>([](U a, U b, U c) { return a - b - c; }),
                                        type.bits, sources);
  if (sets_carry) {
    statement.Emit(adds ? Lanewise<bool, U, U, bool>([](U a, U b, U c) { return a + b < a || a + b + c < c; })
                        : Lanewise<bool, U, U, bool>([](U a, U b, U c) { return a < b || a - b < c; }),
                   {carry, sources[0], sources[1], carried});
  }
  statement.Emit(Copier(type.bits), {statement.Out(0, type), result});
}

// The amount of shf, szext or bmsk.
Slot LimitedAmount(Statement& statement, size_t index, bool clamps) {
  return statement.Compute(clamps ? Lanewise<uint32_t, uint32_t>([](uint32_t n) { return n < 32 ? n : 32; })
                                  : Lanewise<uint32_t, uint32_t>([](uint32_t n) { return n % 32; }),
                           32, {statement.In(index, kB32)});
}

// Those that exist for 32 bits only.
template <class T>
bool DecodeWordOperation(Statement& statement) {
  using U = uint32_t;
  const std::string_view name = statement.name();
  if (name == "prmt") {
    statement.Emit(Lanewise<U, U, U, U>([](U a, U b, U choices) { return Permute(a, b, choices); }), kB32,
                   {kB32, kB32, kB32});
    return true;
  }
  if (name != "shf" && name != "szext" && name != "bmsk") return false;
  const bool clamps = statement.Take("clamp");
  statement.Require(clamps || statement.Take("wrap"));
  const Slot result = statement.Out(0, kB32);
  if (name == "szext") {
    statement.Emit(Lanewise<T, T, U>([](T a, U length) { return ExtractField(a, 0, length); }),
                   {result, statement.In(1, kB32), LimitedAmount(statement, 2, clamps)});
  } else if (name == "bmsk") {
    statement.Emit(Lanewise<U, U, U>([](U start, U length) { return InsertField(~U{0}, U{0}, start, length); }),
                   {result, LimitedAmount(statement, 1, clamps), LimitedAmount(statement, 2, clamps)});
  } else {
    const bool is_left = statement.Take("l");
    statement.Require(is_left || statement.Take("r"));
    statement.Emit(is_left
                       ? Lanewise<U, U, U, U>([](uint64_t a, uint64_t b, U n) { return (a | b << 32) << n % 64 >> 32; })
                       : Lanewise<U, U, U, U>([](uint64_t a, uint64_t b, U n) { return (a | b << 32) >> n % 64; }),
                   {result, statement.In(1, kB32), statement.In(2, kB32), LimitedAmount(statement, 3, clamps)});
  }
  return true;
}

// Those that exist for 32 and 64 bits.
template <class T>
bool DecodeBitOperation(Statement& statement, Type type) {
  using U = Wrapping<T>;
  const std::string_view name = statement.name();
  if (name == "popc") {
    statement.Emit(Lanewise<uint32_t, U>([](U a) { return std::popcount(a); }), kB32, {type});
  } else if (name == "clz") {
    statement.Emit(Lanewise<uint32_t, U>([](U a) { return std::countl_zero(a); }), kB32, {type});
  } else if (name == "brev") {
    const auto reverse = [](U a) {
      U reversed = 0;
      for (uint32_t bit = 0; bit < kBits<U>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    };
    statement.Emit(Lanewise<U, U>(reverse), type, {type});
  } else if (name == "bfe") {
    const auto extract = [](T a, uint32_t start, uint32_t length) { return ExtractField(a, start, length); };
    statement.Emit(Lanewise<T, T, uint32_t, uint32_t>(extract), type, {type, kB32, kB32});
  } else if (name == "bfi") {
    const auto insert = [](U a, U b, uint32_t start, uint32_t length) { return InsertField(a, b, start, length); };
    statement.Emit(Lanewise<U, U, U, uint32_t, uint32_t>(insert), type, {type, type, kB32, kB32});
  } else if constexpr (sizeof(T) == 4) {
    return DecodeWordOperation<T>(statement);
  } else {
    return false;
  }
  return true;
}

template <class T>
bool DecodeTyped(Statement& statement, Type type) {
  using U = Wrapping<T>;
  const std::string_view name = statement.name();
  const bool sets_carry = statement.Take("cc");
  if (sets_carry || name == "addc" || name == "subc") {
    statement.Require(sizeof(T) >= 4 && (name.starts_with("add") || name.starts_with("sub")));
    DecodeCarried<U>(statement, type, sets_carry);
  } else if (name == "not" || name == "neg") {
    statement.Emit(Signless<U>(name), type, {type});
  } else if (const Handler signless = Signless<U>(name)) {
    statement.Emit(signless, type, {type, type});
  } else if (const Handler binary = Binary<T>(name)) {
    statement.Emit(binary, type, {type, type});
  } else if (name == "abs") {
    statement.Emit(Lanewise<T, T>([](T a) { return a > 0 ? static_cast<U>(a) : -static_cast<U>(a); }), type, {type});
  } else if (name == "shl") {
    statement.Emit(Lanewise<U, U, uint32_t>([](U a, U n) { return n < kBits<U> ? a << n : 0; }), type, {type, kB32});
  } else if (name == "shr") {
    const auto shift = [](T a, U n) -> T { return n < kBits<T> ? a >> n : a >> (kBits<T> - 1) >> 1; };
    statement.Emit(Lanewise<T, T, uint32_t>(shift), type, {type, kB32});
  } else if (name == "mul" || name == "mad") {
    DecodeProduct<T>(statement, type);
  } else if (name == "setp") {
    DecodeComparison<T>(statement, type);
  } else if constexpr (sizeof(T) >= 4) {
    return DecodeBitOperation<T>(statement, type);
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool DecodeInteger(Statement& statement) {
  const Type type = statement.TakeType();
  const bool is_signed = type.kind == Type::kSigned;
  statement.Require(type.bits != 8);
  if (type.bits == 16)
    return is_signed ? DecodeTyped<int16_t>(statement, type) : DecodeTyped<uint16_t>(statement, type);
  if (type.bits == 64)
    return is_signed ? DecodeTyped<int64_t>(statement, type) : DecodeTyped<uint64_t>(statement, type);
  return is_signed ? DecodeTyped<int32_t>(statement, type) : DecodeTyped<uint32_t>(statement, type);
}

}  // namespace simulator

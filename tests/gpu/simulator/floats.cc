// Floating-point arithmetic. Approximate instructions give the correctly rounded result.
#include "floats.h"

#include <cfenv>
#include <limits>

#include "halves.h"
#include "warp.h"

namespace simulator {
namespace {

// Stands for f16, bf16 and their pairs, which are computed in double precision and rounded.
struct Half {};

void SetRounding(Warp& /*warp*/, const Instruction& instruction) {
  std::fesetround(static_cast<int>(instruction.number));
}

Handler Flusher() {
  return Lanewise<uint32_t, uint32_t>(
      [](uint32_t bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; });
}

template <class T, size_t>
using Repeated = T;

template <class T, size_t kArity, class F>
Handler Arithmetic(F /*function*/) {
  return []<size_t... kIndex>(std::index_sequence<kIndex...>)->Handler {
    if constexpr (std::is_same_v<T, Half>) {
      return [](Warp& warp, const Instruction& instruction) {
        const bool is_brain = instruction.type.kind == Type::kBrainFloat;
        ForEachLane(warp.active, [&](int lane) {
          uint32_t result = 0;
          for (int shift = 0; shift <= (instruction.type.is_pair ? 16 : 0); shift += 16) {
            const double value = F{}(
                double{FromHalf(Get<uint32_t>(warp[instruction.operands[kIndex + 1]], lane) >> shift, is_brain)}...);
            result |= uint32_t{ToHalf(value, is_brain)} << shift;
          }
          Put(warp[instruction.operands[0]], lane, result);
        });
      };
    } else {
      return Lanewise<T, Repeated<T, kIndex>...>(
          [](auto... values) { return Canonical(static_cast<T>(F{}(values...))); });
    }
  }
  (std::make_index_sequence<kArity>{});
}

// An inexact sum gets an odd last bit, so that rounding it again to 16 bits is like rounding once.
double FusedForHalves(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double absorbed = sum - product;
  const double error = (product - (sum - absorbed)) + (c - absorbed);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
}

// Minus zero is less than zero. A NaN loses to a number unless it spreads.
template <class T, bool kIsMax, bool kSpreadsNan>
Handler Extreme() {
  return Arithmetic<T, 2>([](auto a, auto b) {
    const auto tie = (std::copysign(decltype(a){1}, a) < 0) == kIsMax ? b : a;
    const auto chosen = a == b ? tie : (a < b) == kIsMax ? b : a;
    return std::isnan(a) ? (kSpreadsNan ? a : b) : std::isnan(b) ? (kSpreadsNan ? b : a) : chosen;
  });
}

template <class T>
std::pair<Handler, int> HandlerAndArity(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "add") return {Arithmetic<T, 2>([](auto a, auto b) { return a + b; }), 2};
  if (name == "sub") return {Arithmetic<T, 2>([](auto a, auto b) { return a - b; }), 2};
  if (name == "mul") return {Arithmetic<T, 2>([](auto a, auto b) { return a * b; }), 2};
  // PTX does not promise that these two touch only the sign of a NaN, so here they do not.
  if (name == "neg") return {Arithmetic<T, 1>([](auto a) { return -a; }), 1};
  if (name == "abs") return {Arithmetic<T, 1>([](auto a) { return std::isnan(a) ? a : std::abs(a); }), 1};
  if (name == "min") return {statement.Take("NaN") ? Extreme<T, false, true>() : Extreme<T, false, false>(), 2};
  if (name == "max") return {statement.Take("NaN") ? Extreme<T, true, true>() : Extreme<T, true, false>(), 2};
  if (name == "fma" || name == "mad") {
    if constexpr (std::is_same_v<T, Half>) {
      return {Arithmetic<T, 3>([](double a, double b, double c) { return FusedForHalves(a, b, c); }), 3};
    } else {
      return {Arithmetic<T, 3>([](T a, T b, T c) { return std::fma(a, b, c); }), 3};
    }
  }
  const bool is_approximate = statement.TakeOneOf({"approx", "full"}) >= 0;
  if (name == "div") return {Arithmetic<T, 2>([](auto a, auto b) { return a / b; }), 2};
  if (name == "rcp") return {Arithmetic<T, 1>([](auto a) { return 1 / a; }), 1};
  if (name == "sqrt") return {Arithmetic<T, 1>([](auto a) { return std::sqrt(a); }), 1};
  if (name == "ex2" && is_approximate) return {Arithmetic<T, 1>([](double a) { return std::exp2(a); }), 1};
  return {nullptr, 0};
}

// Each comparison is the set of outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
uint32_t OutcomeOf(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

template <class T>
void Compare(Warp& warp, const Instruction& instruction) {
  const Row* a = warp[instruction.operands[1]];
  const Row* b = warp[instruction.operands[2]];
  const uint32_t outcomes = instruction.number;
  Row holds;
  for (int lane = 0; lane < kLanes; ++lane)
    Put(&holds, lane, (OutcomeOf(Get<T>(a, lane), Get<T>(b, lane)) & outcomes) != 0);
  warp.Write(instruction.operands[0], holds);
}

void DecodeFloatComparison(Statement& statement, Type type, const FloatModifiers& modifiers) {
  const int outcomes = 1 + statement.TakeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu",
                                                "gtu", "neu", "geu"});
  statement.Require(outcomes != 0);
  const Slot a = modifiers.Source(statement, 1, type);
  const Slot b = modifiers.Source(statement, 2, type);
  if (type.bits != 16)
    return EmitComparison(statement, type == kF64 ? Compare<double> : Compare<float>, a, b, outcomes);
  const Handler widen =
      type.kind == Type::kBrainFloat
          ? Lanewise<float, uint32_t, uint32_t>([](uint32_t x, uint32_t n) { return FromHalf(x >> n, true); })
          : Lanewise<float, uint32_t, uint32_t>([](uint32_t x, uint32_t n) { return FromHalf(x >> n, false); });
  const auto widened = [&](Slot slot, int half) {
    return statement.Compute(widen, 32, {slot, statement.registers().Constant(16 * half, 32)});
  };
  if (!type.is_pair) return EmitComparison(statement, Compare<float>, widened(a, 0), widened(b, 0), outcomes);
  const std::vector<Operand> results = statement.Parts(0);
  statement.Require(results.size() == 2);
  for (int half = 0; half < 2; ++half)
    statement.Emit(Compare<float>, {statement.Out(results[half], kPred), widened(a, half), widened(b, half)}).number =
        outcomes;
}

template <class T>
bool DecodeSignOrClass(Statement& statement, Type type) {
  if (statement.name() == "copysign") {
    statement.Emit(Lanewise<T, T, T>([](T sign, T size) { return std::copysign(size, sign); }), type, {type, type});
  } else if (statement.name() == "testp") {
    const Handler test = statement.Take("finite")       ? Lanewise<bool, T>([](T a) { return std::isfinite(a); })
                         : statement.Take("infinite")   ? Lanewise<bool, T>([](T a) { return std::isinf(a); })
                         : statement.Take("notanumber") ? Lanewise<bool, T>([](T a) { return std::isnan(a); })
                                                        : nullptr;
    statement.Emit(test, kPred, {type});
  } else {
    return false;
  }
  return true;
}

}  // namespace

FloatModifiers::FloatModifiers(Statement& statement)
    : flushes(statement.Take("ftz")), saturates(statement.Take("sat")) {
  const int position = statement.TakeOneOf({"rn", "rz", "rm", "rp"});
  has_rounding = position >= 0;
  rounding = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[std::max(position, 0)];
}

Slot FloatModifiers::Source(Statement& statement, size_t index, Type type) const {
  const Slot slot = statement.In(index, type);
  return flushes && type == kF32 ? statement.Compute(Flusher(), 32, {slot}) : slot;
}

void FloatModifiers::Emit(Statement& statement, Handler run, Type result, Type source,
                          std::vector<Slot> sources) const {
  statement.Require((!flushes || result == kF32 || source == kF32) && (!saturates || result == kF32));
  const Slot slot = statement.Out(0, result);
  sources.insert(sources.begin(), slot);
  if (rounding != FE_TONEAREST) statement.Emit(SetRounding).number = rounding;
  Instruction& instruction = statement.Emit(run, sources);
  instruction.type = result;
  instruction.source_type = source;
  if (rounding != FE_TONEAREST) statement.Emit(SetRounding).number = FE_TONEAREST;
  if (flushes && result == kF32) statement.Emit(Flusher(), {slot, slot});
  if (saturates)
    statement.Emit(Lanewise<float, float>([](float a) { return a > 0 ? std::min(a, 1.0F) : 0; }), {slot, slot});
}

bool DecodeFloat(Statement& statement) {
  const Type type = statement.TakeType();
  statement.Require(type.kind != Type::kTensorFloat);
  if (type == kF32 && DecodeSignOrClass<float>(statement, type)) return true;
  if (type == kF64 && DecodeSignOrClass<double>(statement, type)) return true;
  const FloatModifiers modifiers(statement);
  if (statement.name() == "setp") {
    DecodeFloatComparison(statement, type, modifiers);
    return true;
  }
  const auto [run, arity] = type == kF32   ? HandlerAndArity<float>(statement)
                            : type == kF64 ? HandlerAndArity<double>(statement)
                                           : HandlerAndArity<Half>(statement);
  statement.Require(run != nullptr);
  std::vector<Slot> sources;
  for (int i = 1; i <= arity; ++i) sources.push_back(modifiers.Source(statement, i, type));
  modifiers.Emit(statement, run, type, type, sources);
  return true;
}

}  // namespace simulator

// Instructions that move bits without regard to their type, and those that end a thread.
#include <functional>

#include "statement.h"
#include "warp.h"

namespace simulator {
namespace {

Handler Joiner(int half_bits) {
  if (half_bits == 32)
    return Lanewise<uint64_t, uint32_t, uint32_t>([](uint64_t low, uint64_t high) { return low | high << 32; });
  if (half_bits == 16)
    return Lanewise<uint32_t, uint16_t, uint16_t>([](uint32_t low, uint32_t high) { return low | high << 16; });
  return Lanewise<uint16_t, uint8_t, uint8_t>([](uint32_t low, uint32_t high) { return low | high << 8; });
}

Type PartOf(Statement& statement, Type whole, size_t parts) {
  statement.Require((parts == 2 || parts == 4) && whole.bits >= 8 * parts);
  return {Type::kBits, static_cast<uint8_t>(whole.bits / parts)};
}

void DecodePack(Statement& statement, Type type) {
  const std::vector<Operand> parts = statement.Parts(1);
  const Type part = PartOf(statement, type, parts.size());
  std::vector<Slot> slots;
  for (const Operand& operand : parts) slots.push_back(statement.In(operand, part));
  if (slots.size() == 4) {
    slots = {statement.Compute(Joiner(part.bits), 32, {slots[0], slots[1]}),
             statement.Compute(Joiner(part.bits), 32, {slots[2], slots[3]})};
  }
  statement.Emit(Joiner(type.bits / 2), {statement.Out(0, type), slots[0], slots[1]});
}

void DecodeUnpack(Statement& statement, Type type) {
  const std::vector<Operand> parts = statement.Parts(0);
  const Type part = PartOf(statement, type, parts.size());
  const Slot whole = statement.In(1, type);
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t bit = i * part.bits;
    statement.Emit(Lanewise<uint32_t, uint32_t, uint32_t>([](uint32_t word, uint32_t shift) { return word >> shift; }),
                   {statement.Out(parts[i], part), static_cast<Slot>(whole + bit / 32),
                    statement.registers().Constant(bit % 32, 32)});
  }
}

void DecodeMov(Statement& statement) {
  const Type type = statement.TakeType();
  if (statement.operand(1).kind == Operand::kList) return DecodePack(statement, type);
  if (statement.operand(0).kind == Operand::kList) return DecodeUnpack(statement, type);
  statement.Emit(Copier(type.bits), type, {type});
}

template <class T>
Handler Selector() {
  return Lanewise<T, T, T, int32_t>([](T a, T b, T chosen) { return (a & chosen) | (b & ~chosen); });
}

void DecodeCvta(Statement& statement) {
  const bool is_from_generic = statement.Take("to");
  const uint64_t window = WindowOf(statement.TakeSpace());
  statement.Require(statement.Take("u64"));
  statement.Emit(Lanewise<uint64_t, uint64_t, uint64_t>(std::plus()),
                 {statement.Out(0, kB64), statement.In(1, kB64),
                  statement.registers().Constant(is_from_generic ? -window : window, 64)});
}

}  // namespace

Handler Copier(int bits) {
  return bits == 64 ? Lanewise<uint64_t, uint64_t>(std::identity()) : Lanewise<uint32_t, uint32_t>(std::identity());
}

Handler Negator() { return Lanewise<uint32_t, uint32_t>(std::bit_not()); }

void EmitComparison(Statement& statement, Handler compare, Slot a, Slot b, uint32_t setting) {
  const std::vector<Operand> results = statement.Parts(0);
  const int combination = statement.TakeOneOf({"and", "or", "xor"});
  const bool is_plain = combination < 0 && results.size() == 1;
  const Slot holds = is_plain ? statement.Out(0, kPred) : statement.registers().Add(1);
  statement.Emit(compare, {holds, a, b}).number = setting;
  if (is_plain) return;
  const Handler combine = combination == 1   ? Lanewise<Mask, Mask, Mask>(std::bit_or())
                          : combination == 2 ? Lanewise<Mask, Mask, Mask>(std::bit_xor())
                                             : Lanewise<Mask, Mask, Mask>(std::bit_and());
  const Slot other = combination < 0 ? statement.registers().Constant(kAllLanes, 1)
                                     : statement.Compute(Copier(1), 1, {statement.In(3, kPred)});
  statement.Emit(combine, {statement.Out(results[0], kPred), holds, other});
  if (results.size() == 2)
    statement.Emit(combine, {statement.Out(results[1], kPred), statement.Compute(Negator(), 1, {holds}), other});
}

bool DecodeMove(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "mov") {
    DecodeMov(statement);
  } else if (name == "selp") {
    const Type type = statement.TakeType();
    statement.Emit(type.bits == 64 ? Selector<int64_t>() : Selector<int32_t>(), type, {type, type, kPred});
  } else if (name == "cvta") {
    DecodeCvta(statement);
  } else if (name == "ret" || name == "exit") {
    statement.Emit(nullptr, {}, Flow::kExit);
  } else if (name == "trap") {
    statement.Emit(
        [](Warp& warp, const Instruction& trap) { warp.Fail(trap, std::countr_zero(warp.active), "traps"); });
  } else {
    return false;
  }
  return true;
}

}  // namespace simulator

#include "statement.h"

#include <algorithm>
#include <bit>

#include "simulator.h"

namespace simulator {

std::optional<Type> TypeNamed(std::string_view name) {
  if (name == "pred") return kPred;
  if (name == "tf32") return Type{Type::kTensorFloat, 32};
  if (name == "bf16" || name == "bf16x2") return Type{Type::kBrainFloat, 16, name.ends_with("x2")};
  if (name == "f16x2") return Type{Type::kFloat, 16, true};
  if (name.empty() || name == "f8") return std::nullopt;
  for (const auto& [letter, kind] :
       {std::pair('b', Type::kBits), {'u', Type::kUnsigned}, {'s', Type::kSigned}, {'f', Type::kFloat}}) {
    for (const auto& [digits, bits] : {std::pair("8", 8), {"16", 16}, {"32", 32}, {"64", 64}}) {
      if (name[0] == letter && name.substr(1) == digits) return Type{kind, static_cast<uint8_t>(bits)};
    }
  }
  return std::nullopt;
}

std::optional<Space> SpaceNamed(std::string_view name) {
  if (name == "global" || name == "const") return Space::kGlobal;
  if (name == "shared" || name == "shared::cta") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param" || name == "param::entry") return Space::kParameter;
  return std::nullopt;
}

uint64_t BitsOf(const Operand& number, Type type) {
  if (number.kind == Operand::kDouble && type == kF32)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(number.value)));
  if (number.kind == Operand::kSingle && type == kF64)
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(number.value))});
  return type == kPred && number.value != 0 ? kAllLanes : number.value;
}

Slot Registers::Add(int bits) {
  const Slot slot = kernel_.rows;
  kernel_.rows += bits == 64 ? 2 : 1;
  return slot;
}

Slot Registers::Constant(uint64_t value, int bits) {
  Slot& slot = constants_[{value, bits == 64}];
  if (slot == kSink) {
    slot = Add(bits);
    kernel_.constants.emplace_back(slot, static_cast<uint32_t>(value));
    if (bits == 64) kernel_.constants.emplace_back(slot + 1, value >> 32);
  }
  return slot;
}

Slot Registers::Carry() { return carry_ == kSink ? carry_ = Add(1) : carry_; }

Statement::Statement(std::string_view opcode, std::vector<Operand> operands, const Instruction& common, Kernel& kernel,
                     Registers& registers)
    : opcode_(opcode),
      name_(opcode.substr(0, opcode.find('.'))),
      operands_(std::move(operands)),
      common_(common),
      kernel_(kernel),
      registers_(registers) {
  for (size_t dot = name_.size(); dot < opcode.size(); dot += modifiers_.back().size() + 1)
    modifiers_.push_back(opcode.substr(dot + 1, opcode.find('.', dot + 1) - dot - 1));
}

void Statement::Decode() {
  const size_t first = kernel_.code.size();
  Require(DecodeMove(*this) || DecodeAccess(*this) || DecodeConversion(*this) || DecodeCollective(*this) ||
          DecodeMatrix(*this) || (HasFloatType() ? DecodeFloat(*this) : DecodeInteger(*this)));
  Require(modifiers_.empty());
  if (used_operands_ != operands_.size()) Fail("too many operands");
  kernel_.code.at(first).starts_statement = true;
}

bool Statement::Take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Statement::TakeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (Take(choice)) return static_cast<int>(&choice - choices.begin());
  }
  return -1;
}

Type Statement::TakeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = TypeNamed(modifier); type && Take(modifier)) return *type;
  }
  Fail("unknown instruction");
}

Space Statement::TakeSpace() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Space> space = SpaceNamed(modifier); space && Take(modifier)) return *space;
  }
  return Space::kGeneric;
}

bool Statement::HasFloatType() const {
  return !modifiers_.empty() && TypeNamed(modifiers_.back()).value_or(Type{}).is_float();
}

const Operand& Statement::operand(size_t index) {
  if (index >= operands_.size()) Fail("too few operands");
  used_operands_ = std::max(used_operands_, index + 1);
  return operands_[index];
}

std::vector<Operand> Statement::Parts(size_t index) {
  const Operand& whole = operand(index);
  return whole.kind == Operand::kList ? whole.parts : std::vector{whole};
}

Slot Statement::In(const Operand& operand, Type type) {
  if (operand.kind == Operand::kRegister) {
    if (operand.bits < type.bits * (type.is_pair ? 2 : 1) || (operand.bits == 1) != (type == kPred))
      Fail("a source does not have the instruction's type");
    if (!operand.is_negated) return operand.slot;
    Require(type == kPred);
    return Compute(Negator(), 1, {operand.slot});
  }
  if (operand.kind > Operand::kDouble) Fail("a source is neither a register nor a number");
  return registers_.Constant(BitsOf(operand, type), type.bits);
}

Slot Statement::Out(const Operand& operand, Type type) const {
  if (operand.kind != Operand::kRegister) Fail("a result is not a register");
  const bool fits = operand.bits >= type.bits * (type.is_pair ? 2 : 1) && (operand.bits == 64) == (type.bits == 64) &&
                    (operand.bits == 1) == (type == kPred);
  if (operand.slot != kSink && !fits) Fail("a result does not have the instruction's type");
  return operand.slot;
}

uint32_t Statement::Immediate(size_t index) {
  if (operand(index).kind != Operand::kInteger) Fail("an operand must be a number");
  return operand(index).value;
}

Address Statement::AddressAt(size_t index, Space space) {
  const Operand& address = operand(index);
  if (address.kind != Operand::kAddress) Fail("an operand must be an address");
  const Operand& base = address.parts[0];
  const bool is_wide = base.kind != Operand::kRegister || base.bits == 64;
  return {static_cast<int64_t>(address.value), In(base, is_wide ? kB64 : kB32), is_wide, space};
}

Instruction& Statement::Emit(Handler run, const std::vector<Slot>& operands, Flow flow) {
  Require(operands.size() <= common_.operands.size() && (run != nullptr || flow != Flow::kNext));
  Instruction& instruction = kernel_.code.emplace_back(common_);
  instruction.run = run;
  instruction.flow = flow;
  std::ranges::copy(operands, instruction.operands.begin());
  return instruction;
}

Instruction& Statement::Emit(Handler run, Type result, std::initializer_list<Type> sources) {
  std::vector<Slot> slots = {Out(0, result)};
  for (const Type source : sources) slots.push_back(In(slots.size(), source));
  return Emit(run, slots);
}

Slot Statement::Compute(Handler run, int bits, std::vector<Slot> sources) {
  sources.insert(sources.begin(), registers_.Add(bits));
  return Emit(run, sources).operands[0];
}

void Statement::Fail(const std::string& problem) const {
  throw Fault(kernel_.name + ", line " + std::to_string(common_.line) + ": " + problem + ": " + std::string(opcode_));
}

void Statement::Require(bool holds) const {
  if (!holds) Fail("unknown instruction");
}

}  // namespace simulator

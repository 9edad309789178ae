// One statement of PTX on its way to becoming instructions.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program.h"

namespace simulator {

// With its names resolved.
struct Operand {
  enum Kind : uint8_t { kRegister, kInteger, kSingle, kDouble, kList, kAddress };

  Kind kind = kInteger;
  uint64_t value = 0;  // the bits of an immediate value, a variable's address, or an address's offset
  Slot slot = kSink;
  int bits = 0;  // the register's; 0 for `_`
  bool is_negated = false;
  std::vector<Operand> parts;  // of {a, b} or a|b; of [a + 4], a
};

std::optional<Type> TypeNamed(std::string_view name);
std::optional<Space> SpaceNamed(std::string_view name);
uint64_t BitsOf(const Operand& number, Type type);

// Hands out a kernel's slots.
class Registers {
 public:
  explicit Registers(Kernel& kernel) : kernel_(kernel) {}

  Slot Add(int bits);
  Slot Constant(uint64_t value, int bits);
  Slot Carry();

 private:
  Kernel& kernel_;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  Slot carry_ = kSink;
};

// A decoder takes the modifiers that it understands. Any that is left over is a failure.
class Statement {
 public:
  // `common` has the line and the guard.
  Statement(std::string_view opcode, std::vector<Operand> operands, const Instruction& common, Kernel& kernel,
            Registers& registers);

  void Decode();

  std::string_view name() const { return name_; }
  Registers& registers() { return registers_; }
  bool Take(std::string_view modifier);
  // Its position among the choices, or -1.
  int TakeOneOf(std::initializer_list<std::string_view> choices);
  Type TakeType();
  Space TakeSpace();
  bool HasFloatType() const;

  size_t operand_count() const { return operands_.size(); }
  const Operand& operand(size_t index);
  // A list's parts, or else the operand itself.
  std::vector<Operand> Parts(size_t index);
  Slot In(const Operand& operand, Type type);
  Slot In(size_t index, Type type) { return In(operand(index), type); }
  Slot Out(const Operand& operand, Type type) const;
  Slot Out(size_t index, Type type) { return Out(operand(index), type); }
  uint32_t Immediate(size_t index);
  Address AddressAt(size_t index, Space space);

  // The reference lasts until the next call.
  Instruction& Emit(Handler run, const std::vector<Slot>& operands = {}, Flow flow = Flow::kNext);
  // With all operands in their order: a result, then sources.
  Instruction& Emit(Handler run, Type result, std::initializer_list<Type> sources);
  // Into a new register, which it returns.
  Slot Compute(Handler run, int bits, std::vector<Slot> sources);

  [[noreturn]] void Fail(const std::string& problem) const;
  void Require(bool holds) const;

 private:
  std::string_view opcode_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  std::vector<Operand> operands_;
  size_t used_operands_ = 0;
  Instruction common_;
  Kernel& kernel_;
  Registers& registers_;
};

// Each returns false, having taken nothing, if the statement is not of its family.
bool DecodeAccess(Statement& statement);
bool DecodeCollective(Statement& statement);
bool DecodeConversion(Statement& statement);
bool DecodeFloat(Statement& statement);
bool DecodeInteger(Statement& statement);
bool DecodeMatrix(Statement& statement);
bool DecodeMove(Statement& statement);

Handler Copier(int bits);
Handler Negator();  // of predicates
// Emits the rest of a setp, given its comparison: the optional .and, .or or .xor, and the optional second result.
void EmitComparison(Statement& statement, Handler compare, Slot a, Slot b, uint32_t setting = 0);

}  // namespace simulator

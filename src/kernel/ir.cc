#include "kernel/ir.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "base/integers.h"

namespace ingot::kernel {
namespace {

constexpr std::array kOpcodeNames = {
#define INGOT_OPCODE_TEXT(name) #name,
    INGOT_KERNEL_OPCODES(INGOT_OPCODE_TEXT)
#undef INGOT_OPCODE_TEXT
};
constexpr std::array kScalarNames = {"void", "bool", "i8", "i16", "i32", "i64", "f32", "f64", "ptr"};

std::string DataText(const Instruction& instruction, int64 bits) {
  const bool holds_values = instruction.opcode == Opcode::kConstant || instruction.opcode == Opcode::kLookup;
  if (holds_values && instruction.type.scalar == Scalar::kF32) {
    return fmt::format("{}", std::bit_cast<float>(static_cast<int32>(bits)));
  }
  if (holds_values && instruction.type.scalar == Scalar::kF64) return fmt::format("{}", std::bit_cast<double>(bits));
  return std::to_string(bits);
}

void PrintBlock(const Function& function, int block, const std::string& indent, std::string& out) {
  for (int id : function.blocks[block]) {
    const Instruction& instruction = function.instructions[id];
    out += indent;
    if (instruction.type.scalar != Scalar::kVoid) {
      out += fmt::format("%{}: {}", id, kScalarNames[static_cast<int>(instruction.type.scalar)]);
      out += instruction.type.lanes > 1 ? fmt::format("x{} = ", instruction.type.lanes) : " = ";
    }
    out += kOpcodeNames[static_cast<int>(instruction.opcode)];
    for (int operand : instruction.operands) out += fmt::format(" %{}", operand);
    for (int64 bits : instruction.data) out += " " + DataText(instruction, bits);
    for (int nested : instruction.blocks) {
      out += " {\n";
      PrintBlock(function, nested, indent + "  ", out);
      out += indent + "}";
    }
    out += '\n';
  }
}

}  // namespace

uint64 Hash(const Instruction& instruction) {
  uint64 hash = HashCombine(static_cast<uint64>(instruction.opcode) << 8 | static_cast<uint64>(instruction.type.scalar),
                            static_cast<uint64>(instruction.type.lanes) << 16);
  for (int operand : instruction.operands) hash = HashCombine(hash, operand);
  for (int64 bits : instruction.data) hash = HashCombine(hash, bits);
  return hash;
}

uint64 Hash(const Function& function) {
  uint64 hash = function.parameters.size();
  for (const Instruction& instruction : function.instructions) hash = HashCombine(hash, Hash(instruction));
  return hash;
}

std::string ToString(const Function& function, const std::string& name) {
  std::string out = name + " {\n";
  PrintBlock(function, 0, "  ", out);
  return out + "}\n";
}

std::string ToString(const Module& module) {
  std::string text;
  for (size_t i = 0; i < module.functions.size(); ++i) text += ToString(module.functions[i], module.names[i]);
  return text;
}

}  // namespace ingot::kernel

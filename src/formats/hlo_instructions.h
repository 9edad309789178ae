// What each instruction of HLO text is in the graph.
#pragma once

#include <unordered_map>

#include "formats/program.h"
#include "formats/scanner.h"
#include "ir/builder.h"

namespace ingot::formats {

struct HloAttribute {
  std::string_view key;
  Scanner value;  // each has its own syntax, so it is read only by the instruction that knows it
  bool used = false;
};

struct HloInstruction {
  std::string_view opcode;
  Shape shape;  // as declared, with its layout
  ir::Values operands;
  std::vector<const Shape*> operand_shapes;  // likewise
  std::vector<HloAttribute> attributes;
  CustomCalls calls = CustomCalls::kRefuse;

  // Marks the attribute as used. Null if there is none.
  Scanner* Find(std::string_view key);
};

using HloComputations = std::unordered_map<std::string_view, ir::GraphPtr>;

// For all but parameters and constants.
ir::Value ConvertInstruction(ir::Builder& b, HloInstruction& instruction, const HloComputations& computations);

void RequireKnownOpcode(std::string_view opcode);

// Refuses any attribute that was not used and may change the result.
void RequireAttributesUsed(const HloInstruction& instruction);

}  // namespace ingot::formats

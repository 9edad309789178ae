#include "kernel/tables.h"

#include <bit>
#include <map>

#include "base/integers.h"

namespace ingot::kernel {
namespace {

constexpr int kCodeBits = 4;
constexpr int kEntries = 1 << kCodeBits;
// Making the table and picking from it are two instructions.
constexpr size_t kLeastInstructions = 3;

bool IsCast(Opcode opcode) { return opcode >= Opcode::kConvert && opcode <= Opcode::kFloatToHalf; }

bool WorksLaneByLane(const Instruction& instruction) {
  const bool reads_table = instruction.opcode == Opcode::kGather && instruction.operands.size() == 2;
  return reads_table || (instruction.opcode >= Opcode::kAdd && instruction.opcode <= Opcode::kFloatToHalf);
}

bool IsUniform(const Instruction& instruction) {
  return instruction.type.lanes == 1 || instruction.opcode == Opcode::kSplat ||
         (instruction.opcode == Opcode::kConstant && instruction.data.size() == 1);
}

uint64 MaskOf(Scalar scalar) { return ~uint64{0} >> (64 - BitsOf(scalar)); }

// The bits of an operand on which the `wanted` bits of the result depend.
uint64 BitsNeeded(Builder& b, const Instruction& instruction, size_t operand, uint64 wanted) {
  const Scalar scalar = b.At(instruction.operands[operand]).type.scalar;
  const uint64 all = MaskOf(scalar);
  if (IsFloat(scalar) || IsFloat(instruction.type.scalar)) return all;
  const auto with_sign = [&](uint64 bits, bool is_extended) {
    return (bits | (is_extended ? all - all / 2 : 0)) & all;
  };
  if (instruction.opcode == Opcode::kUConvert) return wanted & all;
  if (instruction.opcode == Opcode::kConvert) return with_sign(wanted, wanted > all);
  const std::optional<int64> constant = Value(&b, instruction.operands.back()).AsInteger();
  if (!constant || operand != 0) return all;
  const int shift = static_cast<int>(*constant & 63);
  switch (instruction.opcode) {
    case Opcode::kAnd: return wanted & static_cast<uint64>(*constant);
    case Opcode::kXor:
    case Opcode::kOr: return wanted;
    case Opcode::kShl: return wanted >> shift;
    case Opcode::kLShr: return (wanted << shift) & all;
    case Opcode::kAShr: return with_sign(wanted << shift, wanted > all >> shift);
    default: return all;
  }
}

Value Repeated(Builder& b, const Instruction& instruction, const std::map<int, Value>& replaced) {
  std::vector<Value> operands;
  for (const int id : instruction.operands) operands.push_back(replaced.contains(id) ? replaced.at(id) : Value(&b, id));
  if (instruction.opcode == Opcode::kGather)
    return b.Gather(instruction.type.scalar, operands[0], operands[1], {}, false);
  return IsCast(instruction.opcode) ? b.Cast(instruction.opcode, operands[0], instruction.type.scalar)
                                    : b.Apply(instruction.opcode, std::move(operands));
}

}  // namespace

Value Tabulated(Value value) {
  Builder& b = value.builder();
  const Scalar scalar = value.scalar();
  if (!b.target().has_fast_lookup || value.lanes() != kEntries || BytesOf(scalar) > 4) return value;
  // Users come after their operands, so the last one that is pending has heard from all of them.
  std::map<int, uint64> pending = {{value.id(), MaskOf(scalar)}};
  std::vector<int> steps;
  Value codes;
  uint64 bits = 0;
  while (!pending.empty()) {
    const auto [id, wanted] = *pending.rbegin();
    pending.erase(id);
    const Instruction& instruction = b.At(id);
    if (IsUniform(instruction)) continue;
    if (!WorksLaneByLane(instruction)) {
      if (codes) return value;
      codes = {&b, id};
      bits = wanted;
      continue;
    }
    steps.push_back(id);
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      pending[instruction.operands[i]] |= BitsNeeded(b, instruction, i, wanted);
  }
  if (bits == 0 || bits >> std::countr_zero(bits) >= kEntries || steps.size() < kLeastInstructions ||
      codes.scalar() == Scalar::kBool || BytesOf(codes.scalar()) > 4)
    return value;

  const int shift = std::countr_zero(bits);
  Dims all_codes = Sequence(kEntries);
  for (int64& code : all_codes) code <<= shift;
  std::map<int, Value> replaced = {{codes.id(), b.IntVector(codes.scalar(), std::move(all_codes))}};
  for (auto id = steps.rbegin(); id != steps.rend(); ++id)
    replaced[*id] = Repeated(b, Instruction(b.At(*id)), replaced);
  const Value table = b.Splat(replaced.at(value.id()), kEntries);
  const Value picked = b.Permute(IsFloat(scalar) ? Bitcast(table, Scalar::kI32) : UConvert(table, Scalar::kI32),
                                 UConvert(codes, Scalar::kI32) >> shift);
  return IsFloat(scalar) ? Bitcast(picked, scalar) : Convert(picked, scalar);
}

}  // namespace ingot::kernel

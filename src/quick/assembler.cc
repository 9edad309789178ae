#include "quick/assembler.h"

#include <ranges>

#include "base/error.h"
#include "quick/quick.h"

namespace ingot::quick {

Assembler::Assembler(const Code& code, std::string& buffer)
    : CodeGenerator(buffer.size(), buffer.data()), code_(code), labels_(code.labels) {
  setDefaultJmpNEAR(true);
}

Xbyak::Ymm Assembler::V(int i) const {
  const Argument& argument = current_->arguments[i];
  using Xbyak::Operand;
  const Operand::Kind kind = argument.bytes == 16 ? Operand::XMM : argument.bytes == 32 ? Operand::YMM : Operand::ZMM;
  return Xbyak::Ymm(argument.address.base, kind, 8 * argument.bytes);
}

const Xbyak::Address& Assembler::M(int bytes) {
  const Address& at = std::ranges::find(current_->arguments, Argument::Kind::kMemory, &Argument::kind)->address;
  const Xbyak::AddressFrame sized(8 * bytes);
  if (at.base == kPool) return memory_ = sized[rip + (getCode() + at.displacement)];
  const Xbyak::RegExp start = (at.base == kFrame ? rsp : Xbyak::Reg64(at.base)) + at.displacement;
  return memory_ = sized[at.index == kNoRegister ? start : start + Xbyak::Reg64(at.index) * at.scale];
}

const Xbyak::Operand& Assembler::Any(int i) {
  const Argument& argument = current_->arguments[i];
  if (argument.kind == Argument::Kind::kMemory) return M(argument.bytes == 0 ? 8 : 0);
  return register_ = argument.bytes == 0 ? static_cast<Xbyak::Reg>(R(i)) : static_cast<Xbyak::Reg>(V(i));
}

void Assembler::Move() {
  const bool stores = current_->arguments[0].kind == Argument::Kind::kMemory;
  if (current_->arguments[0].bytes == 0) return stores ? mov(M(), R(1)) : mov(R(0), Any(1));
  stores ? vmovups(M(), V(1)) : vmovups(V(0), Any(1));
}

void Assembler::Run() {
  setSize(code_.pool.size());
  // An instruction may see more of a slot than its value fills, so one vector's room is left after the last.
  const auto saved = static_cast<int32>(RoundUp(code_.frame_bytes, 8));
  const std::array kept = {rbx, rbp, r12, r13, r14, r15};
  mov(rax, rsp);
  for (const Xbyak::Reg64& each : kept) push(each);
  mov(r11, rsp);
  sub(rsp, saved + kCodeAlignment);
  and_(rsp, static_cast<uint32>(-kCodeAlignment));
  mov(ptr[rsp + saved], r11);
  for (const Instruction& instruction : code_.instructions) {
    current_ = &instruction;
    if (instruction.kind == Instruction::Kind::kLabel) {
      L(Target());
    } else {
      instruction.kind == Instruction::Kind::kMove ? Move() : instruction.encode(*this);
    }
  }
  mov(rsp, ptr[rsp + saved]);
  for (const Xbyak::Reg64& each : std::views::reverse(kept)) pop(each);
  vzeroupper();
  ret();
}

std::string Assemble(const Code& code) {
  constexpr size_t kMostBytesEach = 32;
  std::string buffer = code.pool;
  buffer.resize(buffer.size() + (code.instructions.size() + 16) * kMostBytesEach);
  size_t size = 0;
  try {
    Assembler assembler(code, buffer);
    assembler.Run();
    size = assembler.getSize();
  } catch (const Xbyak::Error& error) {
    InternalError(std::string("cannot encode an instruction: ") + error.what());
  }
  buffer.resize(size);
  return buffer;
}

}  // namespace ingot::quick

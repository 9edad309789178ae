// What an instruction's encoder is given.
#pragma once

#include <xbyak/xbyak.h>

#include "quick/code.h"

// An encoder, as calls of the assembler `a`.
#define X86(...) static_cast<Encoder>([](Assembler& a) { __VA_ARGS__; })

namespace ingot::quick {

class Assembler : public Xbyak::CodeGenerator {
 public:
  Assembler(const Code& code, std::string& buffer);

  void Run();

  // The current instruction's arguments: a general register, a vector register, its memory, either, and a number.
  Xbyak::Reg64 R(int i) const { return Xbyak::Reg64(current_->arguments[i].address.base); }
  Xbyak::Ymm V(int i) const;
  const Xbyak::Address& M(int bytes = 0);
  const Xbyak::Operand& Any(int i);
  int32 N(int i) const { return current_->arguments[i].address.displacement; }
  Xbyak::Label& Target() { return labels_[current_->label]; }

 private:
  void Move();

  const Code& code_;
  const Instruction* current_ = nullptr;
  std::vector<Xbyak::Label> labels_;
  Xbyak::Address memory_ = ptr[rax];
  Xbyak::Reg register_;
};

}  // namespace ingot::quick

// x86 instructions over virtual registers.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/integers.h"

namespace ingot::quick {

class Assembler;
using Encoder = void (*)(Assembler&);

// In place of a register's number.
inline constexpr int kNoRegister = -1;
inline constexpr int kFrame = -2;
inline constexpr int kPool = -3;

struct Address {
  int base = kNoRegister;
  int32 displacement = 0;
  int index = kNoRegister;
  std::uint8_t scale = 1;

  Address Plus(int64 bytes) const { return {base, static_cast<int32>(displacement + bytes), index, scale}; }
};

struct Argument {
  enum class Kind : std::uint8_t { kNone, kRead, kWritten, kUpdated, kMemory, kNumber };

  Kind kind = Kind::kNone;
  bool may_be_memory = false;
  std::uint8_t bytes = 0;  // of a vector register that the instruction sees; 0 for a general one
  Address address = {};    // a register is its base, and a number its displacement

  bool is_register() const { return kind == Kind::kRead || kind == Kind::kWritten || kind == Kind::kUpdated; }
};

// All arguments are read before any is written. It may use rax, rdx and k1 as it likes.
struct Instruction {
  enum class Kind : std::uint8_t { kPlain, kMove, kLabel, kJump, kCall };

  Encoder encode;
  Kind kind = Kind::kPlain;
  float frequency = 1;  // a guess of how often it runs in one call
  std::array<Argument, 4> arguments = {};
  int label = 0;  // that it is, or goes to
};

struct VirtualRegister {
  int bytes = 0;      // 0 for a general one
  Address home = {};  // where it is instead, if it is a constant or was spilled
};

// The first mention of a register writes it, in a block that holds all the others. A jump backward closes a loop.
struct Code {
  std::vector<Instruction> instructions;
  std::vector<VirtualRegister> registers;
  std::string pool;  // constants
  int64 frame_bytes = 0;
  int labels = 0;

  int NewRegister(int bytes, Address home = {}) {
    registers.push_back({bytes, home});
    return static_cast<int>(registers.size()) - 1;
  }
  Address NewSlot(int64 bytes, int64 alignment) {
    frame_bytes = RoundUp(frame_bytes, alignment) + bytes;
    return {kFrame, static_cast<int32>(frame_bytes - bytes)};
  }
};

// Replaces the numbers of virtual registers by the machine's.
void AllocateRegisters(Code& code, int vector_registers);

// The pool, and then the function. It starts with its caller's stack pointer in rax, and gives its status in eax.
std::string Assemble(const Code& code);

}  // namespace ingot::quick

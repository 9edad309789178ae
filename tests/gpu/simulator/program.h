// PTX, decoded.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "regions.h"

namespace simulator {

inline constexpr int kLanes = 32;
using Mask = uint32_t;  // a bit for each lane
inline constexpr Mask kAllLanes = ~Mask{0};

// A register's place among a warp's rows of 32 words. One of 64 bits takes two rows, the low halves first. A predicate
// is all zeros or all ones. Immediate values are registers too, so that no instruction tells the two apart.
using Slot = uint32_t;
// Takes what is written to `_`. As a guard, it means that there is none.
inline constexpr Slot kSink = 0;

struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kPredicate, kFloat, kBrainFloat, kTensorFloat };

  bool is_float() const { return kind >= kFloat; }
  bool operator==(const Type&) const = default;

  Kind kind = kBits;
  uint8_t bits = 0;
  bool is_pair = false;  // f16x2 and bf16x2, whose `bits` is 16
};

inline constexpr Type kPred = {Type::kPredicate, 1};
inline constexpr Type kB16 = {Type::kBits, 16};
inline constexpr Type kB32 = {Type::kBits, 32};
inline constexpr Type kB64 = {Type::kBits, 64};
inline constexpr Type kF32 = {Type::kFloat, 32};
inline constexpr Type kF64 = {Type::kFloat, 64};

struct Address {
  int64_t offset = 0;
  Slot base = kSink;
  bool is_wide = false;
  Space space = Space::kGeneric;
};

enum class Flow : uint8_t {
  kNext,
  kPoll,  // reads what another thread may be about to write, so that thread may need a turn
  kBranch,
  kExit,
  kMeetLanes,  // waits for the lanes that `members` names
  kMeetGroup,
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&);

// A statement becomes one of these, or a few if it has modifiers such as .ftz.
struct Instruction {
  Handler run = nullptr;
  Slot guard = kSink;
  Flow flow = Flow::kNext;
  bool is_guard_negated = false;
  bool starts_statement = false;
  uint8_t count = 0;                   // of a vector's elements, or of matrices
  std::array<Slot, 14> operands = {};  // results first; mma has the most
  Slot members = kSink;
  uint32_t number = 0;  // a branch's target, or a setting that its handler explains
  uint32_t line = 0;
  Type type;
  Type source_type;
  std::array<Address, 2> addresses;
};

struct Variable {
  Space space;
  uint64_t start;  // within the space
  size_t size;
  bool is_dynamic = false;
};

// A register such as %tid.x.
struct Special {
  enum Kind : uint8_t { kThread, kBlockSize, kGroup, kGridSize, kLane, kWarp, kLanesBelow, kLanesUpTo };

  Slot slot;
  Kind kind;
  int axis;
};

struct Kernel {
  std::string name;
  std::string_view source;  // the whole module's
  std::vector<Variable> parameters;
  size_t parameter_bytes = 0;
  uint32_t most_threads = 1024;
  uint32_t required_threads = 0;  // 0 for any
  size_t static_shared_bytes = 0;

  std::vector<Instruction> code;
  Slot rows = kSink + 2;
  std::vector<std::pair<Slot, uint32_t>> constants;
  std::vector<Special> specials;
  std::vector<Variable> variables;  // shared and local; number i starts just after (i + 1) << kVariableShift
};

struct Program {
  std::vector<Kernel> kernels;
  std::vector<uint64_t> allocations;
};

}  // namespace simulator

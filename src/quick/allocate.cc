// Coalesces moves, and then gives registers to the busiest values first. A value that gets none lives in the frame.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>

#include "base/error.h"
#include "quick/code.h"

namespace ingot::quick {
namespace {

using Use = Argument::Kind;

// rcx, rsi, rdi and r8 to r11, which a call changes, and then those that it keeps.
constexpr std::array<int, 13> kGeneralRegisters = {1, 6, 7, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15};
constexpr int kChangedByCalls = 7;

// Instruction i reads at time 2i, and writes at 2i + 1.
struct Span {
  int begin;
  int end;
};

struct Lifetime {
  std::vector<Span> spans;
  float weight = 0;
};

template <class Visit>
void ForEachRegister(Instruction& instruction, const Visit& visit) {
  for (Argument& argument : instruction.arguments) {
    if (argument.kind != Use::kRead && argument.kind != Use::kMemory) continue;
    if (argument.address.base >= 0) visit(argument.address.base, Use::kRead);
    if (argument.address.index >= 0) visit(argument.address.index, Use::kRead);
  }
  for (Argument& argument : instruction.arguments) {
    if (argument.kind == Use::kWritten || argument.kind == Use::kUpdated) visit(argument.address.base, argument.kind);
  }
}

// By label: the last instruction of the loop that it starts, or 0.
std::vector<int> LoopEnds(const Code& code) {
  std::vector<int> ends(code.labels);
  std::vector<bool> is_behind(code.labels);
  for (int at = 0; at < std::ssize(code.instructions); ++at) {
    const Instruction& instruction = code.instructions[at];
    if (instruction.kind == Instruction::Kind::kLabel) is_behind[instruction.label] = true;
    if (instruction.kind == Instruction::Kind::kJump && is_behind[instruction.label]) ends[instruction.label] = at;
  }
  return ends;
}

std::vector<Lifetime> LifetimesOf(Code& code) {
  const std::vector<int> loop_ends = LoopEnds(code);
  std::vector<Lifetime> lifetimes(code.registers.size());
  std::vector<int> needed_until(code.registers.size());
  std::vector<Span> loops;
  int block_start = 0;
  for (int at = 0; at < std::ssize(code.instructions); ++at) {
    Instruction& instruction = code.instructions[at];
    const int time = 2 * at;
    while (!loops.empty() && loops.back().end <= time) loops.pop_back();
    if (instruction.kind == Instruction::Kind::kLabel && loop_ends[instruction.label] > 0)
      loops.push_back({time, 2 * loop_ends[instruction.label] + 2});
    ForEachRegister(instruction, [&](int number, Use use) {
      if (code.registers[number].home.base != kNoRegister) return;
      std::vector<Span>& spans = lifetimes[number].spans;
      lifetimes[number].weight += instruction.frequency;
      // Between a mention and a write in the same basic block, the old value is not needed.
      if (spans.empty() || (use == Use::kWritten && spans.back().end > block_start))
        spans.push_back({time + (use == Use::kWritten ? 1 : 0), 0});
      spans.back().end = time + (use == Use::kRead ? 1 : 2);
      const auto outermost = std::ranges::find_if(loops, [&](Span loop) { return loop.begin > spans[0].begin; });
      if (outermost != loops.end()) needed_until[number] = std::max(needed_until[number], outermost->end);
    });
    if (instruction.kind == Instruction::Kind::kLabel || instruction.kind == Instruction::Kind::kJump)
      block_start = time + 2;
  }
  for (size_t number = 0; number < lifetimes.size(); ++number) {
    std::vector<Span>& spans = lifetimes[number].spans;
    if (!spans.empty()) spans.back().end = std::max(spans.back().end, needed_until[number]);
  }
  return lifetimes;
}

// Unless they overlap.
bool Absorb(std::vector<Span>& spans, const std::vector<Span>& others) {
  const auto after = [&](Span span) { return std::ranges::upper_bound(spans, span.begin, {}, &Span::end); };
  for (const Span span : others) {
    if (const auto next = after(span); next != spans.end() && next->begin < span.end) return false;
  }
  for (const Span span : others) spans.insert(after(span), span);
  return true;
}

void Coalesce(Code& code) {
  std::vector<Lifetime> lifetimes = LifetimesOf(code);
  std::vector<int> leaders(code.registers.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](int number) {
    while (leaders[number] != number) number = leaders[number] = leaders[leaders[number]];
    return number;
  };
  std::vector<const Instruction*> moves;
  for (const Instruction& instruction : code.instructions) {
    if (instruction.kind == Instruction::Kind::kMove) moves.push_back(&instruction);
  }
  std::ranges::stable_sort(moves, std::greater(), &Instruction::frequency);
  for (const Instruction* move : moves) {
    int a = leader(move->arguments[0].address.base);
    int b = leader(move->arguments[1].address.base);
    if (lifetimes[a].spans.size() < lifetimes[b].spans.size()) std::swap(a, b);
    if (a == b || lifetimes[b].spans.empty() || !Absorb(lifetimes[a].spans, lifetimes[b].spans)) continue;
    leaders[b] = a;
    code.registers[a].bytes = std::max(code.registers[a].bytes, code.registers[b].bytes);
  }
  for (Instruction& instruction : code.instructions)
    ForEachRegister(instruction, [&](int& number, Use) { number = leader(number); });
}

void DropIdleMoves(Code& code) {
  std::erase_if(code.instructions, [](const Instruction& instruction) {
    const auto& [to, from] = std::tie(instruction.arguments[0], instruction.arguments[1]);
    return instruction.kind == Instruction::Kind::kMove && to.is_register() && from.is_register() &&
           to.address.base == from.address.base;
  });
}

// Turns the mentions of registers that have a home into accesses of it.
void UseHomes(Code& code) {
  std::vector<Instruction> rewritten;
  rewritten.reserve(code.instructions.size() * 5 / 4);
  for (Instruction instruction : code.instructions) {
    for (Argument& argument : instruction.arguments) {
      if (!argument.may_be_memory || code.registers[argument.address.base].home.base == kNoRegister) continue;
      argument = {Use::kMemory, false, argument.bytes, code.registers[argument.address.base].home};
      for (Argument& other : instruction.arguments) other.may_be_memory = false;
    }
    std::optional<Instruction> store;
    ForEachRegister(instruction, [&](int& number, Use use) {
      const auto [bytes, home] = code.registers[number];
      if (home.base == kNoRegister) return;
      number = code.NewRegister(bytes);
      const auto view = static_cast<std::uint8_t>(bytes);
      const auto move = [&](Argument to, Argument from) {
        return Instruction{nullptr, Instruction::Kind::kMove, instruction.frequency, {to, from}};
      };
      const Argument memory = {Use::kMemory, false, view, home};
      if (use != Use::kWritten) rewritten.push_back(move({Use::kWritten, false, view, {number}}, memory));
      if (use != Use::kRead) store = move(memory, {Use::kRead, false, view, {number}});
    });
    rewritten.push_back(instruction);
    if (store) rewritten.push_back(*store);
  }
  code.instructions = std::move(rewritten);
}

// For each 64 times, and each of the machine's registers: when it is taken.
class Timetable {
 public:
  Timetable(int count, int64 times) : count_(count), words_((times / 64 + 1) * count) {}

  void Take(int number, std::span<const Span> spans) {
    ForEachWord(spans, [&](int row, uint64 bits) { return (words_[row * count_ + number] |= bits) != 0; });
  }

  // The first that is free, if any.
  int Find(std::span<const Span> spans) const {
    for (int number = 0; number < count_; ++number) {
      if (ForEachWord(spans, [&](int row, uint64 bits) { return (words_[row * count_ + number] & bits) == 0; }))
        return number;
    }
    return kNoRegister;
  }

 private:
  template <class Visit>
  static bool ForEachWord(std::span<const Span> spans, const Visit& visit) {
    for (const Span span : spans) {
      for (int row = span.begin / 64; row * 64 < span.end; ++row) {
        const int low = std::max(span.begin - row * 64, 0);
        const int high = std::min(span.end - row * 64, 64);
        if (!visit(row, ~uint64{0} >> (64 - (high - low)) << low)) return false;
      }
    }
    return true;
  }

  int count_;
  std::vector<uint64> words_;
};

// Registers from `first_temporary` on carry values to and from their homes. Gives whether none was spilled.
bool Assign(Code& code, int vector_registers, int first_temporary) {
  const std::vector<Lifetime> lifetimes = LifetimesOf(code);
  Timetable general(kGeneralRegisters.size(), 2 * std::ssize(code.instructions));
  Timetable vector(vector_registers, 2 * std::ssize(code.instructions));
  for (int at = 0; at < std::ssize(code.instructions); ++at) {
    if (code.instructions[at].kind != Instruction::Kind::kCall) continue;
    const Span call = {2 * at, 2 * at + 1};
    for (int number = 0; number < kChangedByCalls; ++number) general.Take(number, {&call, 1});
    for (int number = 0; number < vector_registers; ++number) vector.Take(number, {&call, 1});
  }
  std::vector<std::pair<float, int>> order;
  for (int number = 0; number < std::ssize(lifetimes); ++number) {
    if (!lifetimes[number].spans.empty())
      order.emplace_back(number >= first_temporary ? -HUGE_VALF : -lifetimes[number].weight, number);
  }
  std::ranges::sort(order);
  std::vector<int> assigned(lifetimes.size());
  bool fits = true;
  for (const auto& [weight, number] : order) {
    VirtualRegister& value = code.registers[number];
    Timetable& table = value.bytes == 0 ? general : vector;
    if (const int found = table.Find(lifetimes[number].spans); found != kNoRegister) {
      table.Take(found, lifetimes[number].spans);
      assigned[number] = value.bytes == 0 ? kGeneralRegisters[found] : found;
      continue;
    }
    Require(number < first_temporary, "an instruction needs more registers than there are");
    value.home = code.NewSlot(std::max(value.bytes, 8), std::max(value.bytes, 8));
    fits = false;
  }
  if (!fits) return false;
  for (Instruction& instruction : code.instructions)
    ForEachRegister(instruction, [&](int& number, Use) { number = assigned[number]; });
  return true;
}

}  // namespace

void AllocateRegisters(Code& code, int vector_registers) {
  Coalesce(code);
  DropIdleMoves(code);
  const int first_temporary = static_cast<int>(code.registers.size());
  do UseHomes(code);
  while (!Assign(code, vector_registers, first_temporary));
  DropIdleMoves(code);
}

}  // namespace ingot::quick

#include "quick/quick.h"

#include "quick/selector.h"

namespace ingot::quick {

std::optional<Translation> Translate(const kernel::Function& function, const target::Target& target,
                                     std::span<const void* const> slots) {
  // Spills have a slot each, and a thread's stack may be small.
  constexpr int64 kMaxSpillBytes = 128 << 10;
  Code code;
  double least_work = 0;
  try {
    least_work = Selector(function, target, slots, code).Run();
  } catch (const Untranslated&) {
    return std::nullopt;
  }
  const int64 locals = code.frame_bytes;
  AllocateRegisters(code, target.vector_registers);
  if (code.frame_bytes - locals > kMaxSpillBytes) return std::nullopt;
  double work = 0;
  for (const Instruction& instruction : code.instructions) work += instruction.frequency;
  return Translation{Assemble(code), std::ssize(code.pool), work / std::max(least_work, 1.0)};
}

}  // namespace ingot::quick

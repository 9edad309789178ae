#include "backends/cpu/jit/source.h"

#include <bit>
#include <ranges>
#include <utility>

#include "codegen/jit.h"

namespace ingot::cpu {
namespace {

template <class T>
void AddList(runtime::RecordWriter& writer, const std::vector<T>& items) {
  writer.Add({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)});
}

template <class T>
void ReadList(runtime::RecordReader& reader, std::vector<T>& items) {
  const std::string_view bytes = reader.Text();
  items.resize(bytes.size() / sizeof(T));
  std::copy_n(bytes.begin(), items.size() * sizeof(T), reinterpret_cast<char*>(items.data()));
}

std::string Encode(const kernel::Function& function) {
  runtime::RecordWriter writer;
  AddList(writer, function.parameters);
  writer.Add(std::ssize(function.blocks));
  for (const std::vector<int>& block : function.blocks) AddList(writer, block);
  for (const kernel::Instruction& each : function.instructions) {
    writer.Add(static_cast<int64>(each.opcode) | static_cast<int64>(each.type.scalar) << 8 |
               int64{each.type.lanes} << 16);
    AddList(writer, each.operands);
    AddList(writer, each.data);
    AddList(writer, each.blocks);
  }
  return writer.Take();
}

}  // namespace

kernel::Function Source::Decode() const {
  runtime::RecordReader reader(bytes);
  kernel::Function function;
  ReadList(reader, function.parameters);
  function.blocks.resize(reader.Number());
  for (std::vector<int>& block : function.blocks) ReadList(reader, block);
  function.instructions.resize(instructions);
  for (kernel::Instruction& each : function.instructions) {
    const int64 kind = reader.Number();
    each.opcode = static_cast<kernel::Opcode>(kind & 0xFF);
    each.type = {static_cast<kernel::Scalar>(kind >> 8 & 0xFF), static_cast<int>(kind >> 16)};
    ReadList(reader, each.operands);
    ReadList(reader, each.data);
    ReadList(reader, each.blocks);
  }
  return function;
}

// Fitted to the benchmark programs on a Zen 5.
double Source::optimizing_seconds() const { return 1.5e-3 + 1.5e-5 * static_cast<double>(instructions); }

std::vector<Source> SourcesOf(ProgramModule& module, const codegen::Machine& machine, Tier tier) {
  // Code that is to stay quick must not find an optimized twin.
  const std::string setting = codegen::Digest(fmt::format(
      "{} {} {} {} {}", machine.triple, machine.cpu, machine.features, machine.target.fast_math, tier == Tier::kQuick));
  std::vector<Source> sources;
  for (kernel::Function& function : module.code.functions) {
    Source source{.instructions = std::ssize(function.instructions), .seconds = module.seconds[std::ssize(sources)]};
    std::unordered_map<int64, int64> slots;
    for (kernel::Instruction& instruction : function.instructions) {
      if (instruction.opcode != kernel::Opcode::kFunctionAddress) continue;
      const auto [slot, is_new] = slots.try_emplace(instruction.data[0], std::ssize(slots));
      if (is_new) source.callees.push_back(instruction.data[0]);
      instruction.data[0] = -1 - slot->second;
    }
    source.bytes = Encode(std::exchange(function, {}));
    std::string all = setting + codegen::Digest(source.bytes);
    for (const int64 callee : source.callees) all += sources.at(callee).digest;
    source.digest = codegen::Digest(all);
    sources.push_back(std::move(source));
  }
  // The parts of a factorization have no prediction of their own.
  for (const Source& caller : std::views::reverse(sources)) {
    for (const int64 callee : caller.callees) {
      if (module.seconds[callee] == 0 && std::isfinite(caller.seconds))
        sources[callee].seconds = std::max(sources[callee].seconds, caller.seconds);
    }
  }
  return sources;
}

void Write(runtime::RecordWriter& writer, const Source& source) {
  for (const std::string* text : {&source.digest, &source.bytes, &source.object}) writer.Add(*text);
  AddList(writer, source.callees);
  writer.Add(source.instructions);
  writer.Add(std::bit_cast<int64>(source.seconds));
}

Source ReadSource(runtime::RecordReader& reader) {
  Source source;
  for (std::string* text : {&source.digest, &source.bytes, &source.object}) *text = reader.Text();
  ReadList(reader, source.callees);
  source.instructions = reader.Number();
  source.seconds = std::bit_cast<double>(reader.Number());
  return source;
}

}  // namespace ingot::cpu

#include "aot/entry.h"

#include <fmt/format.h>

#include <cstddef>

#include "aot/dispatch.h"
#include "backends/cpu/abi.h"
#include "kernel/builder.h"

namespace ingot::aot {
namespace {

using cpu::Context;
using cpu::kEntryBytes;
using kernel::Builder;
using kernel::Scalar;
constexpr Scalar kPointer = Scalar::kPointer;

// The entry keeps this on its stack, each field in kEntryBytes whatever the size of the target's pointers.
struct Execution {
  Context context;
  const void* pool;
  void* scratch;
  int64 never_cancelled;
};

// The fields of an ingot_pool. Only targets with 64-bit pointers have threads.
enum PoolField : std::uint8_t { kWorkers, kParallelFor };

class EntryBuilder {
 public:
  EntryBuilder(const Interface& interface, const codegen::Machine& machine, FloatMode mode)
      : interface_(interface),
        machine_(machine),
        mode_(mode),
        address_(machine.pointer_bytes == 8 ? Scalar::kI64 : Scalar::kI32) {}

  kernel::Module Run(std::vector<cpu::ProgramModule> programs) {
    std::vector<std::vector<Program>> by_entry;
    auto program = programs.begin();
    for (const EntryInterface& entry : interface_.entries) {
      std::vector<Program>& own = by_entry.emplace_back();
      for (size_t i = 0; i < entry.program_count(); ++i, ++program) {
        // With a dot, these cannot meet a name of the application's.
        std::string stem = interface_.StemOf(entry) + (i == 0 ? "." : fmt::format(".{}.", i));
        own.push_back({Append(std::move(program->code), stem), program->threads > 1, program->scratch_bytes > 0,
                       std::move(stem)});
      }
    }
    // Each program and each entry adds a function, and then come these.
    const int64 run_tasks = std::ssize(module_.functions) + std::ssize(programs) + std::ssize(by_entry);
    const bool has_threads =
        std::ranges::any_of(programs, [](const cpu::ProgramModule& each) { return each.threads > 1; });
    data_ = run_tasks + (has_threads ? 2 : 0) + (interface_.weights_file ? 1 : 0);
    for (size_t e = 0; e < by_entry.size(); ++e) {
      const EntryInterface& entry = interface_.entries[e];
      for (size_t i = 0; i < by_entry[e].size(); ++i) {
        Program& own = by_entry[e][i];
        if (own.has_threads) own.services.emplace_back(offsetof(Context, run_tasks), run_tasks);
        const int64 call_host = Add(own.stem + "call_host", CallHost(entry.import_of_site[i]));
        if (!entry.import_of_site[i].empty()) own.services.emplace_back(offsetof(Context, call_host), call_host);
      }
      Add(interface_.RunSymbol(entry), InMode(Entry(entry, by_entry[e])));
    }
    if (has_threads) {
      Add(interface_.name + ".run_tasks", RunTasks(run_tasks + 1));
      Add(interface_.name + ".task", InMode(Task()));
    }
    if (interface_.weights_file)
      Add(interface_.check_symbol(), WeightsCheck(*interface_.weights_file, machine_.target, address_));
    module_.names.push_back(interface_.name + ".constants");
    for (const Import& import : interface_.imports) module_.names.push_back(import.symbol);
    return std::move(module_);
  }

 private:
  struct Program {
    int64 main;
    bool has_threads;
    bool needs_scratch;
    std::string stem;
    std::vector<std::pair<int64, int64>> services = {};  // fields of the Context, and the functions that they point to
  };

  static kernel::Value At(kernel::Value base, int64 offset) {
    return base.builder().Offset(base, base.builder().Int(offset), 1);
  }

  // The kernel IR compares only numbers.
  kernel::Value AsNumber(kernel::Value pointer) const {
    Builder& b = pointer.builder();
    const kernel::Value slot = b.Local(kEntryBytes);
    b.Store(slot, pointer);
    return b.Load({address_}, slot);
  }

  // A list of pointers, with another distance between them.
  static kernel::Value Respaced(kernel::Value list, int64 count, int64 from, int64 to) {
    if (from == to || count == 0) return list;
    Builder& b = list.builder();
    const kernel::Value copy = b.Local(count * to);
    b.For(count, [&](kernel::Value i) { b.Store(b.Offset(copy, i, to), b.Load({kPointer}, b.Offset(list, i, from))); });
    return copy;
  }

  int64 Add(std::string name, kernel::Function function) {
    module_.functions.push_back(std::move(function));
    module_.names.push_back(std::move(name));
    return std::ssize(module_.functions) - 1;
  }

  // Gives the number of the program's own function.
  int64 Append(kernel::Module code, const std::string& stem) {
    const int64 first = std::ssize(module_.functions);
    for (size_t i = 0; i < code.functions.size(); ++i) {
      for (kernel::Instruction& instruction : code.functions[i].instructions) {
        if (instruction.opcode == kernel::Opcode::kFunctionAddress) instruction.data[0] += first;
      }
      Add(stem + code.names[i], std::move(code.functions[i]));
    }
    return first + (std::ranges::find(code.names, cpu::kEntryName) - code.names.begin());
  }

  kernel::Function InMode(kernel::Function function) const {
    function.float_mode = mode_;
    return function;
  }

  // What the application's threads call. Its closure holds the real task and the frame.
  kernel::Function Task() const {
    Builder b(machine_.target, {kPointer, Scalar::kI64});
    b.Call(b.Load({kPointer}, b.Argument(0)), {b.Load({kPointer}, At(b.Argument(0), kEntryBytes)), b.Argument(1)});
    return b.Finish();
  }

  kernel::Function RunTasks(int64 wrapper) const {
    Builder b(machine_.target, {kPointer, kPointer, kPointer, Scalar::kI64});
    const kernel::Value task = b.Argument(1);
    const kernel::Value frame = b.Argument(2);
    const kernel::Value pool = b.Load({kPointer}, At(b.Argument(0), offsetof(Execution, pool)));
    const kernel::Variable count = b.NewVariable(b.Int(1));
    b.If(Ne(AsNumber(pool), 0), [&] {
      const kernel::Value workers = b.Load({Scalar::kI64}, At(pool, kWorkers * kEntryBytes));
      count.Set(Apply(kernel::Opcode::kUMin, {workers, b.Argument(3)}));
    });
    b.If(
        count.Get() > 1,
        [&] {
          const kernel::Value closure = b.Local(2 * kEntryBytes);
          b.Store(closure, task);
          b.Store(At(closure, kEntryBytes), frame);
          b.Call(b.Load({kPointer}, At(pool, kParallelFor * kEntryBytes)),
                 {pool, count.Get(), b.FunctionAddress(wrapper), closure});
        },
        [&] {
          b.Call(task, {frame, b.Int(0)});
        });
    return b.Finish();
  }

  kernel::Function CallHost(const std::vector<size_t>& import_of_site) const {
    Builder b(machine_.target, {kPointer, Scalar::kI64, kPointer});
    const kernel::Value scratch = b.Load({kPointer}, At(b.Argument(0), offsetof(Execution, scratch)));
    const auto is_chosen = [&](size_t number) {
      kernel::Value any = b.Bool(false);
      for (int64 site = 0; site < std::ssize(import_of_site); ++site) {
        if (import_of_site[site] == number) any = any | Eq(b.Argument(1), site);
      }
      return any;
    };
    b.If(is_chosen(EntryInterface::kAssertion), [&] {
      b.ReturnIf(~b.Load({Scalar::kBool}, b.Load({kPointer}, b.Argument(2))), b.Int(Scalar::kI32, kBadInput));
    });
    for (size_t number = 0; number < interface_.imports.size(); ++number) {
      b.If(is_chosen(number), [&] {
        const Import& import = interface_.imports[number];
        const int64 operands = std::ssize(import.operands);
        const kernel::Value arrays =
            Respaced(b.Argument(2), operands + std::ssize(import.results), kEntryBytes, machine_.pointer_bytes);
        const kernel::Value status = b.Call(b.FunctionAddress(data_ + 1 + static_cast<int64>(number)),
                                            {scratch, arrays, At(arrays, operands * machine_.pointer_bytes)});
        b.ReturnIf(Ne(status, 0), status);
      });
    }
    return b.Finish();
  }

  // The program finds a donated argument in its result's memory.
  void CopyDonors(const EntryInterface& entry, kernel::Value arguments, kernel::Value results) const {
    Builder& b = arguments.builder();
    for (int64 i = 0; i < std::ssize(entry.donors); ++i) {
      if (entry.donors[i] < 0) continue;
      const kernel::Value argument = b.Load({kPointer}, At(arguments, entry.donors[i] * kEntryBytes));
      const kernel::Value result = b.Load({kPointer}, At(results, i * kEntryBytes));
      b.If(Ne(AsNumber(argument), AsNumber(result)),
           [&] { b.Copy(result, argument, ByteSize(entry.results[i].shape)); });
    }
  }

  kernel::Function Entry(const EntryInterface& entry, const std::vector<Program>& programs) const {
    const int first = interface_.weights_file ? 1 : 0;
    Builder b(machine_.target, std::vector(first + 4, kPointer));
    const kernel::Value scratch = b.Argument(first + 2);
    if (entry.variants || programs[0].needs_scratch)
      b.ReturnIf(Eq(AsNumber(scratch), 0), b.Int(Scalar::kI32, kNoScratch));
    if (interface_.weights_file) {
      b.ReturnIf(Eq(AsNumber(b.Argument(0)), 0), b.Int(Scalar::kI32, kOtherWeights));
      EmitHeadCheck(*interface_.weights_file, b.Argument(0));
    }
    const kernel::Value execution = b.Local(sizeof(Execution));
    const kernel::Value never_cancelled = At(execution, offsetof(Execution, never_cancelled));
    b.Store(never_cancelled, b.Int(0));
    b.Store(At(execution, offsetof(Context, cancel_flag)), never_cancelled);
    const kernel::Value constants =
        interface_.weights_file ? At(b.Argument(0), sizeof(WeightsHead)) : b.FunctionAddress(data_);
    b.Store(At(execution, offsetof(Context, constants)), constants);
    b.Store(At(execution, offsetof(Execution, pool)), b.Argument(first + 3));
    b.Store(At(execution, offsetof(Execution, scratch)), scratch);
    const kernel::Value arguments =
        Respaced(b.Argument(first), std::ssize(entry.arguments), machine_.pointer_bytes, kEntryBytes);
    const kernel::Value results =
        Respaced(b.Argument(first + 1), std::ssize(entry.results), machine_.pointer_bytes, kEntryBytes);
    const auto run = [&](size_t number, kernel::Value inputs, kernel::Value outputs) {
      for (const auto& [field, function] : programs[number].services)
        b.Store(At(execution, field), b.FunctionAddress(function));
      const kernel::Value status =
          b.Call(b.FunctionAddress(programs[number].main), {inputs, outputs, scratch, execution});
      b.ReturnIf(Ne(status, 0), status);
    };
    CopyDonors(entry, arguments, results);
    entry.variants ? EmitDispatch(entry, arguments, results, At(constants, entry.table_offset),
                                  At(scratch, entry.padded_offset), run)
                   : run(0, arguments, results);
    return b.Finish();
  }

  const Interface& interface_;
  const codegen::Machine& machine_;
  const FloatMode mode_;
  const Scalar address_;
  kernel::Module module_;
  int64 data_ = 0;  // the number of the constants' name
};

}  // namespace

kernel::Module WithEntries(std::vector<cpu::ProgramModule> programs, const Interface& interface,
                           const codegen::Machine& machine, FloatMode mode) {
  return EntryBuilder(interface, machine, mode).Run(std::move(programs));
}

}  // namespace ingot::aot

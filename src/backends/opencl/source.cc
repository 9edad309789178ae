// Integers are unsigned, and cast for the operations that have a sign. Memory is read and written only as integers,
// since one place may hold arrays of several types in turn. A pointer is a count of bytes from the start of its memory,
// since the steps toward an element may leave that memory, which C's own pointers must not.
#include "backends/opencl/source.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/integers.h"

namespace ingot::opencl {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using kernel::Scalar;
using kernel::Type;

std::string NameOf(Type type) {
  constexpr std::array kNames = {"void", "bool", "uchar", "ushort", "uint", "ulong", "float", "double"};
  return kNames[static_cast<int>(type.scalar)] + (type.lanes > 1 ? std::to_string(type.lanes) : "");
}

std::string SignedName(Scalar scalar) { return NameOf({scalar}).substr(1); }

Type InMemory(Type type) {
  const int bytes = BytesOf(type.scalar);
  return {bytes == 1 ? Scalar::kI8 : bytes == 2 ? Scalar::kI16 : bytes == 4 ? Scalar::kI32 : Scalar::kI64, type.lanes};
}

std::string Bits(Scalar scalar, int64 bits) {
  return BytesOf(scalar) == 8 ? fmt::format("{:#x}ul", static_cast<uint64>(bits))
                              : fmt::format("({}){:#x}u", NameOf(InMemory({scalar})), static_cast<uint32>(bits));
}

// Expressions of the operands {0}, {1} and {2}.
const char* FloatForm(Opcode opcode) {
  switch (opcode) {
    case Opcode::kAdd: return "{0} + {1}";
    case Opcode::kSub: return "{0} - {1}";
    case Opcode::kMul: return "{0} * {1}";
    case Opcode::kDiv: return "{0} / {1}";
    case Opcode::kMin: return "{0} < {1} ? {0} : {1}";
    case Opcode::kMax: return "{0} > {1} ? {0} : {1}";
    case Opcode::kNeg: return "-{0}";
    case Opcode::kAbs: return "fabs({0})";
    case Opcode::kSqrt: return "sqrt({0})";
    case Opcode::kFloor: return "floor({0})";
    case Opcode::kCeil: return "ceil({0})";
    case Opcode::kTrunc: return "trunc({0})";
    case Opcode::kRoundEven: return "rint({0})";
    case Opcode::kCopySign: return "copysign({0}, {1})";
    case Opcode::kFma:
    case Opcode::kMulAdd: return "fma({0}, {1}, {2})";
    case Opcode::kEq: return "{0} == {1}";
    case Opcode::kNe: return "{0} != {1}";
    case Opcode::kLt: return "{0} < {1}";
    case Opcode::kLe: return "{0} <= {1}";
    default: InternalError("an instruction on floats has no form in OpenCL C");
  }
}

// Also of {3} and {4}, the first two as signed numbers. The `1u *` keeps a short from being promoted to a signed int.
const char* IntegerForm(Opcode opcode) {
  switch (opcode) {
    case Opcode::kAdd: return "{0} + {1}";
    case Opcode::kSub: return "{0} - {1}";
    case Opcode::kMul: return "1u * {0} * {1}";
    case Opcode::kMulAdd: return "1u * {0} * {1} + {2}";
    case Opcode::kDiv: return "{3} / {4}";
    case Opcode::kUDiv: return "{0} / {1}";
    case Opcode::kRem: return "{3} % {4}";
    case Opcode::kURem: return "{0} % {1}";
    case Opcode::kMin: return "{3} < {4} ? {0} : {1}";
    case Opcode::kMax: return "{3} > {4} ? {0} : {1}";
    case Opcode::kUMin: return "{0} < {1} ? {0} : {1}";
    case Opcode::kUMax: return "{0} > {1} ? {0} : {1}";
    case Opcode::kAnd: return "{0} & {1}";
    case Opcode::kOr: return "{0} | {1}";
    case Opcode::kXor: return "{0} ^ {1}";
    case Opcode::kShl: return "(1u * {0}) << {1}";
    case Opcode::kLShr: return "{0} >> {1}";
    case Opcode::kAShr: return "{3} >> {1}";
    case Opcode::kPopcount: return "popcount({0})";
    case Opcode::kClz: return "clz({0})";
    case Opcode::kNeg: return "0u - {0}";
    case Opcode::kAbs: return "{3} < 0 ? 0u - {0} : {0}";
    case Opcode::kEq: return "{0} == {1}";
    case Opcode::kNe: return "{0} != {1}";
    case Opcode::kLt: return "{3} < {4}";
    case Opcode::kLe: return "{3} <= {4}";
    case Opcode::kULt: return "{0} < {1}";
    case Opcode::kULe: return "{0} <= {1}";
    default: InternalError("an instruction on integers has no form in OpenCL C");
  }
}

class Writer {
 public:
  void AddFunction(const kernel::Function& function, const std::string& name) {
    function_ = &function;
    memories_.assign(function.instructions.size(), {});
    std::array<std::string, 3> lists;  // buffers, offsets, numbers
    for (size_t i = 0; i < function.parameters.size(); ++i) {
      const bool is_pointer = function.parameters[i] == Scalar::kPointer;
      if (is_pointer) lists[0] += fmt::format("{}global uchar* buffer{}", i == 0 ? "" : ", ", i);
      lists[is_pointer ? 1 : 2] += fmt::format(", {}{}", is_pointer ? "uint offset" : "ulong number", i);
    }
    functions_ += fmt::format("\nkernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid {}({}{}{}) ",
                              function.group_size, name, lists[0], lists[1], lists[2]);
    AddBlock(0);
    functions_ += '\n';
  }

  std::string Finish() const { return tables_ + functions_; }

 private:
  struct Memory {
    const char* space = "";
    std::string start;
  };

  const Instruction& At(int id) const { return function_->instructions[id]; }
  static std::string Name(int id) { return fmt::format("v{}", id); }

  std::string Signed(int id) const {
    const Scalar scalar = At(id).type.scalar;
    return scalar == Scalar::kBool ? fmt::format("(-(int)v{})", id) : fmt::format("({})v{}", SignedName(scalar), id);
  }

  std::string Dereferenced(int pointer, Type type) const {
    const Memory& memory = memories_[pointer];
    return fmt::format("*({} {}*)({} + v{})", memory.space, NameOf(InMemory(type)), memory.start, pointer);
  }

  static std::string FromMemory(Type type, const std::string& bits) {
    return type.scalar == Scalar::kBool ? bits + " != 0" : fmt::format("as_{}({})", NameOf(type), bits);
  }

  std::string Lookup(const Instruction& lookup) {
    const Scalar scalar = lookup.type.scalar;
    const auto [entry, is_new] = table_numbers_.try_emplace({scalar, lookup.data}, table_numbers_.size());
    if (is_new) {
      tables_ += fmt::format("constant {} table{}[] = {{", NameOf(InMemory({scalar})), entry->second);
      for (int64 bits : lookup.data) tables_ += Bits(scalar, bits) + ", ";
      tables_ += "};\n";
    }
    return FromMemory(lookup.type,
                      fmt::format("table{}[v{} & {}]", entry->second, lookup.operands[0], lookup.data.size() - 1));
  }

  std::string Conversion(const Instruction& instruction) const {
    const int x = instruction.operands[0];
    const bool is_signed = instruction.opcode == Opcode::kConvert;
    const Scalar to = instruction.type.scalar;
    if (!IsFloat(At(x).type.scalar)) return is_signed ? Signed(x) : Name(x);
    // A cast of a number out of range would be undefined, rather than just give any value.
    return IsFloat(to) ? Name(x) : fmt::format("convert_{}_sat(v{})", is_signed ? SignedName(to) : NameOf({to}), x);
  }

  std::string Arithmetic(const Instruction& instruction) const {
    const std::vector<int>& x = instruction.operands;
    const int second = x[std::min<size_t>(1, x.size() - 1)];
    if (IsFloat(At(x[0]).type.scalar))
      return fmt::format(fmt::runtime(FloatForm(instruction.opcode)), Name(x[0]), Name(second), Name(x.back()));
    return fmt::format(fmt::runtime(IntegerForm(instruction.opcode)), Name(x[0]), Name(second), Name(x.back()),
                       Signed(x[0]), Signed(second));
  }

  std::string Expression(const Instruction& instruction) {
    const std::vector<int>& x = instruction.operands;
    const Type type = instruction.type;
    switch (instruction.opcode) {
      case Opcode::kConstant: return FromMemory(type, Bits(type.scalar, instruction.data[0]));
      case Opcode::kArgument: return fmt::format("number{}", instruction.data[0]);
      case Opcode::kThreadNumber: return "get_local_id(0)";
      case Opcode::kGroupNumber: return "get_group_id(0)";
      case Opcode::kVector: {
        std::string lanes;
        for (int lane : x) lanes += (lanes.empty() ? "" : ", ") + Name(lane);
        return fmt::format("({})({})", NameOf(type), lanes);
      }
      case Opcode::kShuffle: return fmt::format("v{}.s{}", x[0], instruction.data[0]);
      case Opcode::kSelect: return fmt::format("v{} ? v{} : v{}", x[0], x[1], x[2]);
      case Opcode::kBitcast: return fmt::format("as_{}(v{})", NameOf(type), x[0]);
      case Opcode::kLookup: return Lookup(instruction);
      case Opcode::kRead:
      case Opcode::kLoad: return FromMemory(type, Dereferenced(x[0], type));
      case Opcode::kGet: return Name(x[0]);
      default: {
        const bool converts = instruction.opcode == Opcode::kConvert || instruction.opcode == Opcode::kUConvert;
        const std::string value = converts ? Conversion(instruction) : Arithmetic(instruction);
        return type.scalar == Scalar::kBool ? fmt::format("({}) & 1", value) : value;
      }
    }
  }

  std::string PointerStatement(int id) {
    const Instruction& instruction = At(id);
    const std::vector<int>& x = instruction.operands;
    Memory& memory = memories_[id];
    if (!x.empty()) memory = memories_[x[0]];
    switch (instruction.opcode) {
      case Opcode::kOffset:
        return fmt::format("long v{} = v{} + {} * {}l;", id, x[0], Signed(x[1]), instruction.data[0]);
      case Opcode::kPin: return fmt::format("long v{} = v{};", id, x[0]);
      case Opcode::kArgument:
        memory = {"global", fmt::format("buffer{}", instruction.data[0])};
        return fmt::format("long v{} = offset{} * {}l;", id, instruction.data[0], kOffsetUnit);
      default: {
        const bool is_shared = instruction.opcode == Opcode::kShared;
        const char* space = is_shared ? "local" : "private";
        const int64 bytes = std::max<int64>(is_shared ? function_->shared_bytes : instruction.data[0], 1);
        memory = {space, fmt::format("({} uchar*)memory{}", space, id)};
        return fmt::format("{0} uint4 memory{1}[{2}]; long v{1} = 0;", space, id, CeilDiv(bytes, 16));
      }
    }
  }

  // Without its blocks.
  std::string Statement(int id) {
    const Instruction& instruction = At(id);
    const std::vector<int>& x = instruction.operands;
    if (instruction.type.scalar == Scalar::kPointer) return PointerStatement(id);
    switch (instruction.opcode) {
      case Opcode::kStore: {
        const Type type = At(x[1]).type;
        if (type.scalar == Scalar::kBool) return fmt::format("{} = v{};", Dereferenced(x[0], type), x[1]);
        return fmt::format("{} = as_{}(v{});", Dereferenced(x[0], type), NameOf(InMemory(type)), x[1]);
      }
      case Opcode::kBarrier: return "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
      case Opcode::kVariable: return fmt::format("{} v{};", NameOf(instruction.type), id);
      case Opcode::kSet: return fmt::format("v{} = v{};", x[0], x[1]);
      case Opcode::kFor:
        return fmt::format("for (ulong v{0} = v{1}; (long)v{0} < (long)v{2}; v{0} += {3}) ", id, x[0], x[1],
                           instruction.data[0]);
      case Opcode::kLoop: return "for (;;) ";
      case Opcode::kBreak: return fmt::format("if (v{}) break;", x[0]);
      case Opcode::kIf: return fmt::format("if (v{}) ", x[0]);
      default: return fmt::format("{} v{} = {};", NameOf(instruction.type), id, Expression(instruction));
    }
  }

  void AddBlock(int block) {
    functions_ += "{\n";
    ++depth_;
    for (int id : function_->blocks[block]) {
      functions_.append(2 * depth_, ' ') += Statement(id);
      for (int nested : At(id).blocks) {
        if (nested != At(id).blocks[0]) functions_ += " else ";
        AddBlock(nested);
      }
      functions_ += '\n';
    }
    functions_.append(2 * --depth_, ' ') += '}';
  }

  std::string tables_;
  std::string functions_;
  std::map<std::pair<Scalar, std::vector<int64>>, size_t> table_numbers_;
  const kernel::Function* function_ = nullptr;
  std::vector<Memory> memories_;  // by instruction: what a pointer points into
  size_t depth_ = 0;
};

}  // namespace

bool UsesDoubles(const kernel::Module& module) {
  return std::ranges::any_of(module.functions, [](const kernel::Function& function) {
    return std::ranges::any_of(function.instructions,
                               [](const Instruction& at) { return at.type.scalar == Scalar::kF64; });
  });
}

std::string SourceOf(const kernel::Module& module, const target::Target& target) {
  Writer writer;
  for (size_t i = 0; i < module.functions.size(); ++i) writer.AddFunction(module.functions[i], module.names[i]);
  return fmt::format("#pragma OPENCL FP_CONTRACT {}\n{}{}", target.fast_math ? "ON" : "OFF",
                     UsesDoubles(module) ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "", writer.Finish());
}

}  // namespace ingot::opencl

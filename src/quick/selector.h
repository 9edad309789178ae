// Chooses x86 instructions for those of the kernel IR, one at a time.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "kernel/ir.h"
#include "quick/assembler.h"

// The three-operand form, and one encoder for each of f32 and f64 or for each size of integer.
#define X86_BINARY(name) X86(a.name(a.V(0), a.V(1), a.Any(2)))
#define X86_UNARY(name) X86(a.name(a.V(0), a.Any(1)))
#define X86_FLOATS(form, name, scalar) ((scalar) == Scalar::kF32 ? form(name##ps) : form(name##pd))
#define X86_SIZES(form, name, size) \
  ((size) == 1 ? form(name##b) : (size) == 2 ? form(name##w) : (size) == 4 ? form(name##d) : form(name##q))

namespace ingot::quick {

using kernel::Opcode;
using kernel::Scalar;
using kernel::Type;

// Thrown for what is left to LLVM.
struct Untranslated {};

// Vectors and floats are in vector registers, each full but the last, whose spare lanes hold anything. A vector of
// kBool is one of integers that are 0 or -1. Other scalars are in a general register, sign-extended; a kBool is 0 or 1.
struct Value {
  Type type;
  std::vector<int> parts = {};
  int size = 0;                              // the bytes of a lane; 0 in a general register
  int32 displacement = 0;                    // still to be added to a pointer
  const std::vector<int64>* bits = nullptr;  // of a constant

  int bytes() const { return type.lanes * size; }
};

class Selector {
 public:
  Selector(const kernel::Function& function, const target::Target& target, std::span<const void* const> slots,
           Code& code)
      : function_(function),
        target_(target),
        slots_(slots),
        code_(code),
        width_(target.vector_bytes),
        has_avx512_(width_ == 64) {}

  // Gives the instructions that a call would run if each of the kernel IR's took one for each register.
  double Run();

 private:
  using Values = std::vector<Value>;
  using Use = Argument::Kind;

  // values.cc
  static int ViewOf(int bytes) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(bytes, 16)))); }
  int ViewOf(const Value& value) const { return std::min(ViewOf(value.bytes()), width_); }
  static Argument Of(Use use, int number, int view, bool may_be_memory = false) {
    return {use, may_be_memory, static_cast<std::uint8_t>(view), {number}};
  }
  static Argument In(int number, int view = 0) { return Of(Use::kRead, number, view); }
  static Argument Any(int number, int view = 0) { return Of(Use::kRead, number, view, true); }
  static Argument Memory(Address address) { return {Use::kMemory, false, 0, address}; }
  static Argument Number(int64 n) { return {Use::kNumber, false, 0, {kNoRegister, static_cast<int32>(n)}}; }
  Instruction& Emit(Encoder encode, Argument a = {}, Argument b = {}, Argument c = {}, Argument d = {});
  // These give a new register, which is the instruction's first argument. For Update it starts as `old`.
  int Make(int view, Encoder encode, Argument b = {}, Argument c = {}, Argument d = {});
  int Update(int old, int view, Encoder encode, Argument b = {}, Argument c = {}, Argument d = {});
  void Move(int to, int from);
  int CopyOf(int number);
  Address Pooled(std::string_view bytes);
  int PooledVector(std::string bytes);
  Value Constant(Type type, std::span<const int64> bits, int size = 0);
  Value Filled(const Value& model, int64 bits) { return Constant(model.type, {&bits, 1}, model.size); }
  Value Integer(int64 n) { return Constant({Scalar::kI64}, {&n, 1}); }
  static Value General(Scalar scalar, int number) { return {{scalar}, {number}}; }
  // The register of a scalar that is not a float.
  int Held(const Value& value);
  // A value with this type, and as many parts as `model`, each made by `part`.
  static Value EachPart(const Value& model, const std::function<int(size_t)>& part);
  Value Unary(Encoder encode, const Value& x, Argument number = {});
  Value Binary(Encoder encode, const Value& x, const Value& y, Argument number = {});
  // Between a general register and the first lane of a vector.
  Value InVector(const Value& value);
  Value Settled(const Value& value);
  // The slow way, through memory, for what has no vector instruction.
  Values Lanes(const Value& value);
  Value FromLanes(const Values& lanes);
  Value LaneByLane(const Values& operands, const std::function<Value(const Values&)>& apply);
  Address Scratch(int64 bytes);

  // arithmetic.cc
  Value Arithmetic(Opcode opcode, const Values& x);
  Value OnFloats(Opcode opcode, const Values& x);
  Value OnIntegers(Opcode opcode, const Values& x);
  Value MultiplyAdd(const Values& x);
  Value DotWords(const kernel::Instruction& instruction, const Values& x);
  Value Compare(Opcode opcode, const Value& x, const Value& y);
  Value Select(const Value& condition, Value x, Value y);
  Value MaskBits(const Value& mask);

  // scalars.cc
  Value OnScalars(Opcode opcode, const Values& x);
  Value Divide(Opcode opcode, const Value& x, const Value& y);
  Value Narrowed(Scalar scalar, int number);
  int ZeroExtended(const Value& value);
  Value ConvertScalar(const Value& x, Scalar to, bool is_signed);

  // shuffles.cc
  // Byte i of the result is byte `picks[i]` of the sources laid end to end, or anything if that is negative.
  int PickBytes(const std::vector<int>& sources, std::span<const int> picks);
  int PickWords(const std::vector<int>& sources, std::span<const int> picks);
  std::vector<int> PickParts(const std::vector<int>& sources, const std::vector<int>& picks);
  Value Shuffle(const Value& x, const Value& y, const std::vector<int64>& lanes);
  Value Splat(const Value& x, int lanes);
  Value Lookup(const kernel::Instruction& instruction, const Value& index);
  // Applies an instruction whose result has lanes of another size.
  Value Recast(Encoder encode, const Value& x, Scalar to, int size);
  Value Resized(const Value& x, int size, bool is_signed = true);
  Value Convert(const Value& x, Scalar to, bool is_signed);

  // memory.cc
  static Address AddressOf(const Value& pointer) { return {pointer.parts[0], pointer.displacement}; }
  Value Offset(const Value& pointer, const Value& count, int64 element_bytes);
  Value Load(Type type, Address address, const Value* mask = nullptr);
  void Store(Address address, Value value, const Value* mask = nullptr);
  // The mask that a move of the part needs, if it does not fill its register or `mask` is given.
  std::optional<int> MaskOfPart(const Value& value, size_t part, const Value* mask);
  // The address of each lane, or of a dummy for those that the mask leaves out.
  std::vector<Address> LaneAddresses(Address start, Type type, const Value* offsets, const Value* mask, Address dummy);
  Value Gather(Type type, Address start, const Value* offsets, const Value* mask);
  void Scatter(Address start, const Value* offsets, const Value& value, const Value* mask);
  void CopyMemory(const Value& to, const Value& from, int64 bytes);

  // control.cc
  void FindBroadcastLoads();
  void ReceiveArguments();
  void Block(int block);
  Value Translate(int id, const kernel::Instruction& instruction, const Values& x);
  Value Call(const Value& function, std::span<const Value> arguments);
  void For(int id, const Value& begin, const Value& end);
  void LoopBody(int block, int exit, float steps, const std::function<void(int start)>& close);
  void If(const kernel::Instruction& instruction, const Value& condition);
  void Label(int label);
  void Jump(int label, Encoder encode, Argument a = {}, Argument b = {});
  void JumpIf(const Value& condition, bool holds, int label);
  Value Assigned(const Value& variable, const Value& value);

  const kernel::Function& function_;
  const target::Target& target_;
  std::span<const void* const> slots_;
  Code& code_;
  const int width_;
  const bool has_avx512_;

  Values values_;
  std::vector<int> broadcast_lanes_;  // by instruction: for a load that is only splatted, the most lanes
  std::unordered_map<std::string, int32> pooled_;
  std::vector<Address> parameters_;
  Address call_area_;
  Address scratch_;
  int64 scratch_bytes_ = 0;
  std::vector<int> loop_exits_;
  int exit_ = 0;
  float frequency_ = 1;
  double least_work_ = 0;
};

}  // namespace ingot::quick

// Writes kernel IR. Pure instructions are folded, shared, and placed in the outermost loop that has their operands.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "kernel/ir.h"

namespace ingot::kernel {

class Builder;

// A scalar or a vector. Where the two meet, the scalar is repeated in every lane.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, int id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  int id() const { return id_; }
  Type type() const;
  Scalar scalar() const { return type().scalar; }
  int lanes() const { return type().lanes; }
  // The value of a constant that is the same in all lanes. Integers are sign-extended, and true is 1.
  std::optional<int64> AsInteger() const;
  std::optional<double> AsFloat() const;

 private:
  Builder* builder_ = nullptr;
  int id_ = -1;
};

// A mutable value, kept in a register.
struct Variable {
  Value slot;
  Value Get() const;
  void Set(Value value) const;
};

class Builder {
 public:
  Builder(const Target& target, std::vector<Scalar> parameters);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Target& target() const { return target_; }
  const Instruction& At(int id) const { return function_.instructions[id]; }
  int64 size() const { return std::ssize(function_.instructions); }
  // How many loops and branches enclose the value.
  int DepthOf(Value value) const { return depth_[value.id()]; }
  // Drops what is unused.
  Function Finish();

  Value Argument(int number);
  Value Int(Scalar scalar, int64 value);  // also a float or a kBool with these bits
  Value Int(int64 value) { return Int(Scalar::kI64, value); }
  Value Bool(bool value) { return Int(Scalar::kBool, value ? 1 : 0); }
  Value Number(Scalar scalar, double value);  // of a float or an integer type
  Value IntVector(Scalar scalar, std::vector<int64> lanes);
  Value Splat(Value value, int lanes);
  Value Vector(const std::vector<Value>& lanes);
  Value ThreadNumber() { return Pure({Opcode::kThreadNumber, {Scalar::kI64}}); }
  Value GroupNumber() { return Pure({Opcode::kGroupNumber, {Scalar::kI64}}); }

  // An instruction that works lane by lane and has its operands' type; comparisons give kBool.
  Value Apply(Opcode opcode, std::vector<Value> operands);
  // Convert, UConvert, Bitcast, HalfToFloat or FloatToHalf, lane by lane.
  Value Cast(Opcode opcode, Value value, Scalar to);
  Value Lookup(Scalar scalar, std::vector<int64> table_bits, Value index);
  Value Permute(Value table, Value index) { return Pure({Opcode::kPermute, table.type(), {table.id(), index.id()}}); }
  Value Reinterpret(Value value, Scalar to) {
    return Pure({Opcode::kReinterpret, {to, value.lanes() * BytesOf(value.scalar()) / BytesOf(to)}, {value.id()}});
  }
  Value DotWords(std::array<PrimitiveType, 2> factors, Value a, Value b, Value c) {
    return Pure({Opcode::kDotWords, c.type(), {a.id(), b.id(), c.id()}, {factors[0], factors[1]}});
  }
  Value Shuffle(Value a, Value b, std::vector<int64> lanes);
  Value Lane(Value vector, int lane) { return Shuffle(vector, vector, {lane}); }
  Value MaskBits(Value mask);
  // Whether any lane is true, as a scalar.
  Value Any(Value mask);

  // A null mask means every lane. Lanes that are masked off read as zero.
  Value Offset(Value pointer, Value count, int64 element_bytes);
  Value Pin(Value pointer);
  Value Local(int64 bytes);
  Value Shared(int64 offset, int64 bytes);
  void Barrier();
  int64 barriers() const { return barriers_; }
  Value Read(Type type, Value pointer, Value mask = {});
  Value Load(Type type, Value pointer, Value mask = {});
  Value Poll(Value pointer, Scalar scalar = Scalar::kI32);
  void Publish(Value pointer, Value value) { Effect({Opcode::kPublish, {}, {pointer.id(), value.id()}}); }
  Value FetchAdd(Value pointer, Value amount);
  Value Gather(Scalar scalar, Value pointer, Value offsets, Value mask, bool memory_changes);
  void Store(Value pointer, Value value, Value mask = {});
  void Scatter(Value pointer, Value offsets, Value value, Value mask = {});
  void Prefetch(Value pointer, int level);
  void Copy(Value destination, Value source, int64 bytes);

  void WarpBarrier() { Effect({Opcode::kWarpBarrier, {}}); }
  // Of any scalar. `lane` is an i32.
  Value Exchange(Value value, LaneMode mode, Value lane);
  Value Ballot(Value condition) { return Effect({Opcode::kBallot, {Scalar::kI32}, {condition.id()}}); }
  Value LoadMatrices(Value row, bool transposes);
  Value MultiplyMatrices(PrimitiveType type, Value a, Value b, Value c);
  void CopyAsync(Value destination, Value source, Value reads, int64 bytes);
  void CommitCopies() { Effect({Opcode::kCommitCopies, {}}); }
  void WaitForCopies(int64 pending) { Effect({Opcode::kWaitForCopies, {}, {}, {pending}}); }

  Variable NewVariable(Value initial);
  // Counts an i64 from `begin` while it is below `end`.
  void For(Value begin, Value end, int64 step, const std::function<void(Value)>& body);
  void For(int64 count, const std::function<void(Value)>& body) { For(Int(0), Int(count), 1, body); }
  void Loop(const std::function<void()>& body);
  // Leaves the innermost For or Loop.
  void BreakIf(Value condition);
  // The condition is a scalar. Nothing is hoisted out of a branch.
  void If(Value condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
  // Nothing is hoisted out of `body`, where it would hold a register across code that needs them all.
  void Confined(const std::function<void()>& body);
  void IfRare(Value condition, const std::function<void()>& then);
  void ReturnIf(Value condition, Value status);
  Value FunctionAddress(int64 number);
  Value Call(Value function, const std::vector<Value>& arguments);

 private:
  friend struct Variable;

  struct OpenBlock {
    int block;
    int floor;  // the outermost open block that instructions made here may move to
  };

  Value Pure(Instruction instruction);
  Value Effect(Instruction instruction);
  int Place(Instruction instruction, int depth);
  int Nested(bool hoists, const std::function<void()>& body);
  void Branch(Value condition, bool rare, const std::function<void()>& then, const std::function<void()>& otherwise);
  std::vector<int> WithMask(std::vector<int> operands, Value mask, int lanes);

  Target target_;
  Function function_;
  int64 barriers_ = 0;
  std::vector<int> depth_;  // of each instruction's block, or -1 once that is closed
  std::vector<OpenBlock> open_;
  std::unordered_multimap<uint64, int> shared_;
};

// A Value, or a number that takes the type of the Value beside it.
struct Operand {
  Operand(Value v) : value(v) {}
  Operand(double n) : number(n) {}
  Operand(int n) : number(n), integer(n) {}
  Operand(int64 n) : number(static_cast<double>(n)), integer(n) {}

  Value value;
  double number = 0;
  std::optional<int64> integer;
};

// Builder::Apply, for operands of which at least one (for Select: one of the two choices) is a Value.
Value Apply(Opcode opcode, std::initializer_list<Operand> operands);

inline Value operator+(Operand a, Operand b) { return Apply(Opcode::kAdd, {a, b}); }
inline Value operator-(Operand a, Operand b) { return Apply(Opcode::kSub, {a, b}); }
inline Value operator*(Operand a, Operand b) { return Apply(Opcode::kMul, {a, b}); }
inline Value operator/(Operand a, Operand b) { return Apply(Opcode::kDiv, {a, b}); }
inline Value operator&(Operand a, Operand b) { return Apply(Opcode::kAnd, {a, b}); }
inline Value operator|(Operand a, Operand b) { return Apply(Opcode::kOr, {a, b}); }
inline Value operator^(Operand a, Operand b) { return Apply(Opcode::kXor, {a, b}); }
inline Value operator<<(Operand a, Operand b) { return Apply(Opcode::kShl, {a, b}); }
inline Value operator>>(Operand a, Operand b) { return Apply(Opcode::kLShr, {a, b}); }  // fills with zeros
inline Value operator<(Operand a, Operand b) { return Apply(Opcode::kLt, {a, b}); }
inline Value operator<=(Operand a, Operand b) { return Apply(Opcode::kLe, {a, b}); }
inline Value operator>(Operand a, Operand b) { return Apply(Opcode::kLt, {b, a}); }
inline Value operator>=(Operand a, Operand b) { return Apply(Opcode::kLe, {b, a}); }
inline Value operator-(Value a) { return Apply(Opcode::kNeg, {a}); }
inline Value operator~(Value a) { return Apply(Opcode::kXor, {a, -1}); }
inline Value Eq(Operand a, Operand b) { return Apply(Opcode::kEq, {a, b}); }
inline Value Ne(Operand a, Operand b) { return Apply(Opcode::kNe, {a, b}); }
inline Value ULt(Operand a, Operand b) { return Apply(Opcode::kULt, {a, b}); }
inline Value Min(Operand a, Operand b) { return Apply(Opcode::kMin, {a, b}); }
inline Value Max(Operand a, Operand b) { return Apply(Opcode::kMax, {a, b}); }
inline Value Abs(Value a) { return Apply(Opcode::kAbs, {a}); }
inline Value Sqrt(Value a) { return Apply(Opcode::kSqrt, {a}); }
inline Value MulAdd(Operand a, Operand b, Operand c) { return Apply(Opcode::kMulAdd, {a, b, c}); }
inline Value Select(Value condition, Operand a, Operand b) { return Apply(Opcode::kSelect, {condition, a, b}); }
inline Value Convert(Value a, Scalar to) { return a.builder().Cast(Opcode::kConvert, a, to); }
inline Value UConvert(Value a, Scalar to) { return a.builder().Cast(Opcode::kUConvert, a, to); }
inline Value Bitcast(Value a, Scalar to) { return a.builder().Cast(Opcode::kBitcast, a, to); }

}  // namespace ingot::kernel

#include "kernel/builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"

namespace ingot::kernel {
namespace {

// The one form in which a constant's bits are kept, so that equal constants are shared.
int64 Canonical(Scalar scalar, int64 bits) {
  if (scalar == Scalar::kBool) return bits & 1;
  const int spare = 64 - BitsOf(scalar);
  return static_cast<int64>(static_cast<uint64>(bits) << spare) >> spare;
}

uint64 ZeroExtended(Scalar scalar, int64 bits) {
  return static_cast<uint64>(bits) & (~uint64{0} >> (64 - BitsOf(scalar)));
}

bool IsComparison(Opcode opcode) { return opcode >= Opcode::kEq && opcode <= Opcode::kULe; }

std::optional<int64> FoldIntegers(Opcode opcode, Scalar scalar, int64 a, int64 b) {
  const uint64 x = ZeroExtended(scalar, a);
  const uint64 y = ZeroExtended(scalar, b);
  const bool shift_fits = y < static_cast<uint64>(BitsOf(scalar));
  switch (opcode) {
    case Opcode::kAdd: return x + y;
    case Opcode::kSub: return x - y;
    case Opcode::kMul: return x * y;
    case Opcode::kAnd: return x & y;
    case Opcode::kOr: return x | y;
    case Opcode::kXor: return x ^ y;
    case Opcode::kShl: return shift_fits ? x << y : 0;
    case Opcode::kLShr: return shift_fits ? x >> y : 0;
    case Opcode::kUMin: return std::min(x, y);
    case Opcode::kEq: return x == y;
    case Opcode::kNe: return x != y;
    case Opcode::kULt: return x < y;
    case Opcode::kULe: return x <= y;
    default: break;
  }
  if (scalar == Scalar::kBool) return std::nullopt;
  switch (opcode) {
    case Opcode::kMin: return std::min(a, b);
    case Opcode::kMax: return std::max(a, b);
    case Opcode::kLt: return a < b;
    case Opcode::kLe: return a <= b;
    default: return std::nullopt;
  }
}

// x op constant, where that is x or the constant.
Value FoldIdentity(Opcode opcode, Value x, Value constant, bool constant_is_second) {
  const std::optional<int64> c = constant.AsInteger();
  if (!c) return {};
  const bool all_ones = *c == Canonical(x.scalar(), -1);
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kXor: return *c == 0 ? x : Value();
    case Opcode::kSub:
    case Opcode::kShl:
    case Opcode::kLShr:
    case Opcode::kAShr: return *c == 0 && constant_is_second ? x : Value();
    case Opcode::kMul: return *c == 1 ? x : *c == 0 ? constant : Value();
    case Opcode::kAnd: return all_ones ? x : *c == 0 ? constant : Value();
    case Opcode::kOr: return *c == 0 ? x : all_ones ? constant : Value();
    default: return {};
  }
}

Value Fold(Opcode opcode, Scalar result, const std::vector<Value>& operands) {
  if (opcode == Opcode::kSelect) {
    if (const std::optional<int64> condition = operands[0].AsInteger()) return operands[*condition != 0 ? 1 : 2];
    return operands[1].id() == operands[2].id() ? operands[1] : Value();
  }
  if (operands.size() != 2 || IsFloat(operands[0].scalar())) return {};
  const std::optional<int64> a = operands[0].AsInteger();
  const std::optional<int64> b = operands[1].AsInteger();
  if (a && b) {
    if (const std::optional<int64> folded = FoldIntegers(opcode, operands[0].scalar(), *a, *b)) {
      return operands[0].builder().Int(result, *folded);
    }
  }
  const Value folded = FoldIdentity(opcode, operands[0], operands[1], true);
  return folded ? folded : FoldIdentity(opcode, operands[1], operands[0], false);
}

bool HasEffect(const Instruction& instruction) {
  return instruction.type.scalar == Scalar::kVoid || instruction.opcode == Opcode::kFor ||
         instruction.opcode == Opcode::kCall || instruction.opcode == Opcode::kFetchAdd;
}

}  // namespace

Type Value::type() const { return builder_->At(id_).type; }

std::optional<int64> Value::AsInteger() const {
  const Instruction& instruction = builder_->At(id_);
  if (instruction.opcode != Opcode::kConstant || instruction.data.size() != 1 || IsFloat(scalar())) return std::nullopt;
  return instruction.data[0];
}

std::optional<double> Value::AsFloat() const {
  const Instruction& instruction = builder_->At(id_);
  if (instruction.opcode != Opcode::kConstant || instruction.data.size() != 1 || !IsFloat(scalar()))
    return std::nullopt;
  if (scalar() == Scalar::kF64) return std::bit_cast<double>(instruction.data[0]);
  return std::bit_cast<float>(static_cast<int32>(instruction.data[0]));
}

Value Variable::Get() const { return slot.builder().Effect({Opcode::kGet, slot.type(), {slot.id()}}); }

void Variable::Set(Value value) const {
  Builder& builder = slot.builder();
  Require(value.scalar() == slot.scalar(), "a variable changed its type");
  builder.Effect({Opcode::kSet, {}, {slot.id(), builder.Splat(value, slot.lanes()).id()}});
}

Builder::Builder(const Target& target, std::vector<Scalar> parameters) : target_(target) {
  function_.parameters = std::move(parameters);
  function_.group_size = target.group_size;
  function_.blocks.emplace_back();
  open_.push_back({0, 0});
}

Function Builder::Finish() {
  std::vector<Instruction>& all = function_.instructions;
  // Operands are made before their users, so one backward sweep finds all that is needed.
  std::vector<int> renumbered(all.size(), -1);
  for (int id = static_cast<int>(all.size()) - 1; id >= 0; --id) {
    if (renumbered[id] < 0 && !HasEffect(all[id])) continue;
    renumbered[id] = 0;
    for (int operand : all[id].operands) renumbered[operand] = 0;
  }
  std::vector<Instruction> kept;
  for (size_t id = 0; id < all.size(); ++id) {
    if (renumbered[id] < 0) continue;
    renumbered[id] = static_cast<int>(kept.size());
    kept.push_back(std::move(all[id]));
    for (int& operand : kept.back().operands) operand = renumbered[operand];
  }
  all = std::move(kept);
  for (std::vector<int>& block : function_.blocks) {
    for (int& id : block) id = renumbered[id];
    std::erase(block, -1);
  }
  return std::move(function_);
}

int Builder::Place(Instruction instruction, int depth) {
  const int id = static_cast<int>(function_.instructions.size());
  function_.instructions.push_back(std::move(instruction));
  function_.blocks[open_[depth].block].push_back(id);
  depth_.push_back(depth);
  return id;
}

Value Builder::Pure(Instruction instruction) {
  const uint64 hash = Hash(instruction);
  for (auto [match, end] = shared_.equal_range(hash); match != end; ++match) {
    if (depth_[match->second] >= 0 && At(match->second) == instruction) return {this, match->second};
  }
  int depth = instruction.operands.empty() ? 0 : open_.back().floor;
  for (int operand : instruction.operands) {
    Require(depth_[operand] >= 0, "a value was used outside its block");
    depth = std::max(depth, depth_[operand]);
  }
  const int id = Place(std::move(instruction), depth);
  shared_.emplace(hash, id);
  return {this, id};
}

Value Builder::Effect(Instruction instruction) {
  for (int operand : instruction.operands) Require(depth_[operand] >= 0, "a value was used outside its block");
  return {this, Place(std::move(instruction), static_cast<int>(open_.size()) - 1)};
}

int Builder::Nested(bool hoists, const std::function<void()>& body) {
  const int block = static_cast<int>(function_.blocks.size());
  function_.blocks.emplace_back();
  open_.push_back({block, hoists ? open_.back().floor : static_cast<int>(open_.size())});
  if (body) body();
  for (int id : function_.blocks[block]) {
    depth_[id] = -1;
    auto [match, end] = shared_.equal_range(Hash(At(id)));
    while (match != end && match->second != id) ++match;
    if (match != end) shared_.erase(match);
  }
  open_.pop_back();
  return block;
}

Value Builder::Argument(int number) { return Pure({Opcode::kArgument, {function_.parameters[number]}, {}, {number}}); }

Value Builder::Int(Scalar scalar, int64 value) {
  return Pure({Opcode::kConstant, {scalar}, {}, {Canonical(scalar, value)}});
}

Value Builder::Number(Scalar scalar, double value) {
  if (scalar == Scalar::kF32) return Int(scalar, std::bit_cast<int32>(static_cast<float>(value)));
  return Int(scalar, scalar == Scalar::kF64 ? std::bit_cast<int64>(value) : static_cast<int64>(value));
}

Value Builder::IntVector(Scalar scalar, std::vector<int64> lanes) {
  const Type type{scalar, static_cast<int>(lanes.size())};
  for (int64& lane : lanes) lane = Canonical(scalar, lane);
  if (std::ranges::count(lanes, lanes[0]) == type.lanes) lanes.resize(1);
  return Pure({Opcode::kConstant, type, {}, std::move(lanes)});
}

Value Builder::Splat(Value value, int lanes) {
  if (value.lanes() == lanes) return value;
  Require(value.lanes() == 1, "vectors of different lengths met");
  const Type type{value.scalar(), lanes};
  if (At(value.id()).opcode == Opcode::kConstant) return Pure({Opcode::kConstant, type, {}, At(value.id()).data});
  return Pure({Opcode::kSplat, type, {value.id()}});
}

Value Builder::Vector(const std::vector<Value>& lanes) {
  Instruction instruction{Opcode::kVector, {lanes[0].scalar(), static_cast<int>(lanes.size())}};
  for (Value lane : lanes) instruction.operands.push_back(lane.id());
  return Pure(std::move(instruction));
}

Value Builder::Apply(Opcode opcode, std::vector<Value> operands) {
  const Scalar scalar = operands.back().scalar();
  Type type{IsComparison(opcode) ? Scalar::kBool : scalar, 1};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Scalar expected = opcode == Opcode::kSelect && i == 0 ? Scalar::kBool : scalar;
    Require(operands[i].scalar() == expected, "the operands of a kernel instruction differ in type");
    type.lanes = std::max(type.lanes, operands[i].lanes());
  }
  if (const Value folded = Fold(opcode, type.scalar, operands)) return Splat(folded, type.lanes);
  Instruction instruction{opcode, type};
  instruction.operands.reserve(operands.size());
  for (Value operand : operands) instruction.operands.push_back(Splat(operand, type.lanes).id());
  return Pure(std::move(instruction));
}

Value Builder::Cast(Opcode opcode, Value value, Scalar to) {
  const Scalar from = value.scalar();
  if (from == to) return value;
  const Instruction& source = At(value.id());
  if (opcode == Opcode::kBitcast) {
    Require(BitsOf(from) == BitsOf(to), "a bitcast changed the width");
    if (source.opcode == Opcode::kBitcast) return {this, source.operands[0]};
  }
  const auto converts = [](Opcode code) { return code == Opcode::kConvert || code == Opcode::kUConvert; };
  if (converts(opcode) && converts(source.opcode) && from == Scalar::kI64 && to == Scalar::kI32 &&
      At(source.operands[0]).type.scalar == to)
    return {this, source.operands[0]};
  const bool keeps_bits = opcode == Opcode::kBitcast || (!IsFloat(from) && !IsFloat(to) && from != Scalar::kBool);
  if (source.opcode == Opcode::kConstant && source.data.size() == 1 && keeps_bits) {
    const int64 bits =
        opcode == Opcode::kUConvert ? static_cast<int64>(ZeroExtended(from, source.data[0])) : source.data[0];
    return Splat(Int(to, bits), value.lanes());
  }
  return Pure({opcode, {to, value.lanes()}, {value.id()}});
}

Value Builder::Lookup(Scalar scalar, std::vector<int64> table_bits, Value index) {
  Require(std::has_single_bit(table_bits.size()), "a table's size is not a power of two");
  return Pure({Opcode::kLookup, {scalar, index.lanes()}, {index.id()}, std::move(table_bits)});
}

Value Builder::Shuffle(Value a, Value b, std::vector<int64> lanes) {
  const int count = static_cast<int>(lanes.size());
  if (a.lanes() == 1 && a.id() == b.id()) return Splat(a, count);
  const int width = std::max({a.lanes(), b.lanes(), 2});
  return Pure({Opcode::kShuffle, {a.scalar(), count}, {Splat(a, width).id(), Splat(b, width).id()}, std::move(lanes)});
}

Value Builder::MaskBits(Value mask) { return Pure({Opcode::kMaskBits, {Scalar::kI64}, {mask.id()}}); }

Value Builder::Any(Value mask) { return mask.lanes() == 1 ? mask : Ne(MaskBits(mask), 0); }

Value Builder::Offset(Value pointer, Value count, int64 element_bytes) {
  if (count.AsInteger() == 0) return pointer;
  return Pure({Opcode::kOffset, {Scalar::kPointer}, {pointer.id(), count.id()}, {element_bytes}});
}

Value Builder::Pin(Value pointer) { return Effect({Opcode::kPin, {Scalar::kPointer}, {pointer.id()}}); }

Value Builder::Local(int64 bytes) { return {this, Place({Opcode::kLocal, {Scalar::kPointer}, {}, {bytes}}, 0)}; }

Value Builder::Shared(int64 offset, int64 bytes) {
  function_.shared_bytes = std::max(function_.shared_bytes, offset + bytes);
  return Offset(Pure({Opcode::kShared, {Scalar::kPointer}}), Int(offset), 1);
}

void Builder::Barrier() {
  ++barriers_;
  Effect({Opcode::kBarrier, {}});
}

Value Builder::Exchange(Value value, LaneMode mode, Value lane) {
  const Scalar scalar = value.scalar();
  const auto word = [&](Value bits) {
    return Effect({Opcode::kExchange,
                   {Scalar::kI32},
                   {UConvert(bits, Scalar::kI32).id(), lane.id()},
                   {static_cast<int64>(mode)}});
  };
  if (scalar == Scalar::kF32) return Bitcast(word(Bitcast(value, Scalar::kI32)), scalar);
  if (BytesOf(scalar) <= 4) return UConvert(word(value), scalar);
  const Value bits = Bitcast(value, Scalar::kI64);
  const Value low = UConvert(word(bits), Scalar::kI64);
  return Bitcast(low | UConvert(word(bits >> 32), Scalar::kI64) << 32, scalar);
}

Value Builder::LoadMatrices(Value row, bool transposes) {
  return Effect({Opcode::kLoadMatrices, {Scalar::kI32, 4}, {row.id()}, {transposes ? 1 : 0}});
}

Value Builder::MultiplyMatrices(PrimitiveType type, Value a, Value b, Value c) {
  return Effect({Opcode::kMultiplyMatrices, c.type(), {a.id(), b.id(), c.id()}, {type}});
}

void Builder::CopyAsync(Value destination, Value source, Value reads, int64 bytes) {
  Effect({Opcode::kCopyAsync, {}, {destination.id(), source.id(), reads.id()}, {bytes}});
}

std::vector<int> Builder::WithMask(std::vector<int> operands, Value mask, int lanes) {
  if (mask && mask.AsInteger() != 1) operands.push_back(Splat(mask, lanes).id());
  return operands;
}

Value Builder::Read(Type type, Value pointer, Value mask) {
  return Pure({Opcode::kRead, type, WithMask({pointer.id()}, mask, type.lanes)});
}

Value Builder::Load(Type type, Value pointer, Value mask) {
  return Effect({Opcode::kLoad, type, WithMask({pointer.id()}, mask, type.lanes)});
}

Value Builder::Poll(Value pointer, Scalar scalar) { return Effect({Opcode::kPoll, {scalar}, {pointer.id()}}); }

Value Builder::FetchAdd(Value pointer, Value amount) {
  return Effect({Opcode::kFetchAdd, amount.type(), {pointer.id(), amount.id()}});
}

Value Builder::Gather(Scalar scalar, Value pointer, Value offsets, Value mask, bool memory_changes) {
  Instruction gather{
      Opcode::kGather, {scalar, offsets.lanes()}, WithMask({pointer.id(), offsets.id()}, mask, offsets.lanes())};
  return memory_changes ? Effect(std::move(gather)) : Pure(std::move(gather));
}

void Builder::Store(Value pointer, Value value, Value mask) {
  Effect({Opcode::kStore, {}, WithMask({pointer.id(), value.id()}, mask, value.lanes())});
}

void Builder::Scatter(Value pointer, Value offsets, Value value, Value mask) {
  const int lanes = offsets.lanes();
  Effect({Opcode::kScatter, {}, WithMask({pointer.id(), offsets.id(), Splat(value, lanes).id()}, mask, lanes)});
}

void Builder::Prefetch(Value pointer, int level) { Effect({Opcode::kPrefetch, {}, {pointer.id()}, {level}}); }

void Builder::Copy(Value destination, Value source, int64 bytes) {
  Effect({Opcode::kCopy, {}, {destination.id(), source.id()}, {bytes}});
}

Variable Builder::NewVariable(Value initial) {
  const Variable variable{Effect({Opcode::kVariable, initial.type()})};
  variable.Set(initial);
  return variable;
}

void Builder::For(Value begin, Value end, int64 step, const std::function<void(Value)>& body) {
  // The counter exists before the body, but the loop takes its place after whatever the body hoists.
  const int id = static_cast<int>(function_.instructions.size());
  function_.instructions.push_back({Opcode::kFor, {Scalar::kI64}, {begin.id(), end.id()}, {step}});
  depth_.push_back(static_cast<int>(open_.size()));
  const int block = Nested(true, [&] { body({this, id}); });
  depth_[id] = -1;
  function_.instructions[id].blocks = {block};
  function_.blocks[open_.back().block].push_back(id);
}

void Builder::Loop(const std::function<void()>& body) { Effect({Opcode::kLoop, {}, {}, {}, {Nested(true, body)}}); }

void Builder::BreakIf(Value condition) { Effect({Opcode::kBreak, {}, {condition.id()}}); }

void Builder::Branch(Value condition, bool rare, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  Require(condition.type() == Type{Scalar::kBool}, "a branch needs a scalar condition");
  if (const std::optional<int64> known = condition.AsInteger()) {
    if (const auto& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  std::vector<int> blocks = {Nested(false, then)};
  if (otherwise) blocks.push_back(Nested(false, otherwise));
  Effect({Opcode::kIf, {}, {condition.id()}, {rare ? 1 : 0}, std::move(blocks)});
}

void Builder::If(Value condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
  Branch(condition, false, then, otherwise);
}

void Builder::Confined(const std::function<void()>& body) {
  const int floor = std::exchange(open_.back().floor, static_cast<int>(open_.size()) - 1);
  body();
  open_.back().floor = floor;
}

void Builder::IfRare(Value condition, const std::function<void()>& then) { Branch(condition, true, then, {}); }

void Builder::ReturnIf(Value condition, Value status) { Effect({Opcode::kReturn, {}, {condition.id(), status.id()}}); }

Value Builder::FunctionAddress(int64 number) {
  // Not hoisted, so that a long loop finds a function that was optimized meanwhile.
  return Effect({Opcode::kFunctionAddress, {Scalar::kPointer}, {}, {number}});
}

Value Builder::Call(Value function, const std::vector<Value>& arguments) {
  Instruction call{Opcode::kCall, {Scalar::kI32}, {function.id()}};
  for (Value argument : arguments) call.operands.push_back(argument.id());
  return Effect(std::move(call));
}

Value Apply(Opcode opcode, std::initializer_list<Operand> operands) {
  Value model;
  for (const Operand* operand = operands.begin() + (opcode == Opcode::kSelect ? 1 : 0); operand != operands.end();
       ++operand) {
    if (operand->value) model = operand->value;
  }
  Require(static_cast<bool>(model), "a kernel instruction has only untyped numbers");
  Builder& builder = model.builder();
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) {
    if (operand.value) {
      values.push_back(operand.value);
    } else if (operand.integer && !IsFloat(model.scalar())) {
      values.push_back(builder.Int(model.scalar(), *operand.integer));
    } else {
      values.push_back(builder.Number(model.scalar(), operand.number));
    }
  }
  return builder.Apply(opcode, std::move(values));
}

}  // namespace ingot::kernel

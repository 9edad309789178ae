// Where values are kept, and how they move between those places.
#include <cstring>

#include "quick/quick.h"
#include "quick/selector.h"

namespace ingot::quick {

Instruction& Selector::Emit(Encoder encode, Argument a, Argument b, Argument c, Argument d) {
  return code_.instructions.emplace_back(Instruction{encode, Instruction::Kind::kPlain, frequency_, {a, b, c, d}});
}

int Selector::Make(int view, Encoder encode, Argument b, Argument c, Argument d) {
  const int made = code_.NewRegister(view);
  Emit(encode, Of(Use::kWritten, made, view), b, c, d);
  return made;
}

int Selector::Update(int old, int view, Encoder encode, Argument b, Argument c, Argument d) {
  const int made = code_.NewRegister(view);
  Move(made, old);
  Emit(encode, Of(Use::kUpdated, made, view), b, c, d);
  return made;
}

void Selector::Move(int to, int from) {
  const int view = code_.registers[to].bytes;
  Emit(nullptr, Of(Use::kWritten, to, view, true), Any(from, view)).kind = Instruction::Kind::kMove;
}

int Selector::CopyOf(int number) {
  const int copy = code_.NewRegister(code_.registers[number].bytes);
  Move(copy, number);
  return copy;
}

Address Selector::Pooled(std::string_view bytes) {
  const int64 offset = RoundUp(std::ssize(code_.pool), std::min(std::ssize(bytes), kCodeAlignment));
  const auto [found, is_new] = pooled_.try_emplace(std::string(bytes), offset);
  if (is_new) {
    code_.pool.resize(offset);
    code_.pool += bytes;
  }
  return {kPool, found->second};
}

int Selector::PooledVector(std::string bytes) {
  bytes.resize(ViewOf(static_cast<int>(bytes.size())));
  return code_.NewRegister(static_cast<int>(bytes.size()), Pooled(bytes));
}

Value Selector::Constant(Type type, std::span<const int64> bits, int size) {
  if (size == 0 && type.lanes == 1 && !IsFloat(type.scalar))
    return {type, {code_.NewRegister(0, Pooled({reinterpret_cast<const char*>(bits.data()), sizeof(int64)}))}};
  const bool is_mask = type.scalar == Scalar::kBool;
  Value value{type, {}, size > 0 ? size : is_mask ? 4 : BytesOf(type.scalar)};
  std::string bytes(value.bytes(), 0);
  for (size_t lane = 0; lane < static_cast<size_t>(type.lanes); ++lane) {
    const int64 word = is_mask ? -(bits[lane % bits.size()] & 1) : bits[lane % bits.size()];
    std::memcpy(&bytes[lane * value.size], &word, value.size);
  }
  for (size_t at = 0; at < bytes.size(); at += width_) value.parts.push_back(PooledVector(bytes.substr(at, width_)));
  return value;
}

int Selector::Held(const Value& value) {
  if (value.parts[0] >= 0 && value.displacement == 0) return value.parts[0];
  return Make(0, X86(a.lea(a.R(0), a.M())), Memory(AddressOf(value)));
}

Value Selector::EachPart(const Value& model, const std::function<int(size_t)>& part) {
  Value value{model.type, model.parts, model.size};
  for (size_t i = 0; i < value.parts.size(); ++i) value.parts[i] = part(i);
  return value;
}

Value Selector::Unary(Encoder encode, const Value& x, Argument number) {
  const int view = ViewOf(x);
  return EachPart(x, [&](size_t i) { return Make(view, encode, Any(x.parts[i], view), number); });
}

Value Selector::Binary(Encoder encode, const Value& x, const Value& y, Argument number) {
  const int view = ViewOf(x);
  return EachPart(x, [&](size_t i) { return Make(view, encode, In(x.parts[i], view), Any(y.parts[i], view), number); });
}

Value Selector::InVector(const Value& value) {
  if (value.size > 0) return value;
  const bool is_mask = value.type.scalar == Scalar::kBool;
  const int bits = is_mask ? Update(Held(value), 0, X86(a.neg(a.R(0)))) : Held(value);
  return {value.type, {Make(16, X86(a.vmovq(a.V(0), a.R(1))), In(bits))}, is_mask ? 8 : BytesOf(value.type.scalar)};
}

Value Selector::Settled(const Value& value) {
  if (value.size == 0 || value.type.lanes > 1 || IsFloat(value.type.scalar)) return value;
  return Narrowed(value.type.scalar, Make(0, X86(a.vmovq(a.R(0), a.V(1))), In(value.parts[0], 16)));
}

Address Selector::Scratch(int64 bytes) {
  if (bytes > scratch_bytes_) {
    scratch_bytes_ = RoundUp(bytes, kCodeAlignment);
    scratch_ = code_.NewSlot(scratch_bytes_, kCodeAlignment);
  }
  return scratch_;
}

Selector::Values Selector::Lanes(const Value& value) {
  if (value.type.lanes == 1) return {Settled(value)};
  Values lanes;
  if (value.bits != nullptr) {
    for (int lane = 0; lane < value.type.lanes; ++lane)
      lanes.push_back(Constant({value.type.scalar}, {&(*value.bits)[lane % value.bits->size()], 1}));
    if (value.bits->size() == 1) std::ranges::for_each(lanes, [&](Value& lane) { lane.bits = value.bits; });
    return lanes;
  }
  const Address memory = Scratch(value.bytes());
  for (int64 i = 0; i < std::ssize(value.parts); ++i)
    Emit(X86(a.vmovups(a.M(), a.V(1))), Memory(memory.Plus(i * width_)), In(value.parts[i], ViewOf(value)));
  for (int64 lane = 0; lane < value.type.lanes; ++lane)
    lanes.push_back(Load({value.type.scalar}, memory.Plus(lane * value.size)));
  return lanes;
}

Value Selector::FromLanes(const Values& lanes) {
  if (lanes.size() == 1) return lanes[0];
  const Scalar scalar = lanes[0].type.scalar;
  Value value{{scalar, static_cast<int>(lanes.size())}, {}, BytesOf(scalar)};
  const Address memory = Scratch(value.bytes());
  for (int64 lane = 0; lane < std::ssize(lanes); ++lane) Store(memory.Plus(lane * value.size), lanes[lane]);
  for (int at = 0; at < value.bytes(); at += width_)
    value.parts.push_back(Make(ViewOf(value), X86(a.vmovups(a.V(0), a.M())), Memory(memory.Plus(at))));
  return scalar == Scalar::kBool ? Binary(X86_BINARY(vpsubb), Filled(value, 0), value) : value;
}

Value Selector::LaneByLane(const Values& operands, const std::function<Value(const Values&)>& apply) {
  std::vector<Values> by_lane(operands[0].type.lanes);
  for (const Value& operand : operands) {
    const Values lanes = Lanes(operand);
    for (size_t lane = 0; lane < lanes.size(); ++lane) by_lane[lane].push_back(lanes[lane]);
  }
  Values results;
  for (const Values& each : by_lane) results.push_back(apply(each));
  return FromLanes(results);
}

}  // namespace ingot::quick

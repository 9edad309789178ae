// Addresses, loads and stores.
#include <cstring>

#include "quick/selector.h"

namespace ingot::quick {

Value Selector::Offset(const Value& pointer, const Value& count, int64 element_bytes) {
  // Room is left for the lanes and parts that are added to a displacement.
  constexpr int64 kFarthest = 1 << 30;
  if (count.bits != nullptr && std::abs((*count.bits)[0]) < kFarthest / std::max<int64>(element_bytes, 1)) {
    const int64 displacement = pointer.displacement + (*count.bits)[0] * element_bytes;
    if (std::abs(displacement) < kFarthest) return {pointer.type, pointer.parts, 0, static_cast<int32>(displacement)};
  }
  const bool scales = element_bytes <= 8 && std::has_single_bit(static_cast<uint64>(element_bytes));
  const int index =
      scales ? Held(count) : Update(Held(count), 0, X86(a.imul(a.R(0), a.Any(1))), Any(Held(Integer(element_bytes))));
  const Address sum = {pointer.parts[0], pointer.displacement, index,
                       static_cast<std::uint8_t>(scales ? element_bytes : 1)};
  return General(Scalar::kPointer, Make(0, X86(a.lea(a.R(0), a.M())), Memory(sum)));
}

std::optional<int> Selector::MaskOfPart(const Value& value, size_t part, const Value* mask) {
  const int view = ViewOf(value);
  const int bytes = std::min(value.bytes() - static_cast<int>(part) * width_, width_);
  if (bytes == view) return mask != nullptr ? std::optional(mask->parts[part]) : std::nullopt;
  const int within = PooledVector(std::string(bytes, -1) + std::string(view - bytes, 0));
  return mask != nullptr ? Make(view, X86_BINARY(vandps), In(mask->parts[part], view), Any(within, view)) : within;
}

Value Selector::Load(Type type, Address address, const Value* mask) {
  const int size = BytesOf(type.scalar);
  if (type.lanes == 1 && mask != nullptr) return Gather(type, address, nullptr, mask);
  if (type.lanes == 1 && !IsFloat(type.scalar)) {
    const Encoder encode = type.scalar == Scalar::kBool
                               ? X86(a.cmp(a.M(1), 0), a.setne(a.al), a.movzx(a.R(0).cvt32(), a.al))
                           : size == 8 ? X86(a.mov(a.R(0), a.M()))
                           : size == 4 ? X86(a.movsxd(a.R(0), a.M(4)))
                                       : X86(a.movsx(a.R(0), a.M(a.N(2))));
    return General(type.scalar, Make(0, encode, Memory(address), Number(size)));
  }
  Value value{{type.scalar == Scalar::kBool ? Scalar::kI8 : type.scalar, type.lanes}, {}, size};
  const int view = ViewOf(value);
  if (mask == nullptr && (value.bytes() == 4 || value.bytes() == 8)) {
    value.parts = {
        Make(16, value.bytes() == 4 ? X86(a.vmovd(a.V(0), a.M())) : X86(a.vmovq(a.V(0), a.M())), Memory(address))};
  } else if (!has_avx512_ && (mask != nullptr ? size : value.bytes()) % 4 != 0) {
    return Gather(type, address, nullptr, mask);
  } else {
    const Value fitted = mask != nullptr ? Resized(*mask, size) : Value();
    const Encoder masked = has_avx512_ ? X86(a.vpmovb2m(a.k1, a.V(2)), a.vmovdqu8(a.V(0) | a.k1 | a.T_z, a.M()))
                                       : X86(a.vmaskmovps(a.V(0), a.V(2), a.M()));
    for (int at = 0; at < value.bytes(); at += width_) {
      const std::optional<int> own = MaskOfPart(value, value.parts.size(), mask != nullptr ? &fitted : nullptr);
      value.parts.push_back(own ? Make(view, masked, Memory(address.Plus(at)), In(*own, view))
                                : Make(view, X86(a.vmovups(a.V(0), a.M())), Memory(address.Plus(at))));
    }
  }
  return type.scalar == Scalar::kBool ? Compare(Opcode::kNe, value, Filled(value, 0)) : value;
}

void Selector::Store(Address address, Value value, const Value* mask) {
  if (value.type.lanes == 1 && mask != nullptr) return Scatter(address, nullptr, value, mask);
  if (value.size == 0) {
    Emit(X86(a.mov(a.M(), a.R(1).changeBit(8 * a.N(2)))), Memory(address), In(Held(value)),
         Number(BytesOf(value.type.scalar)));
    return;
  }
  if (value.type.scalar == Scalar::kBool) value = Convert(value, Scalar::kI8, false);
  const int view = ViewOf(value);
  if (mask == nullptr && (value.bytes() == 4 || value.bytes() == 8)) {
    Emit(value.bytes() == 4 ? X86(a.vmovd(a.M(), a.V(1))) : X86(a.vmovq(a.M(), a.V(1))), Memory(address),
         In(value.parts[0], 16));
    return;
  }
  if (!has_avx512_ && (mask != nullptr ? value.size : value.bytes()) % 4 != 0)
    return Scatter(address, nullptr, value, mask);
  const Value fitted = mask != nullptr ? Resized(*mask, value.size) : Value();
  const Encoder masked = has_avx512_ ? X86(a.vpmovb2m(a.k1, a.V(2)), a.vmovdqu8(a.M() | a.k1, a.V(1)))
                                     : X86(a.vmaskmovps(a.M(), a.V(2), a.V(1)));
  for (int64 i = 0; i < std::ssize(value.parts); ++i) {
    const std::optional<int> own = MaskOfPart(value, i, mask != nullptr ? &fitted : nullptr);
    Emit(own ? masked : X86(a.vmovups(a.M(), a.V(1))), Memory(address.Plus(i * width_)), In(value.parts[i], view),
         own ? In(*own, view) : Argument());
  }
}

std::vector<Address> Selector::LaneAddresses(Address start, Type type, const Value* offsets, const Value* mask,
                                             Address dummy) {
  const auto pointer = [&](Address address) { return Make(0, X86(a.lea(a.R(0), a.M())), Memory(address)); };
  if (start.base == kPool) start = {pointer(start)};
  const auto size = static_cast<std::uint8_t>(BytesOf(type.scalar));
  const Values steps = offsets != nullptr ? Lanes(*offsets) : Values();
  const Values taken = mask != nullptr ? Lanes(*mask) : Values();
  const int elsewhere = mask != nullptr ? pointer(dummy) : kNoRegister;
  std::vector<Address> addresses;
  for (int64 lane = 0; lane < type.lanes; ++lane) {
    Address own =
        offsets != nullptr ? Address{start.base, start.displacement, Held(steps[lane]), size} : start.Plus(lane * size);
    if (mask != nullptr) {
      own = {Held(Select(taken[lane], General(Scalar::kPointer, pointer(own)), General(Scalar::kPointer, elsewhere)))};
    }
    addresses.push_back(own);
  }
  return addresses;
}

Value Selector::Gather(Type type, Address start, const Value* offsets, const Value* mask) {
  Values lanes;
  for (const Address& address : LaneAddresses(start, type, offsets, mask, Pooled(std::string(8, 0))))
    lanes.push_back(Load({type.scalar}, address));
  return FromLanes(lanes);
}

void Selector::Scatter(Address start, const Value* offsets, const Value& value, const Value* mask) {
  const Values lanes = Lanes(value);
  const std::vector<Address> addresses = LaneAddresses(start, value.type, offsets, mask, Scratch(8));
  for (size_t lane = 0; lane < lanes.size(); ++lane) Store(addresses[lane], lanes[lane]);
}

void Selector::CopyMemory(const Value& to, const Value& from, int64 bytes) {
  constexpr int64 kMostVectors = 8;
  if (bytes > kMostVectors * width_) {
    void* (*const move)(void*, const void*, size_t) = std::memmove;
    Call(Integer(reinterpret_cast<int64>(move)), Values{to, from, Integer(bytes)});
    return;
  }
  for (int64 at = 0; at < bytes;) {
    const int piece = static_cast<int>(std::bit_floor(static_cast<uint64>(std::min<int64>(bytes - at, width_))));
    const Type type = piece == 1 ? Type{Scalar::kI8} : piece == 2 ? Type{Scalar::kI16} : Type{Scalar::kI32, piece / 4};
    Store(AddressOf(to).Plus(at), Load(type, AddressOf(from).Plus(at)));
    at += piece;
  }
}

}  // namespace ingot::quick

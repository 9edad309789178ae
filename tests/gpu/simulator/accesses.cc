// Loads, stores, atomic operations and asynchronous copies.
#include <algorithm>
#include <cstring>

#include "places.h"
#include "statement.h"

namespace simulator {
namespace {

template <class T>
T Read(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

// `Held` is the type of the registers, which may be wider.
template <class T, class Held>
void Load(Warp& warp, const Instruction& load) {
  const Places places(warp, load, load.addresses[0], sizeof(T) * load.count, warp.active);
  places.NoteReads(load.number);
  for (int i = 0; i < load.count; ++i) {
    Row* result = warp[load.operands[i]];
    ForEachLane(warp.active,
                [&](int lane) { Put(result, lane, static_cast<Held>(Read<T>(places.bytes(lane) + i * sizeof(T)))); });
  }
}

// By name, so the same for all lanes.
template <class T, class Held>
void LoadParameter(Warp& warp, const Instruction& load) {
  const int first = std::countr_zero(warp.active);
  const Places places(warp, load, load.addresses[0], sizeof(T) * load.count, kLaneBits[first]);
  for (int i = 0; i < load.count; ++i) {
    const auto value = static_cast<uint64_t>(static_cast<Held>(Read<T>(places.bytes(first) + i * sizeof(T))));
    for (size_t half = 0; half < sizeof(Held) / 4; ++half) {
      Row row;
      row.fill(value >> 32 * half);
      warp.Write(load.operands[i] + half, row);
    }
  }
}

template <class T>
Handler Loader(bool is_wide, bool is_parameter) {
  if (is_wide) return is_parameter ? LoadParameter<T, int64_t> : Load<T, int64_t>;
  return is_parameter ? LoadParameter<T, int32_t> : Load<T, int32_t>;
}

template <class T>
void Store(Warp& warp, const Instruction& store) {
  const Places places(warp, store, store.addresses[0], sizeof(T) * store.count, warp.active);
  ForEachLane(warp.active, [&](int lane) {
    std::array<T, 4> values;
    for (int i = 0; i < store.count; ++i) values[i] = Get<T>(warp[store.operands[i]], lane);
    places.NoteWrite(lane, store.number, reinterpret_cast<const std::byte*>(values.data()));
    for (int i = 0; i < store.count; ++i) std::memcpy(places.bytes(lane) + i * sizeof(T), &values[i], sizeof(T));
  });
}

// Accesses take effect at once and in order, so these modifiers matter only to the search for races.
bool TakeOrdering(Statement& statement) {
  statement.TakeOneOf({"cta", "gpu", "sys"});
  return statement.TakeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel"}) >= 0;
}

void TakeCacheHints(Statement& statement) {
  statement.TakeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  statement.TakeOneOf({"L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  statement.TakeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

Handler LoaderOf(Type type, bool is_wide, bool is_parameter) {
  const bool is_signed = type.kind == Type::kSigned;
  if (type.bits == 8) return (is_signed ? Loader<int8_t> : Loader<uint8_t>)(is_wide, is_parameter);
  if (type.bits == 16) return (is_signed ? Loader<int16_t> : Loader<uint16_t>)(is_wide, is_parameter);
  if (type.bits == 32) return (is_signed ? Loader<int32_t> : Loader<uint32_t>)(is_wide, is_parameter);
  return Loader<uint64_t>(true, is_parameter);
}

void DecodeLoadOrStore(Statement& statement, bool loads) {
  const Space space = statement.TakeSpace();
  const bool is_strong = TakeOrdering(statement);
  const bool is_non_coherent = loads && statement.Take("nc");
  TakeCacheHints(statement);
  const size_t count = statement.Take("v4") ? 4 : statement.Take("v2") ? 2 : 1;
  Type type = statement.TakeType();
  if (type.is_pair) type = kB32;
  const std::vector<Operand> values = statement.Parts(loads ? 0 : 1);
  statement.Require(values.size() == count && type != kPred && type.bits * count <= 128 &&
                    (loads || space != Space::kParameter));
  const Address address = statement.AddressAt(loads ? 1 : 0, space);
  const bool is_wide = std::ranges::any_of(values, [](const Operand& value) { return value.bits == 64; });
  std::vector<Slot> slots;
  for (const Operand& value : values)
    slots.push_back(loads ? statement.Out(value, is_wide ? kB64 : type) : statement.In(value, type));
  const Handler run =
      loads             ? LoaderOf(type, is_wide,
                                   space == Space::kParameter && statement.operand(1).parts[0].kind == Operand::kInteger)
      : type.bits == 8  ? Store<uint8_t>
      : type.bits == 16 ? Store<uint16_t>
      : type.bits == 32 ? Store<uint32_t>
                        : Store<uint64_t>;
  Instruction& access = statement.Emit(run, slots, loads && is_strong ? Flow::kPoll : Flow::kNext);
  access.count = count;
  access.number = (is_strong ? kStrong : 0) | (is_non_coherent ? kNonCoherent : 0);
  access.addresses[0] = address;
}

enum Atomic : uint8_t { kAdd, kMin, kMax, kExchange, kSwap, kIncrement, kDecrement, kAnd, kOr, kXor };

template <class T>
T Updated(Atomic operation, T old, T b, T c) {
  switch (operation) {
    case kAdd: return static_cast<uint64_t>(old) + static_cast<uint64_t>(b);
    case kMin: return std::min(old, b);
    case kMax: return std::max(old, b);
    case kExchange: return b;
    case kSwap: return old == b ? c : old;
    case kIncrement: return old >= b ? 0 : old + 1;
    case kDecrement: return old == 0 || old > b ? b : old - 1;
    case kAnd: return old & b;
    case kOr: return old | b;
    case kXor: break;
  }
  return old ^ b;
}

template <class T>
void Update(Warp& warp, const Instruction& atomic) {
  const Places places(warp, atomic, atomic.addresses[0], sizeof(T), warp.active);
  ForEachLane(warp.active, [&](int lane) {
    const T old = Read<T>(places.bytes(lane));
    const T updated = Updated(static_cast<Atomic>(atomic.number), old, Get<T>(warp[atomic.operands[1]], lane),
                              Get<T>(warp[atomic.operands[2]], lane));
    places.NoteWrite(lane, kStrong, nullptr);
    if (updated != old) warp.group.polls = 0;
    std::memcpy(places.bytes(lane), &updated, sizeof(T));
    Put(warp[atomic.operands[0]], lane, old);
  });
}

void DecodeAtomic(Statement& statement, bool has_result) {
  const Space space = statement.TakeSpace();
  TakeOrdering(statement);
  const int operation = statement.TakeOneOf({"add", "min", "max", "exch", "cas", "inc", "dec", "and", "or", "xor"});
  const Type type = statement.TakeType();
  statement.Require(operation >= 0 && !type.is_float() && type.bits >= 32);
  const size_t first = has_result ? 1 : 0;
  const Address address = statement.AddressAt(first, space);
  const Handler run = type.kind == Type::kSigned ? (type.bits == 64 ? Update<int64_t> : Update<int32_t>)
                                                 : (type.bits == 64 ? Update<uint64_t> : Update<uint32_t>);
  Instruction& atomic = statement.Emit(run,
                                       {has_result ? statement.Out(0, type) : kSink, statement.In(first + 1, type),
                                        operation == kSwap ? statement.In(first + 2, type) : kSink},
                                       has_result ? Flow::kPoll : Flow::kNext);
  atomic.number = operation;
  atomic.addresses[0] = address;
}

// It reads its source now, and writes when it is waited for. A lane that copies no bytes may have any source address.
void StartCopy(Warp& warp, const Instruction& copy) {
  const int size = copy.count;
  const Row& lengths = *warp[copy.operands[0]];
  Mask reading = 0;
  ForEachLane(warp.active, [&](int lane) {
    if (lengths[lane] > copy.count) warp.Fail(copy, lane, "the source's size is greater than the copy's");
    if (lengths[lane] != 0) reading |= kLaneBits[lane];
  });
  const Places to(warp, copy, copy.addresses[0], size, warp.active);
  const Places from(warp, copy, copy.addresses[1], size, reading, &lengths);
  from.NoteReads(0);
  ForEachLane(warp.active, [&](int lane) {
    PendingCopy pending = {to.region(lane), to.address(lane), size, lane, warp.commits[lane]};
    if (lengths[lane] != 0) std::memcpy(pending.bytes.data(), from.bytes(lane), lengths[lane]);
    to.NoteWrite(lane, kAsynchronous, pending.bytes.data());
    warp.copies.push_back(pending);
  });
}

void CommitCopies(Warp& warp, const Instruction& /*commit*/) {
  ForEachLane(warp.active, [&](int lane) { ++warp.commits[lane]; });
}

void AwaitCopies(Warp& warp, const Instruction& wait) { LandCopies(warp, static_cast<int>(wait.number)); }

void DecodeCopy(Statement& statement) {
  statement.Require(statement.Take("async"));
  if (statement.Take("commit_group")) {
    statement.Emit(CommitCopies);
  } else if (statement.Take("wait_group")) {
    statement.Emit(AwaitCopies).number = statement.Immediate(0);
  } else if (statement.Take("wait_all")) {
    statement.Emit(CommitCopies);
    statement.Emit(AwaitCopies).number = 0;
  } else {
    const uint32_t size = statement.Immediate(2);
    statement.Require(statement.Take("cg") ? size == 16
                                           : statement.Take("ca") && (size == 4 || size == 8 || size == 16));
    statement.Require(statement.TakeSpace() == Space::kShared && statement.Take("global"));
    TakeCacheHints(statement);
    const std::array addresses = {statement.AddressAt(0, Space::kShared), statement.AddressAt(1, Space::kGlobal)};
    Instruction& copy = statement.Emit(StartCopy, {statement.In(statement.operand_count() > 3 ? 3 : 2, kB32)});
    copy.count = size;
    copy.addresses = addresses;
  }
}

void DoNothing(Warp& /*warp*/, const Instruction& /*instruction*/) {}

}  // namespace

void LandCopies(Warp& warp, int kept) {
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    if ((warp.active & kLaneBits[copy.lane]) == 0 || int64_t{copy.batch} + kept >= warp.commits[copy.lane])
      return false;
    std::memcpy(&copy.region->bytes[copy.address - copy.region->start], copy.bytes.data(), copy.size);
    if (warp.group.launch.checks_races) copy.region->shadow.Land(warp.group.clock, copy.address, copy.size);
    return true;
  });
}

bool DecodeAccess(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "ld" || name == "st") {
    DecodeLoadOrStore(statement, name == "ld");
  } else if (name == "atom" || name == "red") {
    DecodeAtomic(statement, name == "atom");
  } else if (name == "cp") {
    DecodeCopy(statement);
  } else if (name == "membar" || name == "fence") {
    TakeOrdering(statement);
    statement.TakeOneOf({"gl", "sc"});
    statement.Emit(DoNothing);
  } else if (name == "nanosleep") {
    statement.Require(statement.Take("u32"));
    statement.Emit(DoNothing, {statement.In(0, kB32)});
  } else {
    return false;
  }
  return true;
}

}  // namespace simulator

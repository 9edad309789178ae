// Whatever moves data between lanes, conversions included.
#include <cstring>
#include <numeric>
#include <utility>

#include "quick/selector.h"

namespace ingot::quick {
namespace {

Scalar IntegerOf(int size) {
  return size == 1 ? Scalar::kI8 : size == 2 ? Scalar::kI16 : size == 4 ? Scalar::kI32 : Scalar::kI64;
}

template <class T>
std::string AsBytes(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

}  // namespace

int Selector::PickWords(const std::vector<int>& sources, std::span<const int> picks) {
  const int lanes = width_ / 4;
  std::vector<int> used;
  bool is_in_place = true;
  int reach = static_cast<int>(picks.size());
  for (int i = 0; i < std::ssize(picks); ++i) {
    if (picks[i] < 0) continue;
    if (std::ranges::count(used, sources[picks[i] / lanes]) == 0) used.push_back(sources[picks[i] / lanes]);
    is_in_place = is_in_place && picks[i] % lanes == i;
    reach = std::max(reach, picks[i] % lanes + 1);
  }
  if (used.size() <= 1 && is_in_place) return used.empty() ? sources[0] : used[0];

  const int view = std::max(ViewOf(4 * reach), 32);
  std::vector<int32> indices(view / 4);
  int all = used[0];
  for (size_t s = 0; s < used.size(); ++s) {
    int taken = 0;
    for (int i = 0; i < std::ssize(picks); ++i) {
      if (picks[i] < 0 || sources[picks[i] / lanes] != used[s]) continue;
      indices[i] = picks[i] % lanes + (has_avx512_ && s > 0 ? view / 4 : 0);
      taken |= 1 << i;
    }
    if (has_avx512_ && used.size() > 1) {
      if (s == 0) continue;
      all = Update(PooledVector(AsBytes(indices)), view, X86_BINARY(vpermi2d), In(all, view), Any(used[s], view));
      std::iota(indices.begin(), indices.end(), 0);
      continue;
    }
    const int moved =
        is_in_place ? used[s]
                    : Make(view, X86_BINARY(vpermd), In(PooledVector(AsBytes(indices)), view), Any(used[s], view));
    all = s == 0 ? moved
                 : Make(view, X86(a.vpblendd(a.V(0), a.V(1), a.Any(2), a.N(3))), In(all, view), Any(moved, view),
                        Number(taken));
  }
  return all;
}

int Selector::PickBytes(const std::vector<int>& sources, std::span<const int> picks) {
  const int count = static_cast<int>(picks.size());
  std::vector<int> words(CeilDiv(count, 4), -1);
  bool moves_words = true;
  for (int i = 0; i < count && moves_words; ++i) {
    if (picks[i] < 0) continue;
    moves_words = picks[i] % 4 == i % 4 && (words[i / 4] < 0 || words[i / 4] == picks[i] / 4);
    words[i / 4] = picks[i] / 4;
  }
  if (moves_words) return PickWords(sources, words);

  // Bytes move only within 16, so each round first brings four of the words that those need.
  constexpr char kZero = -128;
  const int view = ViewOf(count);
  std::vector<int> left(picks.begin(), picks.end());
  int all = kNoRegister;
  while (std::ranges::max(left) >= 0) {
    words.assign(view / 4, -1);
    std::vector<char> bytes(view, kZero);
    for (int i = 0; i < count; ++i) {
      if (left[i] < 0) continue;
      const auto near = std::span(words).subspan(static_cast<size_t>(i / 16) * 4, 4);
      auto place = std::ranges::find(near, left[i] / 4);
      if (place == near.end())
        place = near[left[i] / 4 % 4] < 0 ? near.begin() + left[i] / 4 % 4 : std::ranges::find(near, -1);
      if (place == near.end()) continue;
      *place = left[i] / 4;
      bytes[i] = static_cast<char>(4 * (place - near.begin()) + std::exchange(left[i], -1) % 4);
    }
    const int moved =
        Make(view, X86_BINARY(vpshufb), In(PickWords(sources, words), view), Any(PooledVector(AsBytes(bytes)), view));
    all = all == kNoRegister ? moved : Make(view, X86_BINARY(vorps), In(all, view), Any(moved, view));
  }
  return all;
}

std::vector<int> Selector::PickParts(const std::vector<int>& sources, const std::vector<int>& picks) {
  std::vector<int> parts;
  for (size_t at = 0; at < picks.size(); at += width_)
    parts.push_back(PickBytes(sources, std::span(picks).subspan(at, std::min<size_t>(width_, picks.size() - at))));
  return parts;
}

Value Selector::Shuffle(const Value& x, const Value& y, const std::vector<int64>& lanes) {
  std::vector<int> sources = x.parts;
  for (const int part : Resized(y, x.size).parts) sources.push_back(part);
  std::vector<int> picks;
  for (const int64 lane : lanes) {
    const int64 first = lane / x.type.lanes * std::ssize(x.parts) * width_ + lane % x.type.lanes * x.size;
    for (int byte = 0; byte < x.size; ++byte) picks.push_back(lane < 0 ? -1 : static_cast<int>(first) + byte);
  }
  return Settled({{x.type.scalar, static_cast<int>(lanes.size())}, PickParts(sources, picks), x.size});
}

Value Selector::Splat(const Value& x, int lanes) {
  Value value{{x.type.scalar, lanes}, {}, x.type.scalar == Scalar::kBool ? 4 : BytesOf(x.type.scalar)};
  const int part = x.type.lanes > 1 ? x.parts[0]  // its load has spread it
                                    : Make(ViewOf(value), X86_SIZES(X86_UNARY, vpbroadcast, value.size),
                                           Any(InVector(x).parts[0], 16));
  value.parts.assign(CeilDiv(value.bytes(), width_), part);
  return value;
}

Value Selector::Lookup(const kernel::Instruction& instruction, const Value& index) {
  const Type type = instruction.type;
  const int size = BytesOf(type.scalar);
  const int count = static_cast<int>(instruction.data.size());
  if (has_avx512_ && type.lanes > 1 && size >= 4 && count * size <= 2 * width_) {
    const Value table = Constant({type.scalar, 2 * width_ / size}, instruction.data);
    Value found = Resized(index, size, false);
    found.type = type;
    return EachPart(found, [&](size_t i) {
      return Update(found.parts[i], width_, size == 4 ? X86_BINARY(vpermi2d) : X86_BINARY(vpermi2q),
                    In(table.parts[0], width_), Any(table.parts[1], width_));
    });
  }
  std::string table(static_cast<size_t>(count) * size, 0);
  for (size_t i = 0; i < instruction.data.size(); ++i) std::memcpy(&table[i * size], &instruction.data[i], size);
  const Value wide = Convert(index, Scalar::kI32, false);
  const Value offsets = Arithmetic(Opcode::kAnd, {wide, Filled(wide, count - 1)});
  return Gather(type, Pooled(table), &offsets, nullptr);
}

Value Selector::Recast(Encoder encode, const Value& x, Scalar to, int size) {
  const int step = std::min(width_ / std::max(size, x.size), x.type.lanes);
  std::vector<int> pieces;
  std::vector<int> joined;
  for (int first = 0; first < x.type.lanes; first += step) {
    const int lanes = std::min(step, x.type.lanes - first);
    std::vector<int> picks(static_cast<size_t>(lanes) * x.size);
    std::iota(picks.begin(), picks.end(), first * x.size);
    for (int byte = 0; byte < lanes * size; ++byte) joined.push_back(static_cast<int>(pieces.size()) * width_ + byte);
    pieces.push_back(Make(ViewOf(step * size), encode, In(PickBytes(x.parts, picks), ViewOf(step * x.size))));
  }
  return {{to, x.type.lanes}, PickParts(pieces, joined), size};
}

Value Selector::Resized(const Value& x, int size, bool is_signed) {
  if (x.size == size) return x;
  const bool is_mask = x.type.scalar == Scalar::kBool;
  if (is_mask && x.bits != nullptr) return Constant(x.type, *x.bits, size);
  const Scalar to = is_mask ? Scalar::kBool : IntegerOf(size);
  if (size < x.size) {
    std::vector<int> picks;
    for (int byte = 0; byte < x.type.lanes * size; ++byte) picks.push_back(byte / size * x.size + byte % size);
    return {{to, x.type.lanes}, PickParts(x.parts, picks), size};
  }
#define X86_EXTEND(sizes) (is_signed ? X86_UNARY(vpmovsx##sizes) : X86_UNARY(vpmovzx##sizes))
  const Encoder encode = x.size == 4   ? X86_EXTEND(dq)
                         : x.size == 2 ? (size == 4 ? X86_EXTEND(wd) : X86_EXTEND(wq))
                         : size == 2   ? X86_EXTEND(bw)
                                       : (size == 4 ? X86_EXTEND(bd) : X86_EXTEND(bq));
#undef X86_EXTEND
  return Recast(encode, x, to, size);
}

Value Selector::Convert(const Value& x, Scalar to, bool is_signed) {
  const Scalar from = x.type.scalar;
  const int size = BytesOf(to);
  if (from == to) return x;
  if (IsFloat(from) && IsFloat(to)) return Recast(size == 8 ? X86_UNARY(vcvtps2pd) : X86_UNARY(vcvtpd2ps), x, to, size);
  if (x.type.lanes == 1) return ConvertScalar(x, to, is_signed);
  if (from == Scalar::kBool) {
    Value whole = Resized(x, IsFloat(to) ? 4 : size);
    whole.type.scalar = IntegerOf(whole.size);
    whole.bits = nullptr;
    return Convert(is_signed ? whole : OnIntegers(Opcode::kAnd, {whole, Filled(whole, 1)}), to, true);
  }
  if (to == Scalar::kBool) {
    if (IsFloat(from)) throw Untranslated();
    return Compare(Opcode::kEq, OnIntegers(Opcode::kAnd, {x, Filled(x, 1)}), Filled(x, 1));
  }
  if (!IsFloat(from) && !IsFloat(to)) return Resized(x, size, is_signed);
  if (x.size < 4) return Convert(Resized(x, 4, is_signed), to, true);
  if (size < 4) return Resized(Convert(x, Scalar::kI32, true), size);

  const bool is_long = (IsFloat(from) ? size : x.size) == 8;
  if (!has_avx512_ && (is_long || !is_signed))
    return LaneByLane({x}, [&](const Values& lane) { return ConvertScalar(lane[0], to, is_signed); });
#define X86_FROM(name) X86_FLOATS(X86_UNARY, vcvt##name##2, to)
#define X86_TO(name) (from == Scalar::kF32 ? X86_UNARY(vcvttps2##name) : X86_UNARY(vcvttpd2##name))
#define X86_INTEGERS(form) (is_long ? (is_signed ? form(qq) : form(uqq)) : (is_signed ? form(dq) : form(udq)))
  return Recast(IsFloat(to) ? X86_INTEGERS(X86_FROM) : X86_INTEGERS(X86_TO), x, to, size);
}

}  // namespace ingot::quick

// RngBits as element-wise arithmetic on counters. interpreter/random.cc has the same generators as plain code.
#include <array>

#include "ops/decompositions.h"

namespace ingot::ops {
namespace {

Expr Low(Expr word) { return Convert(word, U32); }
Expr High(Expr word) { return Convert(word >> 32, U32); }
Expr Join(Expr low, Expr high) { return Convert(low, U64) | Convert(high, U64) << 32; }
Expr Count(Builder& builder, int64 count) { return {builder, builder.Constant(Literal::R0<uint64>(count))}; }
Expr Counters(Expr first, int64 count) { return first + first.With(first.builder->Iota(U64, {count}, 0)); }

Exprs Philox(Expr key, Expr low, Expr high) {
  constexpr uint32 kFirstFactor = 0xD2511F53;
  constexpr uint32 kSecondFactor = 0xCD9E8D57;
  Exprs words = {Low(low), High(low), Low(high), High(high)};
  Exprs keys = {Low(key), High(key)};
  for (int round = 0; round < 10; ++round) {
    words = {Apply(Op::kMulHigh, words[2], kSecondFactor) ^ words[1] ^ keys[0], words[2] * kSecondFactor,
             Apply(Op::kMulHigh, words[0], kFirstFactor) ^ words[3] ^ keys[1], words[0] * kFirstFactor};
    keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
  }
  return words;
}

struct Draw {
  Exprs state;
  Expr bits;  // u32 or u64, with the result's elements in row-major order
};

Draw DrawThreeFry(const Exprs& state, const Dims& result_dims, bool wide) {
  const Dims dims = result_dims.empty() ? Dims{1} : result_dims;
  auto paired = std::ranges::find_if(dims, [](int64 size) { return size % 2 == 0; });
  if (paired == dims.end()) paired = std::ranges::max_element(dims);
  const Dims halves = {Product({dims.begin(), paired}), CeilDiv(*paired, 2), Product({paired + 1, dims.end()})};
  const int64 count = Product(wide ? dims : halves);
  const Expr counters = Counters(state[1], count);
  const Exprs words = ThreeFry({Low(state[0]), High(state[0])}, {Low(counters), High(counters)});
  const Exprs next = {state[0], state[1] + Count(*state[0].builder, count)};
  if (wide) return {next, Join(words[0], words[1])};
  const Expr pairs = Stack({Reshape(words[0], halves), Reshape(words[1], halves)}, 2);
  return {next, Slice(Reshape(pairs, {halves[0], 2 * halves[1], halves[2]}), 1, 0, *paired)};
}

Draw DrawPhilox(const Exprs& state, int64 count, bool wide) {
  const int64 blocks = CeilDiv(count, wide ? 2 : 4);
  const Expr upper = state[state.size() == 3 ? 2 : 0];
  const auto carried = [&](Expr lower) { return upper + Convert(Less(lower, state[1]), U64); };
  const Expr counters = Counters(state[1], blocks);
  Exprs words = Philox(state[0], counters, carried(counters));
  if (wide) words = {Join(words[0], words[1]), Join(words[2], words[3])};
  Exprs next = {state[0], state[1] + Count(*upper.builder, blocks)};
  if (state.size() == 3) next.push_back(carried(next[1]));
  return {next, Slice(Reshape(Stack(words, 1), {blocks * std::ssize(words)}), 0, 0, count)};
}

}  // namespace

Exprs ThreeFry(Exprs keys, const Exprs& counter) {
  constexpr std::array<int, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  keys.push_back(keys[0] ^ keys[1] ^ 0x1BD11BDAU);
  Expr a = counter[0] + keys[0];
  Expr b = counter[1] + keys[1];
  for (int round = 1; round <= 20; ++round) {
    const int distance = kRotations[(round - 1) % 8];
    a = a + b;
    b = (b << distance | b >> (32 - distance)) ^ a;
    if (round % 4 != 0) continue;
    a = a + keys[round / 4 % 3];
    b = b + (keys[(round / 4 + 1) % 3] + round / 4);
  }
  return {a, b};
}

Value RngBits(const ir::RngBitsSpec& spec, Expr state) {
  Exprs words;
  for (int64 i = 0; i < state->size(); ++i) words.push_back(Part(state, 0, i));
  const PrimitiveType type = spec.shape.element_type();
  const bool wide = ByteWidth(type) == 8;
  const Draw draw = spec.algorithm == ir::RngAlgorithm::kThreeFry ? DrawThreeFry(words, spec.shape.dimensions(), wide)
                                                                  : DrawPhilox(words, ElementCount(spec.shape), wide);
  const Expr bits = Convert(Reshape(draw.bits, spec.shape.dimensions()), BitsTypeOf(type).value_or(U8));
  return state.builder->Tuple({Stack(draw.state, 0), Bitcast(bits, type)});
}

}  // namespace ingot::ops

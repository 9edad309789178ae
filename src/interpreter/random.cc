// RngBits: Threefry-2x32-20 and Philox-4x32-10 (Salmon et al., 2011), with XLA's assignment of counters to elements.
#include <array>
#include <bit>

#include "interpreter/arrays.h"

namespace ingot::interpreter {
namespace {

using Uint128 = __uint128_t;

uint64 ThreeFry(uint64 key, uint64 counter) {
  constexpr std::array<int, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = static_cast<uint32>(key);
  const auto high = static_cast<uint32>(key >> 32);
  const std::array<uint32, 3> keys = {low, high, low ^ high ^ 0x1BD11BDAU};
  uint32 a = static_cast<uint32>(counter) + low;
  uint32 b = static_cast<uint32>(counter >> 32) + high;
  for (uint32 round = 1; round <= 20; ++round) {
    a += b;
    b = std::rotl(b, kRotations[(round - 1) % 8]) ^ a;
    if (round % 4 != 0) continue;
    a += keys[round / 4 % 3];
    b += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return uint64{b} << 32 | a;
}

Uint128 Philox(uint64 key, Uint128 counter) {
  auto words = std::bit_cast<std::array<uint32, 4>>(counter);
  auto keys = std::bit_cast<std::array<uint32, 2>>(key);
  for (int round = 0; round < 10; ++round) {
    const uint64 first = words[0] * uint64{0xD2511F53};
    const uint64 second = words[2] * uint64{0xCD9E8D57};
    words = {static_cast<uint32>(second >> 32) ^ words[1] ^ keys[0], static_cast<uint32>(second),
             static_cast<uint32>(first >> 32) ^ words[3] ^ keys[1], static_cast<uint32>(first)};
    keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
  }
  return std::bit_cast<Uint128>(words);
}

// Gives the number of counters used. Elements under 64 bits share one with a neighbour along the first even dimension,
// or else the largest.
int64 FillThreeFry(uint64 key, uint64 counter, Literal& bits) {
  const int64 count = ElementCount(bits.shape());
  if (count == 0 || ByteWidth(bits.shape().element_type()) == 8) {
    for (int64 i = 0; i < count; ++i) SetElementBits(bits, i, ThreeFry(key, counter + i));
    return count;
  }
  const Dims dims = bits.shape().rank() == 0 ? Dims{1} : bits.shape().dimensions();
  auto paired = std::ranges::find_if(dims, [](int64 size) { return size % 2 == 0; });
  if (paired == dims.end()) paired = std::ranges::max_element(dims);
  const int64 inner = RowMajorStrides(dims)[paired - dims.begin()];
  const int64 pairs = CeilDiv(*paired, 2);
  for (int64 i = 0; i < count; ++i) {
    const int64 along = i / inner % *paired;
    const int64 block = (i / inner / *paired * pairs + along / 2) * inner + i % inner;
    SetElementBits(bits, i, ThreeFry(key, counter + block) >> (along % 2 * 32));
  }
  return count / *paired * pairs;
}

}  // namespace

Literal EvaluateRngBits(const ir::Node& node, const Literal& state) {
  const auto& spec = node.Get<ir::RngBitsSpec>();
  std::vector<Literal> results = {state, AllocateLiteral(node.shape.tuple_shapes()[1])};
  const std::span<uint64> words = results[0].data<uint64>();
  if (spec.algorithm == ir::RngAlgorithm::kThreeFry) {
    words[1] += FillThreeFry(words[0], words[1], results[1]);
    return Literal::Tuple(std::move(results));
  }
  // With a short state, the key doubles as the counter's upper half.
  Uint128 counter = Uint128{words[words.size() == 3 ? 2 : 0]} << 64 | words[1];
  const int64 per_block = ByteWidth(spec.shape.element_type()) == 8 ? 2 : 4;
  Uint128 block = 0;
  for (int64 i = 0, count = ElementCount(spec.shape); i < count; ++i) {
    block = i % per_block == 0 ? Philox(words[0], counter++) : block >> (128 / per_block);
    SetElementBits(results[1], i, static_cast<uint64>(block));
  }
  words[1] = static_cast<uint64>(counter);
  if (words.size() == 3) words[2] = static_cast<uint64>(counter >> 64);
  return Literal::Tuple(std::move(results));
}

}  // namespace ingot::interpreter

// SipHash-2-4 (Aumasson and Bernstein, 2012) of a batch of messages of different lengths, one in each row.
#include <ingot/tensor.h>

#include <iostream>

namespace {

using namespace ingot;
using State = std::array<Tensor, 4>;

constexpr int64 kMessages = 16;
constexpr int64 kWords = 2;  // so a message has at most 15 bytes, which leaves one for its length

// The algorithm's published test vectors: the key is the bytes 0 to 15, and message n the bytes 0 to n - 1.
constexpr std::array<uint64, 2> kKey = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
constexpr std::array<uint64, kMessages> kExpected = {
    0x726fdb47dd0e0e31, 0x74f839c593dc67fd, 0x0d6c8009d9a94f5a, 0x85676696d7fb7e2d,
    0xcf2794e0277187b7, 0x18765564cd99a68d, 0xcbc9466e58fee3ce, 0xab0200f58b01d137,
    0x93f5f5799a932462, 0x9e0082df0ba9e4b0, 0x7a5dbbc594ddb9f3, 0xf4b32f46226bada7,
    0x751e8fbc860ee5fb, 0x14ea5627c0843d90, 0xf723ca908e7af2ee, 0xa129ca6149be45e5};

Tensor Rotate(const Tensor& x, int bits) { return x << bits | x >> (64 - bits); }

State Rounds(State v, int count) {
  const auto mix = [&](int sum, int other, int bits) {
    v[sum] += v[other];
    v[other] = Rotate(v[other], bits) ^ v[sum];
  };
  for (int round = 0; round < count; ++round) {
    mix(0, 1, 13);
    v[0] = Rotate(v[0], 32);
    mix(2, 3, 16);
    mix(0, 3, 21);
    mix(2, 1, 17);
    v[2] = Rotate(v[2], 32);
  }
  return v;
}

// Of one message: `words` is u64[kWords], with zeros after its end, and `length` is in bytes.
Tensor SipHash(const Tensor& words, const Tensor& length) {
  const auto start = [](uint64 word) { return Convert(word, U64); };
  const State initial = {start(kKey[0] ^ 0x736f6d6570736575), start(kKey[1] ^ 0x646f72616e646f6d),
                         start(kKey[0] ^ 0x6c7967656e657261), start(kKey[1] ^ 0x7465646279746573)};
  const Tensor last = length >> 3;
  State v = For(last + 1, initial, [&](const Tensor& i, const State& before) {
    const Tensor word = Where(i == last, words[i] | length << 56, words[i]);
    State after = Rounds({before[0], before[1], before[2], before[3] ^ word}, 2);
    after[0] = after[0] ^ word;
    return after;
  });
  v = Rounds({v[0], v[1], v[2] ^ 0xff, v[3]}, 4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

}  // namespace

int main() {
  uint64 words[kMessages][kWords] = {};
  std::array<uint64, kMessages> lengths = {};
  for (uint64 n = 0; n < kMessages; ++n) {
    lengths[n] = n;
    for (uint64 i = 0; i < n; ++i) words[n][i / 8] |= i << (i % 8 * 8);
  }

  std::array<uint64, kMessages> hashes = {};
  const Status status = Jit(Vmap(SipHash)).Into(hashes, words, lengths);
  if (!status.ok()) std::cerr << status.message() << '\n';
  for (const uint64 hash : hashes) std::cout << std::hex << hash << '\n';
  return hashes == kExpected ? 0 : 1;
}

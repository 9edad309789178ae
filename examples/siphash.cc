// SipHash-2-4 (Aumasson and Bernstein, 2012) of a batch of messages of different lengths, one in each row.
#include <ingot/ingot.h>

#include <algorithm>
#include <array>
#include <iostream>

namespace {

using ingot::int64;
using ingot::ShapeUtil;
using ingot::uint64;
using Builder = ingot::ComputationBuilder;
using Handle = ingot::ComputationDataHandle;
using State = std::array<Handle, 4>;

constexpr int64 kMessages = 16;
constexpr int64 kWords = 2;  // so a message has at most 15 bytes, which leaves one for its length

// The algorithm's published test vectors: the key is the bytes 0 to 15, and message n the bytes 0 to n - 1.
constexpr std::array<uint64, 2> kKey = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
constexpr std::array<uint64, kMessages> kExpected = {
    0x726fdb47dd0e0e31, 0x74f839c593dc67fd, 0x0d6c8009d9a94f5a, 0x85676696d7fb7e2d,
    0xcf2794e0277187b7, 0x18765564cd99a68d, 0xcbc9466e58fee3ce, 0xab0200f58b01d137,
    0x93f5f5799a932462, 0x9e0082df0ba9e4b0, 0x7a5dbbc594ddb9f3, 0xf4b32f46226bada7,
    0x751e8fbc860ee5fb, 0x14ea5627c0843d90, 0xf723ca908e7af2ee, 0xa129ca6149be45e5};

Handle Word(Builder& b, uint64 value) { return b.ConstantR0<uint64>(value); }

Handle Rotate(Builder& b, Handle x, uint64 bits) {
  return b.Or(b.ShiftLeft(x, Word(b, bits)), b.ShiftRightLogical(x, Word(b, 64 - bits)));
}

State Rounds(Builder& b, State v, int count) {
  const auto mix = [&](int sum, int other, uint64 bits) {
    v[sum] = b.Add(v[sum], v[other]);
    v[other] = b.Xor(Rotate(b, v[other], bits), v[sum]);
  };
  for (int round = 0; round < count; ++round) {
    mix(0, 1, 13);
    v[0] = Rotate(b, v[0], 32);
    mix(2, 3, 16);
    mix(0, 3, 21);
    mix(2, 1, 17);
    v[2] = Rotate(b, v[2], 32);
  }
  return v;
}

// `bytes` is u8[messages, words, 8] with zeros after each message's end, and `lengths` is u64[messages].
Handle SipHash(Builder& b, Handle bytes, Handle lengths) {
  const auto start = [&](uint64 word) { return b.ConstantR1<uint64>(kMessages, word); };
  State v = {start(kKey[0] ^ 0x736f6d6570736575), start(kKey[1] ^ 0x646f72616e646f6d),
             start(kKey[0] ^ 0x6c7967656e657261), start(kKey[1] ^ 0x7465646279746573)};
  const Handle words = b.BitcastConvertType(bytes, ingot::U64);
  const Handle last = b.Div(lengths, Word(b, 8));
  for (int64 i = 0; i < kWords; ++i) {
    Handle word = b.ReshapeTo(b.Slice(words, {0, i}, {kMessages, i + 1}), {kMessages});
    word = b.Select(b.Eq(last, Word(b, i)), b.Or(word, b.ShiftLeft(lengths, Word(b, 56))), word);
    State next = Rounds(b, {v[0], v[1], v[2], b.Xor(v[3], word)}, 2);
    next[0] = b.Xor(next[0], word);
    // A message that has ended keeps its state.
    for (int k = 0; k < 4; ++k) v[k] = b.Select(b.Ge(last, Word(b, i)), next[k], v[k]);
  }
  v = Rounds(b, {v[0], v[1], b.Xor(v[2], Word(b, 0xff)), v[3]}, 4);
  return b.Xor(b.Xor(v[0], v[1]), b.Xor(v[2], v[3]));
}

}  // namespace

int main() {
  ingot::Array3D<std::uint8_t> bytes({kMessages, kWords, 8});
  std::array<uint64, kMessages> lengths = {};
  for (int64 n = 0; n < kMessages; ++n) {
    lengths[n] = n;
    for (int64 i = 0; i < n; ++i) bytes(n, i / 8, i % 8) = static_cast<std::uint8_t>(i);
  }

  ingot::Client* client = ingot::ClientLibrary::ClientLibraryOrDie();
  Builder b(client, "siphash");
  SipHash(b, b.Parameter(0, bytes.literal().shape(), "bytes"),
          b.Parameter(1, ShapeUtil::MakeShape(ingot::U64, {kMessages}), "lengths"));
  const auto siphash = client->Compile(*b.Build().ConsumeValueOrDie()).ConsumeValueOrDie();

  std::array<uint64, kMessages> hashes = {};
  std::vector<std::byte> scratch(siphash->scratch_bytes());
  const ingot::Status status = siphash->Run({bytes.data().data(), lengths.data()}, {hashes.data()}, scratch);
  if (!status.ok()) std::cerr << status.message() << '\n';
  for (uint64 hash : hashes) std::cout << std::hex << hash << '\n';
  return hashes == kExpected ? 0 : 1;
}

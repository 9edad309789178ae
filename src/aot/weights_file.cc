#include "aot/weights_file.h"

#include <bit>

#include "aot/interface.h"

namespace ingot::aot {
namespace {

using kernel::Scalar;
using Block = std::array<uint32, kChecksumLanes>;

// Each step is one to one, so a change within one block always shows.
template <class Word>
Word Mixed(Word state, Word word) {
  const Word product = (state ^ word) * 0x2C1B3C6D;
  return product ^ (product >> 15);
}

kernel::Value LoadBlock(kernel::Value file, kernel::Value offset) {
  kernel::Builder& b = file.builder();
  return b.Load({Scalar::kI32, kChecksumLanes}, b.Offset(file, offset, 1));
}

void ReturnUnlessEqual(kernel::Value words, const Block& expected, Refusal status) {
  kernel::Builder& b = words.builder();
  b.ReturnIf(b.Any(Ne(words, b.IntVector(Scalar::kI32, {expected.begin(), expected.end()}))),
             b.Int(Scalar::kI32, status));
}

}  // namespace

WeightsHead HeadFor(std::vector<std::string_view>& constants) {
  static constexpr std::array<char, kChecksumBlockBytes> kZeros = {};
  int64 bytes = 0;
  for (const std::string_view piece : constants) bytes += std::ssize(piece);
  constants.emplace_back(kZeros.data(), FloorMod(-bytes, kChecksumBlockBytes));
  WeightsHead head{.file_bytes = int64{sizeof(WeightsHead)} + RoundUp(bytes, kChecksumBlockBytes)};
  std::array<char, kChecksumBlockBytes> block;
  size_t filled = 0;
  for (std::string_view piece : constants) {
    while (!piece.empty()) {
      const size_t count = piece.copy(block.data() + filled, block.size() - filled);
      piece.remove_prefix(count);
      filled = (filled + count) % block.size();
      if (filled == 0)
        std::ranges::transform(head.checksum, std::bit_cast<Block>(block), head.checksum.begin(), Mixed<uint32>);
    }
  }
  return head;
}

void EmitHeadCheck(const WeightsHead& head, kernel::Value file) {
  int64 offset = 0;
  for (const Block& block : std::bit_cast<std::array<Block, 2>>(head)) {
    ReturnUnlessEqual(LoadBlock(file, file.builder().Int(offset)), block, kOtherWeights);
    offset += kChecksumBlockBytes;
  }
}

kernel::Function WeightsCheck(const WeightsHead& head, const target::Target& target, Scalar size_type) {
  kernel::Builder b(target, {Scalar::kPointer, size_type});
  const kernel::Value file = b.Argument(0);
  const kernel::Value bytes = UConvert(b.Argument(1), Scalar::kI64);
  constexpr int64 kHeadBytes = sizeof(WeightsHead);
  b.ReturnIf(ULt(bytes, kHeadBytes), b.Int(Scalar::kI32, kOtherWeights));
  EmitHeadCheck(head, file);
  b.ReturnIf(Ne(bytes, head.file_bytes), b.Int(Scalar::kI32, kDamagedWeights));
  const kernel::Variable state = b.NewVariable(b.Splat(b.Int(Scalar::kI32, 0), kChecksumLanes));
  b.For(b.Int(kHeadBytes), bytes, kChecksumBlockBytes,
        [&](kernel::Value at) { state.Set(Mixed(state.Get(), LoadBlock(file, at))); });
  ReturnUnlessEqual(state.Get(), head.checksum, kDamagedWeights);
  return b.Finish();
}

}  // namespace ingot::aot

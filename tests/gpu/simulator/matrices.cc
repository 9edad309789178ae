// mma and ldmatrix. The lane layouts are those of NVIDIA's CUTLASS, in include/cute/atom/mma_traits_sm80.hpp and
// copy_traits_sm75.hpp. In all of them a register is a tile of 8 rows of 16 bytes, of which lane 4 * row + i holds the
// i-th word of that row. A's registers go down and then along the sum; B's rows are the product's columns.
#include <cstring>

#include "floats.h"
#include "halves.h"
#include "places.h"

namespace simulator {
namespace {

constexpr int kRows = 16;
constexpr int kColumns = 8;
// Positions among the operands, after the four results.
constexpr int kFirstOfA = 4;
constexpr int kFirstOfB = 8;
constexpr int kFirstOfC = 10;

void RequireWholeWarp(Warp& warp, const Instruction& instruction) {
  if (warp.active != kAllLanes) warp.Fail(instruction, 0, "the warp has fewer than 32 threads");
}

template <int kPerWord>
double Element(uint32_t word, int index, Type type) {
  if constexpr (kPerWord == 1) {
    return std::bit_cast<float>(word & ~uint32_t{0x1fff});
  } else if constexpr (kPerWord == 2) {
    return FromHalf(word >> 16 * index, type.kind == Type::kBrainFloat);
  } else {
    const uint8_t byte = word >> 8 * index;
    return type.kind == Type::kSigned ? static_cast<int8_t>(byte) : byte;
  }
}

// PTX leaves the order and the rounding of the sum open. Here it is in double precision, and rounded once.
template <int kPerWord>
void Multiply(Warp& warp, const Instruction& mma) {
  RequireWholeWarp(warp, mma);
  ++warp.group.counters.matrix_instructions;
  constexpr int kTileDepth = 4 * kPerWord;
  constexpr bool kIsInteger = kPerWord == 4;
  std::array<std::array<double, kColumns>, kRows> sums;
  for (int i = 0; i < 4; ++i) {
    const Row* c = warp[mma.operands[kFirstOfC + i]];
    for (int lane = 0; lane < kLanes; ++lane)
      sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2] = Get<std::conditional_t<kIsInteger, int32_t, float>>(c, lane);
  }
  for (int tile = 0; tile < mma.count; ++tile) {
    std::array<std::array<double, kTileDepth>, kRows> a;
    std::array<std::array<double, kColumns>, kTileDepth> b;
    const Row& upper = *warp[mma.operands[kFirstOfA + 2 * tile]];
    const Row& lower = *warp[mma.operands[kFirstOfA + 2 * tile + 1]];
    const Row& right = *warp[mma.operands[kFirstOfB + tile]];
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < kPerWord; ++i) {
        const int k = lane % 4 * kPerWord + i;
        a[lane / 4][k] = Element<kPerWord>(upper[lane], i, mma.type);
        a[lane / 4 + 8][k] = Element<kPerWord>(lower[lane], i, mma.type);
        b[k][lane / 4] = Element<kPerWord>(right[lane], i, mma.source_type);
      }
    }
    for (int k = 0; k < kTileDepth; ++k) {
      for (int row = 0; row < kRows; ++row) {
        for (int column = 0; column < kColumns; ++column) sums[row][column] += a[row][k] * b[k][column];
      }
    }
  }
  for (int i = 0; i < 4; ++i) {
    Row* d = warp[mma.operands[i]];
    for (int lane = 0; lane < kLanes; ++lane) {
      const double sum = sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
      if constexpr (kIsInteger) {
        Put(d, lane,
            static_cast<uint32_t>(static_cast<int64_t>(mma.number != 0 ? std::clamp(sum, -0x1p31, 0x1p31 - 1) : sum)));
      } else {
        Put(d, lane, Canonical(static_cast<float>(sum)));
      }
    }
  }
}

void MakeWarpWide(Statement& statement, Instruction& instruction) {
  statement.Require(statement.Take("sync") && statement.Take("aligned"));
  instruction.flow = Flow::kMeetLanes;
  instruction.members = statement.registers().Constant(kAllLanes, 32);
}

void DecodeProduct(Statement& statement) {
  const int shape = statement.TakeOneOf({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  statement.Require(shape >= 0 && statement.Take("row") && statement.Take("col"));
  const Type result = statement.TakeType();
  const Type a = statement.TakeType();
  const Type b = statement.TakeType();
  statement.Require(statement.TakeType() == result);
  statement.Require(a.is_float() ? a == b && result == kF32 && (a.bits == 16 || a.kind == Type::kTensorFloat)
                                 : a.bits == 8 && b.bits == 8 && result == Type{Type::kSigned, 32});
  const size_t tiles = (4 << shape) * a.bits / 128;
  statement.Require(tiles == 1 || tiles == 2);
  std::vector<Slot> slots;
  for (const auto& [index, count, end] : {std::array<size_t, 3>{0, 4, kFirstOfA},
                                          {1, 2 * tiles, kFirstOfB},
                                          {2, tiles, kFirstOfC},
                                          {3, 4, kFirstOfC + 4}}) {
    const std::vector<Operand> parts = statement.Parts(index);
    if (parts.size() != count) statement.Fail("a matrix has the wrong number of registers");
    for (const Operand& part : parts)
      slots.push_back(index == 0 ? statement.Out(part, kB32) : statement.In(part, kB32));
    slots.resize(end);
  }
  Instruction& mma = statement.Emit(a.bits == 32 ? Multiply<1> : a.bits == 16 ? Multiply<2> : Multiply<4>, slots);
  mma.count = tiles;
  mma.type = a;
  mma.source_type = b;
  mma.number = !a.is_float() && statement.Take("satfinite") ? 1 : 0;
  MakeWarpWide(statement, mma);
}

// Lane 8 * i + row gives the address of a row of matrix i.
template <bool kTransposes>
void LoadMatrices(Warp& warp, const Instruction& load) {
  RequireWholeWarp(warp, load);
  const Places rows(warp, load, load.addresses[0], 16, kAllLanes >> (kLanes - 8 * load.count));
  if (rows.region(0)->space != Space::kShared) warp.Fail(load, 0, "the address is not in shared memory");
  rows.NoteReads(kByWarp);
  for (int i = 0; i < load.count; ++i) {
    std::array<std::array<uint16_t, 8>, 8> matrix;
    for (int row = 0; row < 8; ++row) std::memcpy(matrix[row].data(), rows.bytes(8 * i + row), 16);
    const auto at = [&](int row, int column) -> uint32_t {
      return kTransposes ? matrix[column][row] : matrix[row][column];
    };
    Row& result = *warp[load.operands[i]];
    for (int lane = 0; lane < kLanes; ++lane)
      result[lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

void DecodeLoad(Statement& statement) {
  const int size = statement.TakeOneOf({"x1", "x2", "x4"});
  std::vector<Slot> slots;
  for (const Operand& part : statement.Parts(0)) slots.push_back(statement.Out(part, kB32));
  statement.Require(size >= 0 && slots.size() == size_t{1} << size && statement.Take("m8n8") && statement.Take("b16"));
  const Address address = statement.AddressAt(1, statement.TakeSpace());
  Instruction& load = statement.Emit(statement.Take("trans") ? LoadMatrices<true> : LoadMatrices<false>, slots);
  load.count = slots.size();
  load.addresses[0] = address;
  MakeWarpWide(statement, load);
}

}  // namespace

bool DecodeMatrix(Statement& statement) {
  if (statement.name() != "mma" && statement.name() != "ldmatrix") return false;
  statement.name() == "mma" ? DecodeProduct(statement) : DecodeLoad(statement);
  return true;
}

}  // namespace simulator

// mma and ldmatrix against the shapes and strides that CUTLASS gives for them, in include/cute/atom/mma_traits_sm80.hpp
// and copy_traits_sm75.hpp.
#include <cstring>
#include <random>

#include "../halves.h"
#include "trial.h"

namespace simulator {
namespace {

// Sizes and strides, first of the lane's number and then of the value's, from the fastest digit on. They give a
// position in a matrix whose first index is the fast one.
using Layout = std::vector<std::pair<int, int>>;

int PositionIn(const Layout& layout, int lane, int value) {
  int number = lane + kLanes * value;
  int position = 0;
  for (const auto& [size, stride] : layout) {
    position += number % size * stride;
    number /= size;
  }
  return position;
}

// Of `count` registers a lane, with room for four.
void Distribute(const std::vector<int>& matrix, const Layout& layout, const std::string& type, int count,
                uint32_t* words) {
  const int bytes = type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4 * count / bytes; ++i) {
      const int value = matrix[PositionIn(layout, lane, i)];
      uint32_t bits = value;
      if (type.ends_with("f16")) bits = ToHalf(value, type == "bf16");
      if (type.ends_with("f32")) bits = std::bit_cast<uint32_t>(static_cast<float>(value));
      if (type == "tf32") bits |= 0x1fff;  // which must be ignored
      std::memcpy(reinterpret_cast<char*>(words + 4 * lane) + i * bytes, &bits, bytes);
    }
  }
}

void ExpectProduct(int depth, const std::string& a_type, const std::string& b_type, const Layout& a_layout,
                   const Layout& b_layout) {
  const std::string sum_type = depth == 32 ? "s32" : "f32";
  const Layout sum_layout = {{4, 32}, {8, 1}, {2, 16}, {2, 8}};
  std::mt19937 random(depth);
  const auto matrix = [&](int size, const std::string& type) {
    std::vector<int> values(size);
    for (int& value : values) value = static_cast<int>(random() % 255) - (type == "u8" ? 0 : 127);
    return values;
  };
  const std::vector<int> a = matrix(16 * depth, a_type);
  const std::vector<int> b = matrix(8 * depth, b_type);
  std::vector<int> sums = matrix(16 * 8, sum_type);
  Trial trial;
  Distribute(sums, sum_layout, sum_type, 4, trial.words.data());
  Distribute(a, a_layout, a_type, 4, &trial.words[128]);
  Distribute(b, b_layout, b_type, 2, &trial.words[256]);
  ASSERT_EQ(trial.Run(".reg .b32 %b<2>; mad.wide.u32 %x, %t, 16, %data; ld.global.v4.b32 {%e, %f, %g, %h}, [%x];"
                      "ld.global.v4.b32 {%a, %b, %c, %d}, [%x+512]; ld.global.v2.b32 {%b0, %b1}, [%x+1024];"
                      "mma.sync.aligned.m16n8k" +
                      std::to_string(depth) + ".row.col." + sum_type + "." + a_type + "." + b_type + "." + sum_type +
                      " {%e, %f, %g, %h}, {%a, %b, %c, %d}, {%b0, %b1}, {%e, %f, %g, %h};"
                      "st.global.v4.b32 [%x], {%e, %f, %g, %h};"),
            "");
  for (int i = 0; i < 16 * 8; ++i) {
    for (int k = 0; k < depth; ++k) sums[i] += a[i % 16 + 16 * k] * b[i / 16 + 8 * k];
  }
  std::vector<uint32_t> wanted(128);
  Distribute(sums, sum_layout, sum_type, 4, wanted.data());
  trial.words.resize(128);
  EXPECT_EQ(trial.words, wanted) << a_type << " by " << b_type;
  EXPECT_EQ(trial.counters.matrix_instructions, 1);
}

TEST(Layouts, Products) {
  for (const char* type : {"f16", "bf16"})
    ExpectProduct(16, type, type, {{4, 32}, {8, 1}, {2, 16}, {2, 8}, {2, 128}}, {{4, 16}, {8, 1}, {2, 8}, {2, 64}});
  ExpectProduct(8, "tf32", "tf32", {{4, 16}, {8, 1}, {2, 8}, {2, 64}}, {{4, 8}, {8, 1}, {2, 32}});
  for (const auto& [a, b] : {std::pair("s8", "s8"), {"u8", "s8"}, {"s8", "u8"}})
    ExpectProduct(32, a, b, {{4, 64}, {8, 1}, {4, 16}, {2, 8}, {2, 256}}, {{4, 32}, {8, 1}, {4, 8}, {2, 128}});
}

// Element i of the row whose address lane n gives holds 8 * n + i. The rows are not in order.
TEST(Layouts, MatrixLoads) {
  for (const auto& [modifier, layout] : {std::pair<std::string, Layout>("", {{32, 2}, {2, 1}, {4, 64}}),
                                         {".trans", {{4, 16}, {8, 1}, {2, 8}, {4, 64}}}}) {
    for (const auto& [count, results] : {std::pair(1, "{%a}"), {2, "{%a, %b}"}, {4, "{%a, %b, %c, %d}"}}) {
      Trial trial;
      for (uint32_t i = 0; i < 128; ++i) trial.words[i] = 2 * i | (2 * i + 1) << 16;
      ASSERT_EQ(trial.Run("mad.wide.u32 %x, %t, 16, %data; xor.b32 %e, %t, 13; mad.lo.u32 %e, %e, 48, %cells;"
                          "cp.async.cg.shared.global [%e], [%x], 16; cp.async.wait_all; bar.warp.sync -1;"
                          "ldmatrix.sync.aligned.m8n8.x" +
                          std::to_string(count) + modifier + ".shared.b16 " + results +
                          ", [%e]; st.global.v4.b32 [%x], {%a, %b, %c, %d};"),
                "");
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int i = 0; i < 2 * count; ++i)
          ASSERT_EQ(trial.words[4 * lane + i / 2] >> 16 * (i % 2) & 0xffff, PositionIn(layout, lane, i))
              << count << modifier;
      }
    }
  }
}

}  // namespace
}  // namespace simulator

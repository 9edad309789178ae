// The corners of PTX's arithmetic, which whole programs seldom reach.
#include "../halves.h"
#include "trial.h"

namespace simulator {
namespace {

using Cases = std::vector<std::pair<std::string, uint32_t>>;

// All in one kernel, since ptxas is slow to start.
void ExpectResults(const Cases& cases) {
  std::string lines;
  for (size_t i = 0; i < cases.size(); ++i)
    lines += cases[i].first + "\n st.global.u32 [%data+" + std::to_string(4 * i) + "], %a;\n";
  Trial trial{.threads = 1};
  ASSERT_EQ(trial.Run(lines), "");
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(trial.words[i], cases[i].second) << cases[i].first;
}

TEST(Arithmetic, Integers) {
  ExpectResults({
      {"shl.b32 %a, 1, 32;", 0},
      {"shr.u32 %a, -1, 40;", 0},
      {"shr.s32 %a, -8, 40;", 0xffffffff},
      {"mov.b16 %i, 0x8000; shr.s16 %i, %i, 3; cvt.u32.u16 %a, %i;", 0xf000},
      {"mov.b16 %i, -1; add.s16 %i, %i, 3; shr.u16 %i, %i, 1; cvt.u32.u16 %a, %i;", 1},
      {"mul.hi.s32 %a, -2, 3;", 0xffffffff},
      {"mul.hi.u64 %x, -1, 5; cvt.u32.u64 %a, %x;", 4},
      {"mad.wide.s32 %x, -2, 3, 0x500000000; mov.b64 {_, %a}, %x;", 4},
      {"div.s32 %a, -7, 2;", 0xfffffffd},
      {"rem.s32 %a, -7, 2;", 0xffffffff},
      {"min.u32 %a, -1, 2;", 2},
      {"bfe.s32 %a, 0xa0, 4, 4;", 0xfffffffa},
      {"bfe.u32 %a, 0xf0000000, 28, 8;", 0xf},
      {"bfi.b32 %a, 0xab, 0xffffffff, 8, 4;", 0xfffffbff},
      {"prmt.b32 %a, 0x33221180, 0x77665544, 0x8714;", 0xff771144},
      {"shf.l.wrap.b32 %a, 0xa0000000, 1, 36;", 0x1a},
      {"shf.r.clamp.b32 %a, 1, 2, 36;", 2},
      {"szext.wrap.s32 %a, 0x1c, 4;", 0xfffffffc},
      {"bmsk.clamp.b32 %a, 4, 3;", 0x70},
      {"clz.b64 %a, 1;", 63},
      {"brev.b32 %a, 3;", 0xc0000000},
      {"add.cc.u64 %x, -1, 1; addc.u32 %a, 1, 2;", 4},
      {"sub.cc.u32 %b, 0, 1; subc.u32 %a, 5, 2;", 2},
      {"mov.b32 %b, 0x180; cvt.s32.s8 %a, %b;", 0xffffff80},
      {"mov.b32 %b, 300; cvt.sat.u8.s32 %a, %b;", 255},
      {"mov.b16 %i, 1; mov.b16 %j, 2; mov.b32 %a, {%i, %j};", 0x20001},
      {"mov.b32 %a, 0x70005; { .reg .b16 %a; mov.b16 %a, 9; } mov.b32 {%i, %j}, %a; cvt.u32.u16 %a, %j;", 7},
      {"setp.eq.u32 %q, 1, 1; setp.lo.xor.u32 %p|%q, 1, -1, !%q; selp.u32 %a, 4, 5, %p; @%q mov.u32 %a, 6;", 4},
      {"ld.const.u32 %a, [table+8];", 30},
  });
}

TEST(Arithmetic, Floats) {
  ExpectResults({
      {"add.rn.f32 %a, 0f3F800000, 0f33800000;", 0x3f800000},
      {"add.rp.f32 %a, 0f3F800000, 0f33800000;", 0x3f800001},
      {"sub.rz.f32 %a, 0f3F800000, 0f00000001;", 0x3f7fffff},
      {"fma.rn.f32 %a, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"mul.rn.f32 %a, 0f00800000, 0f3F000000;", 0x00400000},
      {"mul.rn.ftz.f32 %a, 0f80800000, 0f3F000000;", 0x80000000},
      {"add.sat.f32 %a, 0f3F800000, 0f3F800000;", 0x3f800000},
      {"add.rn.f32 %a, 0fFFC00001, 0f3F800000;", 0x7fffffff},
      {"min.f32 %a, 0f7FC00000, 0f3F800000;", 0x3f800000},
      {"max.NaN.f32 %a, 0f3F800000, 0f7FC00000;", 0x7fffffff},
      {"min.f32 %a, 0f00000000, 0f80000000;", 0x80000000},
      {"max.f32 %a, 0f00000000, 0f80000000;", 0},
      {"copysign.f32 %a, 0f80000000, 0f3F800000;", 0xbf800000},
      {"ex2.approx.f32 %a, 0f3F000000;", 0x3fb504f3},
      {"setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.u32 %a, 1, 0, %p;", 0},
      {"setp.geu.f32 %p, 0f7FC00000, 0f00000000; selp.u32 %a, 1, 0, %p;", 1},
      {"mov.b32 %b, 0x40003c00; add.rn.f16x2 %a, %b, %b;", 0x44004000},
      // The product is a tie, which the tiny addend breaks.
      {"mov.b32 %b, 0x3f83; mov.b32 %c, 0x3fc0; mov.b32 %d, 1; fma.rn.bf16x2 %a, %b, %c, %d;", 0x3fc5},
  });
}

TEST(Arithmetic, Conversions) {
  ExpectResults({
      {"cvt.rzi.s32.f32 %a, 0f4F800000;", 0x7fffffff},
      {"cvt.rzi.u32.f32 %a, 0fBF800000;", 0},
      {"cvt.rzi.s32.f32 %a, 0f7FC00000;", 0},
      {"cvt.rzi.s32.f64 %a, 0d7FF8000000000000;", 0x80000000},
      {"cvt.rni.s32.f32 %a, 0f40200000;", 2},
      {"cvt.rmi.f32.f32 %a, 0fBF000000;", 0xbf800000},
      {"cvt.rn.f32.u32 %a, 0xffffffff;", 0x4f800000},
      {"cvt.rz.f32.u32 %a, 0xffffffff;", 0x4f7fffff},
      {"cvt.rn.bf16x2.f32 %a, 0f3F808000, 0f3F818000;", 0x3f803f82},
      {"cvt.rn.f16x2.f32 %a, 0f477FF000, 0f33000001;", 0x7c000001},
      {"cvt.rz.f16x2.f32 %a, 0fC9000000, 0f7FC00000;", 0xfbff7fff},
      {"cvt.rn.bf16.s64 %i, 0x4040000000000001; cvt.u32.u16 %a, %i;", 0x5e81},
      {"mov.b16 %i, 0x8001; cvt.f32.f16 %a, %i;", 0xb3800000},
      {"mov.b16 %i, 0x4049; cvt.f32.bf16 %a, %i;", 0x40490000},
      {"cvt.rna.tf32.f32 %a, 0fBF801000;", 0xbf802000},
  });
}

TEST(Arithmetic, EveryHalfSurvivesWidening) {
  for (const bool is_brain : {false, true}) {
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const bool is_nan = (bits & 0x7fff) > (is_brain ? 0x7f80 : 0x7c00);
      ASSERT_EQ(ToHalf(FromHalf(bits, is_brain), is_brain), is_nan ? 0x7fff : bits);
    }
  }
}

}  // namespace
}  // namespace simulator

// Each kind of fault is reported, and its repaired twin is not.
#include "trial.h"

namespace simulator {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// The lines have a # where the twins differ.
void ExpectTwins(Trial trial, const std::string& lines, const std::string& wrong, const std::string& right,
                 const std::string& message) {
  const auto with = [&](const std::string& text) { return std::string(lines).replace(lines.find('#'), 1, text); };
  EXPECT_THAT(trial.Run(with(wrong)), HasSubstr(message)) << with(wrong);
  EXPECT_EQ(trial.Run(with(right)), "");
}

constexpr const char* kBarrier = "bar.sync 0;";
constexpr const char* kWarpBarrier = "bar.warp.sync -1;";

TEST(Faults, TheReportSaysWhere) {
  EXPECT_EQ(
      (Trial{.threads = 64, .groups = 3}).Run("setp.eq.u32 %p, %t, 37; setp.eq.and.u32 %p, %group, 2, %p;\n @%p trap;"),
      "trial, line 16, group 2, thread 37: traps\n  @%p trap;");
}

TEST(Faults, UnknownInstructionsFailEvenIfNeverReached) {
  EXPECT_THAT(Trial().Run("ret; sin.approx.f32 %a, %b;"),
              AllOf(HasSubstr("unknown instruction"), HasSubstr("sin.approx")));
  EXPECT_THAT(Trial().Run("add.sat.s32 %a, %b, %c;"), HasSubstr("unknown instruction"));
  EXPECT_THAT(Trial().Run("bar.sync 1, 32;"), HasSubstr("too many operands"));
}

TEST(Faults, OutOfBounds) {
  ExpectTwins({}, "ld.global.u32 %a, [%mine+#];", "3972", "3968",
              "thread 31: out-of-bounds access of 4 bytes at offset 4096");
  ExpectTwins({}, "st.global.u32 [%mine+#], 1;", "-4", "0", "offset -4 of 4096 bytes of global memory");
  ExpectTwins({}, "st.shared.u32 [%own+#], 1;", "3972", "3968", "4096 bytes of shared memory");
  ExpectTwins({.dynamic_shared_bytes = 64}, "ld.shared.u32 %a, [dynamic+#];", "64", "60", "64 bytes of shared memory");
  ExpectTwins({}, ".local .align 4 .b8 stack[8]; st.local.u32 [stack+#], %t;", "8", "4", "8 bytes of local memory");
  ExpectTwins({}, "cvta.shared.u64 %x, cells; ld#.u32 %a, [%x];", ".global", "", "no global memory is near");
}

TEST(Faults, Misaligned) {
  ExpectTwins({}, "ld.global.v4.u32 {%a, %b, %c, %d}, [%data+#];", "8", "16", "misaligned access of 16 bytes");
  ExpectTwins({}, ".shared .align # .b8 few[16]; ld.shared.u64 %x, [few];", "4", "8", "misaligned access of 8 bytes");
}

TEST(Faults, RacesWithinAGroup) {
  const std::string across = "xor.b32 %b, %t, 32; mad.lo.u32 %b, %b, 4, %cells;";
  const Trial two_warps{.threads = 64};
  ExpectTwins(two_warps, across + "st.shared.u32 [%own], %t; # ld.shared.u32 %a, [%b];", kWarpBarrier, kBarrier,
              "race");
  ExpectTwins(two_warps, "ld.shared.u32 %a, [%cells+252]; # st.shared.u32 [%own], %t;", kWarpBarrier, kBarrier,
              "this write of offset 252 of 4096 bytes of shared memory follows the read");
  ExpectTwins({}, "st.shared.u32 [%own], %t; # ld.shared.u32 %a, [%own+4];", "", kWarpBarrier, "bar.warp.sync between");
  ExpectTwins({}, "st.global.u32 [%mine], %t; # ld.global.u8 %a, [%mine+7];", "", kBarrier, "race: this read");
  ExpectTwins({}, "st.shared.u32 [%cells], #;", "%t", "%group", "race: this write");
  ExpectTwins({}, "cvt.u64.u32 %x, %t; add.u64 %x, %x, %data; st.global.u8 [%x], %t; ld.global.u8 %a, [%x+#];", "1",
              "32", "race");
  EXPECT_EQ((Trial{.checks_races = false}).Run("st.shared.u32 [%cells], %t;"), "");
}

TEST(Faults, TheLastReaderCannotHideTheOthers) {
  ExpectTwins({}, "ld.shared.u32 %a, [%cells]; setp.eq.u32 %p, %t, 1; # @%p st.shared.u32 [%cells], 1;", "",
              kWarpBarrier, "race");
}

TEST(Faults, ManyReadersBeforeABarrierCannotHideThoseAfterIt) {
  ExpectTwins({.threads = 96},
              "ld.shared.u32 %a, [%cells]; bar.sync 0; ld.shared.u32 %a, [%cells]; setp.eq.u32 %p, %t, 95; #"
              "@%p st.shared.u32 [%cells], 1;",
              kWarpBarrier, kBarrier, "race");
}

TEST(Faults, ABarrierOfHalfAWarpOrdersOnlyThatHalf) {
  ExpectTwins({},
              "setp.lt.u32 %p, %t, 16; selp.b32 %c, 0xffff, 0xffff0000, %p; st.shared.u32 [%own], %t; bar.warp.sync %c;"
              "xor.b32 %b, %t, #; mad.lo.u32 %b, %b, 4, %cells; ld.shared.u32 %a, [%b];",
              "16", "8", "race");
}

TEST(Faults, RacesBetweenGroups) {
  const Trial two_groups{.threads = 1, .groups = 2};
  ExpectTwins(two_groups, "st#.global.u32 [%data], %group;", "", ".volatile", "by thread 0 of group 0");
  ExpectTwins(two_groups, "ld#.global.u32 %a, [%data]; bar.sync 0; red.global.add.u32 [%data], 1;", "", ".relaxed.gpu",
              "not both atomic or volatile");
  ExpectTwins(two_groups, "setp.eq.u32 %p, %group, 1; ld.global.u32 %a, [%data]; @%p st.global.u32 [%data+#], 1;", "0",
              "4", "follows the read");
}

TEST(Faults, ANonCoherentLoadOfWhatTheKernelWrote) {
  ExpectTwins({}, "st.global.u32 [%mine], 1; bar.sync 0; ld.global#.u32 %a, [%data];", ".nc", "", "non-coherent");
}

TEST(Faults, AsynchronousCopies) {
  const std::string copy = "cp.async.ca.shared.global [%own], [%mine], 4;";
  const std::string commit = "cp.async.commit_group;";
  const std::string unfinished = "a cp.async that has not been waited for";
  ExpectTwins({}, copy + "# ld.shared.u32 %a, [%own];", kBarrier, "cp.async.wait_all;", unfinished);
  ExpectTwins({}, copy + "# st.shared.u32 [%own], 0;", "", "cp.async.wait_all;", unfinished);
  ExpectTwins({}, copy + "# cp.async.wait_group 0; ld.shared.u32 %a, [%own];", "", commit, unfinished);
  ExpectTwins({}, copy + commit + commit + "cp.async.wait_group #; ld.shared.u32 %a, [%own];", "2", "1", unfinished);
  ExpectTwins({}, copy + "bar.sync 0; cp.async.wait_all; # ld.shared.u32 %a, [%cells];", "", kBarrier, "race");
  ExpectTwins({}, "ld.shared.u32 %a, [%cells]; #" + copy, "", kBarrier, "follows the read");
}

TEST(Faults, MatrixLoadsNeedABarrierEvenForALanesOwnRow) {
  ExpectTwins(
      {},
      "mad.lo.u32 %b, %t, 16, %cells; st.shared.u32 [%b], %t; # ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%a}, [%b];",
      "", kWarpBarrier, "race");
}

TEST(Faults, ThreadsThatDoNotArrive) {
  const Trial two_warps{.threads = 64};
  ExpectTwins(two_warps, "setp.ge.u32 %p, %t, #; @%p ret; bar.sync 0;", "32", "64", "that thread 32 never reaches");
  ExpectTwins(two_warps, "setp.ge.u32 %p, %t, #; @%p bra over; bar.sync 0; over: ret;", "40", "64", "never arrive");
  ExpectTwins({}, "setp.lt.u32 %p, %t, 16; @%p shfl.sync.bfly.b32 %a, %t, 1, 31, #;", "-1", "0xffff", "never arrive");
  ExpectTwins({}, "bar.warp.sync #;", "0xffff", "-1", "thread 16: the lane is not in its own member mask");
}

TEST(Faults, SpinningOnALaterGroup) {
  ExpectTwins({.threads = 1, .groups = 2},
              "setp.eq.u32 %p, %group, #; @%p st.release.gpu.global.u32 [%data], 1;"
              "again: ld.acquire.gpu.global.u32 %a, [%data]; setp.eq.u32 %p, %a, 0; @%p bra again;",
              "1", "0", "spins for ever");
}

}  // namespace
}  // namespace simulator

// What threads do together, and the counters.
#include "trial.h"

namespace simulator {
namespace {

template <class F>
void ExpectLanes(const std::string& lines, F of_lane) {
  std::vector<uint32_t> wanted;
  for (int lane = 0; lane < kLanes; ++lane) wanted.push_back(of_lane(lane));
  EXPECT_EQ(LanesAfter(lines), wanted) << lines;
}

Counters CountersOf(const std::string& lines) {
  Trial trial;
  EXPECT_EQ(trial.Run(lines), "");
  return trial.counters;
}

TEST(Warps, Shuffles) {
  ExpectLanes("shfl.sync.bfly.b32 %a, %t, 5, 31, -1;", [](int lane) { return lane ^ 5; });
  ExpectLanes("shfl.sync.idx.b32 %a, %t, 3, 0x181f, -1;", [](int lane) { return lane / 8 * 8 + 3; });
  ExpectLanes("shfl.sync.down.b32 %a, %t, 2, 0x101f, -1;", [](int lane) { return lane % 16 < 14 ? lane + 2 : lane; });
  ExpectLanes("shfl.sync.up.b32 %a|%p, %t, 3, 0, -1; @!%p add.u32 %a, %a, 100;",
              [](int lane) { return lane < 3 ? lane + 100 : lane - 3; });
}

TEST(Warps, Votes) {
  const std::string lanes_below_three = "mov.u32 %b, %laneid; setp.lt.u32 %p, %b, 3;";
  ExpectLanes(lanes_below_three + "vote.sync.ballot.b32 %a, !%p, -1;", [](int) { return ~7U; });
  ExpectLanes(lanes_below_three + "vote.sync.any.pred %q, %p, -1; selp.u32 %a, 4, 5, %q;", [](int) { return 4; });
  ExpectLanes(lanes_below_three + "vote.sync.all.pred %q, %p, -1; selp.u32 %a, 4, 5, %q;", [](int) { return 5; });
  ExpectLanes("div.u32 %b, %t, 4; match.any.sync.b32 %a, %b, -1;", [](int lane) { return 15U << lane / 4 * 4; });
}

TEST(Warps, BarriersTally) {
  Trial trial{.threads = 70, .words = {9, 9, 9}};
  EXPECT_EQ(trial.Run("setp.ge.u32 %p, %t, 30; bar.red.popc.u32 %a, 0, %p; st.global.u32 [%data], %a;"
                      "bar.red.or.pred %q, 0, %p; selp.u32 %a, 1, 0, %q; st.global.u32 [%data+4], %a;"
                      "bar.red.and.pred %q, 0, %p; selp.u32 %a, 1, 0, %q; st.global.u32 [%data+8], %a;"),
            "");
  EXPECT_THAT(trial.words, ::testing::ElementsAre(40, 1, 0));
}

TEST(Warps, LanesJoinAfterLoopsAndAfterBlocksPlacedLast) {
  ExpectLanes(
      "mov.u32 %a, 0; again: add.u32 %a, %a, 2; setp.le.u32 %p, %a, %t; @%p bra again;"
      "setp.eq.u32 %p, %t, 0; @%p bra cold; back: shfl.sync.bfly.b32 %a, %a, 1, 31, -1; bra done;"
      "cold: mov.u32 %a, 77; bra back; done:",
      [](int lane) { return lane == 1 ? 77 : lane / 2 * 2 + 2; });
  ExpectLanes(
      "and.b32 %b, %t, 1; list: .branchtargets even, odd; brx.idx %b, list;"
      "odd: mov.u32 %a, 7; bra done; even: mov.u32 %a, 8; done:",
      [](int lane) { return 8 - lane % 2; });
}

TEST(Warps, AThreadMayWaitForALaterOneOfItsGroup) {
  EXPECT_EQ((Trial{.threads = 64})
                .Run("setp.eq.u32 %p, %t, 63; @%p bra give; again: ld.volatile.global.u32 %a, [%data];"
                     "setp.eq.u32 %p, %a, 0; @%p bra again; ret; give: st.volatile.global.u32 [%data], 1;"),
            "");
}

TEST(Warps, Atomics) {
  Trial trial{.threads = 40, .groups = 2, .words = {0, 0, 0, 5, 0}};
  EXPECT_EQ(trial.Run("red.global.add.u32 [%data], %t; neg.s32 %b, %t; atom.global.min.s32 %a, [%data+4], %b;"
                      "atom.global.inc.u32 %a, [%data+8], 6; atom.global.cas.b32 %a, [%data+12], 5, 8;"
                      "setp.eq.u32 %p, %a, 5; @%p red.global.add.u32 [%data+16], 1;"),
            "");
  EXPECT_THAT(trial.words, ::testing::ElementsAre(39 * 40, -39U, 80 % 7, 8, 1));
}

TEST(Warps, LocalMemoryIsPrivateAndSharedMemoryStartsAsJunk) {
  ExpectLanes(".local .align 4 .b8 stack[4]; cvta.local.u64 %x, stack; st.u32 [%x], %t; ld.local.u32 %a, [stack];",
              [](int lane) { return lane; });
  Trial trial{.threads = 1, .groups = 2};
  EXPECT_EQ(trial.Run("ld.shared.u32 %a, [%own]; st.shared.u32 [%own], 0; st.volatile.global.u32 [%data], %a;"), "");
  EXPECT_EQ(trial.words[0], kJunkWord);
}

TEST(Warps, AShortCopyIsFilledWithZeros) {
  Trial trial{.threads = 1, .words = {1, 2, 3, 4, 0x11111111, 0x22222222}};
  EXPECT_EQ(trial.Run("cp.async.cg.shared.global [%cells], [%data+16], 16, 6; cp.async.wait_all;"
                      "ld.shared.v4.u32 {%a, %b, %c, %d}, [%cells]; st.global.v4.u32 [%data], {%a, %b, %c, %d};"),
            "");
  EXPECT_THAT(trial.words, ::testing::ElementsAre(0x11111111, 0x2222, 0, 0, 0x11111111, 0x22222222));
}

TEST(Counters, InstructionsAreCountedOnceForEachPath) {
  const int64_t head = CountersOf("").warp_instructions;
  EXPECT_EQ(CountersOf("setp.lt.u32 %p, %t, 5; @%p bra over; add.rz.ftz.f32 %a, %t, %t; over: ret;").warp_instructions,
            head + 4);
}

TEST(Counters, Sectors) {
  for (const auto& [stride, offset, sectors, least] :
       {std::array{4, 0, 4, 4}, {4, 4, 5, 4}, {8, 0, 8, 4}, {128, 0, 32, 4}, {0, 0, 1, 1}, {-4, 124, 4, 4}}) {
    const Counters counters = CountersOf("mad.wide.s32 %x, %t, " + std::to_string(stride) +
                                         ", %data; ld.global.u32 %a, [%x+" + std::to_string(offset) + "];");
    EXPECT_EQ(counters.sectors, sectors) << stride;
    EXPECT_EQ(counters.least_sectors, least) << stride;
  }
}

TEST(Counters, BankConflicts) {
  const char* word = "ld.shared.u32 %a, [%e];";
  const char* pair = "ld.shared.u64 %x, [%e];";
  const char* four = "ld.shared.v4.u32 {%a, %b, %c, %d}, [%e];";
  const char* matrices = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%a, %b}, [%e];";
  for (const auto& [load, stride, conflicts] : {std::tuple(word, 4, 0),
                                                {word, 0, 0},
                                                {word, 8, 1},
                                                {word, 128, 31},
                                                {word, 132, 0},
                                                {"ld.shared.u8 %a, [%e];", 1, 0},
                                                {pair, 8, 0},
                                                {pair, 16, 2},
                                                {four, 16, 0},
                                                {four, 32, 4},
                                                {matrices, 128, 14},
                                                {matrices, 144, 0}}) {
    EXPECT_EQ(CountersOf("mad.lo.u32 %e, %t, " + std::to_string(stride) + ", %cells;" + load).bank_conflicts, conflicts)
        << load << stride;
  }
}

}  // namespace
}  // namespace simulator

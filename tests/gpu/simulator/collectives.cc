// Barriers, shuffles and votes. The scheduler has gathered the threads before a handler runs.
#include "statement.h"
#include "warp.h"

namespace simulator {
namespace {

enum Shuffle : uint8_t { kUp, kDown, kButterfly, kIndexed };
enum Vote : uint8_t { kAny, kAll, kUniform, kBallot };
enum Tally : uint8_t { kSome, kEvery, kCount };

Mask MembersFor(Warp& warp, const Instruction& instruction, int lane) {
  return Get<Mask>(warp[instruction.members], lane) & warp.active;
}

// What comes from a lane that does not take part is undefined, so it is junk.
void RunShuffle(Warp& warp, const Instruction& shuffle) {
  const Row& values = *warp[shuffle.operands[2]];
  Row results = {};
  Row in_range = {};
  ForEachLane(warp.active, [&](int lane) {
    const int step = Get<int>(warp[shuffle.operands[3]], lane) & 31;
    const int limits = Get<int>(warp[shuffle.operands[4]], lane);
    const int segment = limits >> 8 & 31;
    const int bound = (lane & segment) | (limits & 31 & ~segment);
    int source = shuffle.number == kUp          ? lane - step
                 : shuffle.number == kDown      ? lane + step
                 : shuffle.number == kButterfly ? lane ^ step
                                                : (lane & segment) | (step & ~segment);
    const bool is_in_range = shuffle.number == kUp ? source >= bound : source <= bound;
    if (!is_in_range) source = lane;
    results[lane] = (MembersFor(warp, shuffle, lane) & kLaneBits[source]) != 0 ? values[source] : kJunkWord;
    Put(&in_range, lane, is_in_range);
  });
  warp.Write(shuffle.operands[0], results);
  warp.Write(shuffle.operands[1], in_range);
}

void RunVote(Warp& warp, const Instruction& vote) {
  const Mask holding = warp.Holding(vote.operands[1]);
  ForEachLane(warp.active, [&](int lane) {
    const Mask members = MembersFor(warp, vote, lane);
    const Mask ayes = holding & members;
    if (vote.number == kBallot) return Put(warp[vote.operands[0]], lane, ayes);
    Put(warp[vote.operands[0]], lane,
        vote.number == kAny ? ayes != 0 : ayes == members || (vote.number == kUniform && ayes == 0));
  });
}

template <class T>
void RunMatch(Warp& warp, const Instruction& match) {
  const Row* values = warp[match.operands[1]];
  Row results = {};
  ForEachLane(warp.active, [&](int lane) {
    ForEachLane(MembersFor(warp, match, lane), [&](int other) {
      if (Get<T>(values, other) == Get<T>(values, lane)) results[lane] |= kLaneBits[other];
    });
  });
  warp.Write(match.operands[0], results);
}

void SynchronizeLanes(Warp& warp, const Instruction& barrier) {
  for (Mask left = warp.active; left != 0;) {
    const Mask members = MembersFor(warp, barrier, std::countr_zero(left));
    warp.group.clock.SynchronizeLanes(warp.first_thread / kLanes, members == warp.existing ? kAllLanes : members);
    left &= ~members;
  }
}

void GiveTally(Warp& warp, const Instruction& barrier) {
  const int votes = warp.group.votes;
  const bool holds = barrier.number == kSome ? votes != 0 : votes == warp.group.threads;
  warp[barrier.operands[0]]->fill(barrier.number == kCount ? votes : holds ? kAllLanes : 0);
}

// The member mask is the statement's last operand.
void EmitAmongLanes(Statement& statement, Handler run, const std::vector<Slot>& operands, int mode = 0) {
  statement.Require(statement.Take("sync") && mode >= 0);
  const Slot members = statement.In(statement.operand_count() - 1, kB32);
  Instruction& instruction = statement.Emit(run, operands, Flow::kMeetLanes);
  instruction.members = members;
  instruction.number = mode;
}

// Barriers for a given number of threads are not understood.
void DecodeBarrier(Statement& statement) {
  if (statement.Take("warp")) return EmitAmongLanes(statement, SynchronizeLanes, {});
  statement.Take("cta");
  statement.Take("aligned");
  if (statement.Take("sync")) {
    statement.Immediate(0);
    statement.Emit(nullptr, {}, Flow::kMeetGroup);
    return;
  }
  const int tally = statement.TakeOneOf({"or", "and", "popc"});
  statement.Require(statement.Take("red") && tally >= 0);
  statement.Immediate(1);
  const Slot result = statement.Out(0, statement.TakeType());
  statement.Emit(GiveTally, {result, statement.In(2, kPred)}, Flow::kMeetGroup).number = tally;
}

}  // namespace

bool DecodeCollective(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "bar" || name == "barrier") {
    DecodeBarrier(statement);
  } else if (name == "shfl") {
    statement.Require(statement.Take("b32") && statement.operand_count() == 5);
    const std::vector<Operand> results = statement.Parts(0);
    EmitAmongLanes(statement, RunShuffle,
                   {statement.Out(results[0], kB32), results.size() > 1 ? statement.Out(results[1], kPred) : kSink,
                    statement.In(1, kB32), statement.In(2, kB32), statement.In(3, kB32)},
                   statement.TakeOneOf({"up", "down", "bfly", "idx"}));
  } else if (name == "vote") {
    statement.Require(statement.operand_count() == 3);
    EmitAmongLanes(statement, RunVote, {statement.Out(0, statement.TakeType()), statement.In(1, kPred)},
                   statement.TakeOneOf({"any", "all", "uni", "ballot"}));
  } else if (name == "match") {
    statement.Require(statement.Take("any") && statement.operand_count() == 3);
    const Type type = statement.TakeType();
    EmitAmongLanes(statement, type.bits == 64 ? RunMatch<uint64_t> : RunMatch<uint32_t>,
                   {statement.Out(0, kB32), statement.In(1, type)});
  } else {
    return false;
  }
  return true;
}

}  // namespace simulator

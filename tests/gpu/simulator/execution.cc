// Decides which lanes run next. A warp runs until it ends or meets a barrier. Its lanes that have diverged run lowest
// position first, which brings them together again where their paths join.
#include <algorithm>
#include <limits>

#include "warp.h"

namespace simulator {
namespace {

constexpr uint32_t kPollsPerTurn = 64;
// No other group runs meanwhile, so what has not come by then never will.
constexpr int64_t kMostPolls = 1 << 18;

uint32_t Coordinate(int64_t number, const std::array<uint32_t, 3>& sizes, int axis) {
  for (int inner = 0; inner < axis; ++inner) number /= sizes[inner];
  return number < sizes[axis] ? number : number % sizes[axis];
}

uint32_t ValueOf(const Special& special, const Warp& warp, int lane) {
  const Launch& launch = warp.group.launch;
  switch (special.kind) {
    case Special::kThread: return Coordinate(warp.first_thread + lane, launch.block, special.axis);
    case Special::kBlockSize: return launch.block[special.axis];
    case Special::kGroup: return Coordinate(warp.group.number, launch.grid, special.axis);
    case Special::kGridSize: return launch.grid[special.axis];
    case Special::kLane: return lane;
    case Special::kWarp: return warp.first_thread / kLanes;
    case Special::kLanesBelow: return kLaneBits[lane] - 1;
    case Special::kLanesUpTo: break;
  }
  return 2 * kLaneBits[lane] - 1;
}

// Lanes that arrive where others wait join them, and all try again.
void Park(Warp& warp, Strand strand) {
  if (strand.lanes == 0) return;
  const auto place = std::ranges::lower_bound(warp.strands, strand.position, {}, &Strand::position);
  if (place != warp.strands.end() && place->position == strand.position) {
    *place = {strand.position, place->lanes | strand.lanes};
  } else {
    warp.strands.insert(place, strand);
  }
}

Mask MembersOf(Warp& warp, const Instruction& instruction) {
  if (instruction.flow == Flow::kMeetGroup) return warp.existing;
  const Row& named = *warp[instruction.members];
  Mask members = 0;
  Mask unnamed = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    members |= (warp.active & kLaneBits[lane]) != 0 ? named[lane] : 0;
    unnamed |= warp.active & kLaneBits[lane] & ~named[lane];
  }
  if (unnamed != 0) warp.Fail(instruction, std::countr_zero(unnamed), "the lane is not in its own member mask");
  return members & warp.existing;
}

// Runs the lanes until they end, part, wait, or reach `next`, the position of other lanes.
void Follow(Warp& warp, Strand strand, uint32_t next) {
  Group& group = warp.group;
  const Instruction* const code = group.kernel.code.data();
  const Mask lanes = strand.lanes;
  uint32_t position = strand.position;
  while (position < next) {
    const Instruction& instruction = code[position++];
    group.counters.warp_instructions += instruction.starts_statement ? 1 : 0;
    warp.active = lanes;
    if (instruction.guard != kSink) {
      warp.active &= warp.Holding(instruction.guard) ^ (instruction.is_guard_negated ? kAllLanes : 0);
      if (warp.active == 0) continue;
    }
    if (instruction.flow == Flow::kNext) {
      instruction.run(warp, instruction);
    } else if (instruction.flow == Flow::kBranch) {
      if (warp.active != lanes || !warp.strands.empty()) {
        Park(warp, {instruction.number, warp.active});
        return Park(warp, {position, lanes & ~warp.active});
      }
      position = instruction.number;
    } else if (instruction.flow == Flow::kExit) {
      return Park(warp, {position, lanes & ~warp.active});
    } else if (instruction.flow == Flow::kPoll) {
      instruction.run(warp, instruction);
      if (++group.polls > kMostPolls)
        warp.Fail(instruction, std::countr_zero(warp.active), "spins for ever, perhaps waiting for a later group");
      if (++warp.polls % kPollsPerTurn == 0) return Park(warp, {position, lanes, Strand::kYielded});
    } else if ((MembersOf(warp, instruction) & ~warp.active) != 0) {
      return Park(warp, {position - 1, lanes, Strand::kAwaitingLanes});
    } else if (instruction.flow == Flow::kMeetGroup) {
      return Park(warp, {position - 1, lanes, Strand::kAwaitingGroup});
    } else {
      instruction.run(warp, instruction);
    }
  }
  Park(warp, {position, lanes});
}

class Scheduler {
 public:
  explicit Scheduler(Group& group) : group_(group) {
    for (int first = 0; first < group.threads; first += kLanes)
      warps_.push_back({group, first, kAllLanes >> std::max(0, first + kLanes - group.threads)});
  }

  void RunGroup() {
    group_.clock.StartGroup();
    group_.polls = 0;
    for (Region& variable : group_.variables) variable.FillWithJunk();
    for (Warp& warp : warps_) warp.strands = {{0, warp.existing}};
    do {
      for (Warp& warp : warps_) Advance(warp);
    } while (WakeYielded() || PassBarrier());
  }

 private:
  // A warp that has ended hands its registers on, so that without barriers one set serves all and stays in the cache.
  void GiveRegisters(Warp& warp) {
    if (spare_rows_.empty()) {
      Row junk;
      junk.fill(kJunkWord);
      warp.rows.assign(group_.kernel.rows, junk);
      for (const auto& [slot, value] : group_.kernel.constants) warp[slot]->fill(value);
    } else {
      warp.rows = std::move(spare_rows_.back());
      spare_rows_.pop_back();
    }
    for (const Special& special : group_.kernel.specials) {
      for (int lane = 0; lane < kLanes; ++lane) Put(warp[special.slot], lane, ValueOf(special, warp, lane));
    }
  }

  void Advance(Warp& warp) {
    if (warp.strands.empty()) return;
    if (warp.rows.empty()) GiveRegisters(warp);
    while (!warp.strands.empty()) {
      const auto ready = std::ranges::find(warp.strands, Strand::kReady, &Strand::state);
      if (ready == warp.strands.end()) return;
      const Strand strand = *ready;
      const auto next = warp.strands.erase(ready);
      Follow(warp, strand, next == warp.strands.end() ? std::numeric_limits<uint32_t>::max() : next->position);
    }
    warp.active = warp.existing;
    LandCopies(warp, -1);
    spare_rows_.push_back(std::exchange(warp.rows, {}));
  }

  bool WakeYielded() {
    bool woke = false;
    for (Warp& warp : warps_) {
      for (Strand& strand : warp.strands) {
        if (strand.state != Strand::kYielded) continue;
        strand.state = Strand::kReady;
        woke = true;
      }
    }
    return woke;
  }

  // Nothing can run. Returns false if that is because all has ended.
  bool PassBarrier() {
    for (Warp& warp : warps_) {
      if (warp.strands.empty() || warp.strands[0].state != Strand::kAwaitingLanes) continue;
      warp.Fail(group_.kernel.code[warp.strands[0].position], std::countr_zero(warp.strands[0].lanes),
                "waits for lanes of its warp that never arrive");
    }
    const auto waiting = std::ranges::find_if(warps_, [](const Warp& warp) { return !warp.strands.empty(); });
    if (waiting == warps_.end()) return false;
    const uint32_t position = waiting->strands[0].position;
    const Instruction& barrier = group_.kernel.code[position];
    group_.votes = 0;
    for (const Warp& warp : warps_) {
      if (warp.strands.empty() || warp.strands[0].position != position)
        waiting->Fail(barrier, 0,
                      "waits at a barrier that thread " + std::to_string(warp.first_thread) + " never reaches");
      group_.votes += std::popcount(warp.Holding(barrier.operands[1]) & warp.existing);
    }
    group_.clock.SynchronizeGroup();
    for (Warp& warp : warps_) {
      warp.active = warp.existing;
      if (barrier.run != nullptr) barrier.run(warp, barrier);
      warp.strands = {{position + 1, warp.existing}};
    }
    return true;
  }

  Group& group_;
  std::vector<Warp> warps_;
  std::vector<std::vector<Row>> spare_rows_;
};

std::string_view LineOf(std::string_view text, uint32_t line) {
  for (; line > 1; --line) text.remove_prefix(text.find('\n') + 1);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find('\n'));
}

}  // namespace

Group::Group(const Kernel& kernel, const Launch& launch, Memory& memory)
    : kernel(kernel),
      launch(launch),
      memory(memory),
      threads(static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2])),
      parameters(Space::kParameter, WindowOf(Space::kParameter), kernel.parameter_bytes) {
  if (launch.parameters.size() != kernel.parameter_bytes) throw Fault(kernel.name + " takes other parameters");
  if (threads == 0 || std::cmp_greater(threads, kernel.most_threads) ||
      (kernel.required_threads != 0 && std::cmp_not_equal(threads, kernel.required_threads)))
    throw Fault(kernel.name + " cannot run in groups of " + std::to_string(threads) + " threads");
  parameters.bytes = launch.parameters;
  for (const Variable& variable : kernel.variables) {
    variables.emplace_back(variable.space, WindowOf(variable.space) + variable.start,
                           variable.is_dynamic ? launch.dynamic_shared_bytes : variable.size,
                           variable.space == Space::kLocal ? threads : 1);
  }
}

Group::~Group() {
  for (Shadow* shadow : shadows) shadow->Clear();
}

void Warp::Fail(const Instruction& at, int lane, const std::string& problem) const {
  throw Fault(group.kernel.name + ", line " + std::to_string(at.line) + ", group " + std::to_string(group.number) +
              ", thread " + std::to_string(first_thread + lane) + ": " + problem + "\n  " +
              std::string(LineOf(group.kernel.source, at.line)));
}

Counters Run(const Kernel& kernel, const Launch& launch, Memory& memory) {
  Group group(kernel, launch, memory);
  Scheduler scheduler(group);
  for (; group.number < int64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]; ++group.number) scheduler.RunGroup();
  return group.counters;
}

}  // namespace simulator

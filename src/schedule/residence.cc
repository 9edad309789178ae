// The choice changes the order of sums, so all times here are the reference's.
#include "schedule/residence.h"

#include "ir/combiner.h"
#include "ir/counted_loop.h"
#include "schedule/kernel.h"
#include "schedule/loop_steps.h"

namespace ingot::schedule {
namespace {

using plan::StageKind;
using plan::Step;

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr int64 kMostThreadBytes = 32 << 10;
// Larger states stay in the device's memory.
constexpr int64 kLargestThreadState = 256;
// The compilers' time grows faster than a kernel's length.
constexpr int64 kMostNodes = 6000;
constexpr double kGuessedSteps = 20;
// A kernel that cannot be cancelled must end by itself in about this many cycles.
constexpr double kMostBlindCycles = 1e8;

enum Way : std::uint8_t { kLaunched, kInThread, kInGroup };
using Cycles = std::array<double, 3>;  // by way: how long one team takes

class Resider {
 public:
  Resider(const plan::ProgramPlan& plan, const Step& loop, const target::Target& target)
      : plan_(plan),
        loop_(loop),
        target_(target),
        reference_(target::ReferenceOf(target)),
        hardware_(reference_.hardware) {}

  std::optional<double> Run(Schedule& schedule, StepSchedule& scheduled) {
    const bool is_promised = std::holds_alternative<ir::IndependentSteps>(loop_.node->attributes);
    const int64 teams = loop_.is_independent ? static_cast<int64>(StepsOf(*loop_.node)) : 1;
    Cycles cycles = loop_.is_independent ? Of(loop_.blocks[1]) : Of(loop_);
    if (arrays_.size() >= static_cast<size_t>(target_.max_arrays) || (!is_promised && nodes_ > kMostNodes))
      return std::nullopt;
    const auto count = static_cast<double>(teams);
    const auto cores = static_cast<double>(hardware_.cores);
    // A multiprocessor issues for several warps while one waits for its last result.
    const double threads = cores * target::kWarpSize * hardware_.instructions_per_cycle * target::kArithmeticLatency;
    cycles = {cycles[kLaunched] * count, cycles[kInThread] * std::max(1.0, count / threads),
              cycles[kInGroup] * std::max(1.0, count / cores / 2)};

    std::optional<Residence> best;
    double least = cycles[kLaunched];
    for (const Way way : {kInThread, kInGroup}) {
      const bool is_long = has_unknown_length_ || cycles[way] > kMostBlindCycles;
      if (cycles[way] >= least || (is_long && !target_.shares_flags && !is_promised)) continue;
      if (std::optional<Residence> placed = Place({way == kInGroup, teams, is_long && target_.shares_flags}))
        std::tie(best, least) = std::pair(std::move(placed), cycles[way]);
    }
    if (!best) return std::nullopt;
    for (const auto& block : loop_.blocks)
      plan::ForEachStep(block, [&](const Step& step) { Reschedule(step, *best, schedule.steps.at(&step)); });
    scheduled.residence = std::move(best);
    return least / hardware_.gigahertz * 1e-9 + hardware_.launch_seconds;
  }

 private:
  double LaunchCycles() const { return hardware_.launch_seconds * hardware_.gigahertz * 1e9; }

  Cycles Of(const std::vector<Step>& steps) {
    Cycles total = {};
    for (const Step& step : steps) {
      const Cycles own = Of(step);
      for (size_t way = 0; way < total.size(); ++way) total[way] += own[way];
    }
    return total;
  }

  Cycles Of(const Step& step) {
    for (const int number : step.buffers) {
      if (!loop_.is_independent || !private_.contains(number)) arrays_.insert(number);
    }
    const double answer = target::kLaunchesPerAnswer * LaunchCycles();
    switch (step.kind) {
      case Step::Kind::kKernel: return OfKernel(step);
      case Step::Kind::kCopy:
        return OfPoints(CeilDiv(plan_.buffers[step.buffers[0]].bytes, 4), 2, 2 * plan_.buffers[step.buffers[0]].bytes);
      case Step::Kind::kHostCall: return {answer, kNever, kNever};
      case Step::Kind::kConditional: {
        Cycles total = {answer, 0, target::kBarrierCycles};
        for (const auto& block : step.blocks) {
          const Cycles branch = Of(block);
          for (size_t way = 0; way < total.size(); ++way)
            total[way] += branch[way] / static_cast<double>(step.blocks.size());
        }
        return total;
      }
      default: {
        const bool is_counted =
            ir::ConstantSteps(*step.node->regions[0], *step.node->regions[1], step.node->operands).has_value();
        has_unknown_length_ = has_unknown_length_ || !is_counted;
        const Cycles test = Of(step.blocks[0]);
        Cycles total = Of(step.blocks[1]);
        for (size_t way = 0; way < total.size(); ++way)
          total[way] = is_counted ? total[way] * std::max(StepsOf(*step.node), 1.0)
                                  : (total[way] + test[way] + (way == kLaunched ? answer : 0)) * kGuessedSteps;
        return total;
      }
    }
  }

  Cycles OfPoints(int64 points, int64 instructions, int64 bytes) const {
    const double work = static_cast<double>(points) * static_cast<double>(instructions);
    const double rate = bytes > hardware_.l1_bytes ? hardware_.l3_bytes_per_cycle : target::kSharedBytesPerCycle;
    const double in_group =
        std::max(work / target::kWarpSize / hardware_.instructions_per_cycle, static_cast<double>(bytes) / rate);
    // Half of a thread's instructions wait for the one before.
    const double each = target::kArithmeticLatency / 2;
    return {LaunchCycles() + in_group / static_cast<double>(hardware_.cores), work * each,
            target_.has_free_barriers
                ? std::max(in_group, static_cast<double>(instructions) * each) + target::kBarrierCycles
                : kNever};
  }

  Cycles OfKernel(const Step& step) {
    Cycles total = {LaunchCycles(), 0, 0};
    for (const plan::Stage& stage : step.kernel->stages) {
      const bool contracts = stage.kind == StageKind::kContraction;
      int64 bytes = 0;
      for (const plan::Access& access : Joined(stage.reads, stage.writes)) {
        const Shape& shape = step.graph->arrays.ShapeOf(access.array);
        bytes += std::min(ElementCount(shape), stage.points()) * ByteWidth(shape.element_type());
      }
      Cycles own =
          OfPoints(stage.kind == StageKind::kUnrolled ? 1 : stage.points(), contracts ? 3 : stage.cost + 1, bytes);
      nodes_ += stage.nodes + 1;
      const int64 length = Product(Pick(stage.domain, stage.reduced));
      if (!stage.reduced.empty())
        own[kInGroup] +=
            2 * target::kBarrierCycles + (contracts ? static_cast<double>(length) * 2 * target::kArithmeticLatency : 0);
      if (length > ir::kLongestChain) own[kInThread] = kNever;
      // These take several launches, or a group of their own size.
      if (stage.kind == StageKind::kScatter || (stage.kind == StageKind::kScan && length > 16 * ir::kLongestChain))
        own[kInGroup] = kNever;
      if (stage.kind == StageKind::kSort || stage.kind == StageKind::kTopK || stage.kind == StageKind::kStream ||
          stage.kind == StageKind::kFactorization)
        own[kInThread] = own[kInGroup] = kNever;
      total = {total[kLaunched] + own[kLaunched] - LaunchCycles(), total[kInThread] + own[kInThread],
               total[kInGroup] + own[kInGroup]};
    }
    return total;
  }

  // A team of its own takes what it can into its memory, the smallest first. One of many must take all that it changes.
  std::optional<Residence> Place(Residence residence) const {
    const int64 room = residence.is_in_group ? target_.most_shared_bytes - target_.shared_bytes : kMostThreadBytes;
    std::set<int> kept = private_;
    if (!loop_.is_independent) {
      std::vector<int> all(private_.begin(), private_.end());
      for (const int state : loop_.states) {
        if (arrays_.contains(state) && plan_.buffers[state].space != plan::Space::kConstant) all.push_back(state);
      }
      std::ranges::stable_sort(all, {}, [&](int number) { return plan_.buffers[number].bytes; });
      kept.clear();
      int64 left = room;
      for (const int number : all) {
        const int64 bytes = plan_.buffers[number].bytes;
        left -= RoundUp(bytes, target::kLineBytes);
        if (left >= 0 && (residence.is_in_group || private_.contains(number) || bytes <= kLargestThreadState))
          kept.insert(number);
      }
      const ir::Graph& body = *loop_.node->regions[1];
      const ir::Values next = body.results();
      for (size_t i = 0; i < next.size(); ++i) {
        if (!kept.contains(loop_.states[i])) continue;
        residence.loaded.push_back(loop_.states[i]);
        if (next[i] != body.parameters()[i]) residence.stored.push_back(loop_.states[i]);
      }
    }
    // States have no lifetime inside the loop to share memory by.
    std::set<int> states(residence.loaded.begin(), residence.loaded.end());
    std::erase_if(kept, [&](int number) { return states.contains(number); });
    residence.loaded.assign(states.begin(), states.end());
    residence.bytes = PlaceBuffers(plan_, kept, residence.homes);
    for (const int number : states) {
      residence.homes[number] = residence.bytes;
      residence.bytes += RoundUp(plan_.buffers[number].bytes, target::kLineBytes);
    }
    return residence.bytes <= room ? std::optional(std::move(residence)) : std::nullopt;
  }

  void Reschedule(const Step& step, const Residence& residence, StepSchedule& scheduled) {
    scheduled.residence.reset();
    scheduled.seconds = Of(step)[residence.is_in_group ? kInGroup : kInThread] / hardware_.gigahertz * 1e-9;
    if (step.kind != Step::Kind::kKernel) return;
    scheduled.kernel = std::make_shared<KernelSchedule>(
        residence.is_in_group ? ChooseForGpu(step, target_, reference_, true)
                              : KernelSchedule{&step, std::vector<StageSchedule>(step.kernel->stages.size())});
  }

  const plan::ProgramPlan& plan_;
  const Step& loop_;
  const target::Target& target_;
  const target::Target reference_;
  const target::Hardware& hardware_;
  const std::set<int> private_ = PrivateBuffers(plan_, loop_, loop_.is_independent);
  std::set<int> arrays_;  // that the kernel may have to be given
  int64 nodes_ = 0;
  bool has_unknown_length_ = false;
};

}  // namespace

std::optional<double> ChooseResidence(const plan::ProgramPlan& plan, const plan::Step& loop,
                                      const target::Target& target, Schedule& schedule, StepSchedule& scheduled) {
  return Resider(plan, loop, target).Run(schedule, scheduled);
}

}  // namespace ingot::schedule

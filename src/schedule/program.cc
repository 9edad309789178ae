// Schedules a program's steps, and adds up their times.
#include <set>

#include "ir/counted_loop.h"
#include "plan/lifetimes.h"
#include "plan/signature.h"
#include "schedule/kernel.h"
#include "schedule/loop_steps.h"
#include "schedule/residence.h"
#include "schedule/setting.h"
#include "schedule/side_by_side.h"

namespace ingot::schedule {
namespace {

using plan::Step;
using Steps = std::vector<Step>;

// The buffers that some step finds in the plan's own places.
void ListSharedBuffers(const Schedule& schedule, const Steps& steps, std::vector<bool>& is_shared) {
  for (const Step& step : steps) {
    for (const int number : Joined(step.buffers, step.states)) is_shared[number] = true;
    if (schedule.steps.at(&step).division.threads > 1) continue;
    for (const Steps& block : step.blocks) ListSharedBuffers(schedule, block, is_shared);
  }
}

class Scheduler {
 public:
  Scheduler(const plan::ProgramPlan& plan, const target::Target& target)
      : plan_(plan), target_(target), reference_(target::ReferenceOf(target)), hardware_(target.hardware) {}

  Schedule Run(int64 threads) {
    const Totals totals = Add(plan_.steps, {threads, 1, FootprintOf(plan_.steps), 0});
    schedule_.seconds = totals.seconds;
    schedule_.launches = static_cast<int64>(std::min(totals.launches, 0x1p62));
    return std::move(schedule_);
  }

 private:
  struct Context {
    int64 threads;
    double calls;
    double footprint;  // of the innermost loop, or the program
    int depth;         // of the loops around it that have tried both ways to use threads
  };
  struct Totals {
    double seconds = 0;
    double launches = 0;
  };

  double FootprintOf(const Steps& steps) const {
    std::set<int> buffers;
    plan::ForEachStep(steps, [&](const Step& step) { buffers.insert(step.buffers.begin(), step.buffers.end()); });
    double own = 0;
    double arena = 0;
    for (const int number : buffers) {
      const plan::Buffer& buffer = plan_.buffers[number];
      (buffer.space == plan::Space::kArena ? arena : own) += static_cast<double>(buffer.bytes);
    }
    return own + std::min(arena, static_cast<double>(plan_.arena_bytes));
  }

  // An intermediate value was written a short while ago. The program's own arrays, and those of which a step takes only
  // a part, were last touched a whole round ago.
  std::array<target::Traffic, 2> TrafficOf(const Step& step, const Dims& bytes, const Context& context) const {
    std::array<target::Traffic, 2> traffic = {{{}, {0, context.footprint}}};
    for (size_t i = 0; i < bytes.size(); ++i) {
      const plan::Buffer& buffer = plan_.buffers[step.buffers[i]];
      if (buffer.space == plan::Space::kLocal) continue;
      const bool is_recent = buffer.space == plan::Space::kArena && 2 * bytes[i] > buffer.bytes;
      traffic[is_recent ? 0 : 1].bytes += static_cast<double>(bytes[i]);
    }
    traffic[0].footprint = traffic[0].bytes + traffic[1].bytes;
    return traffic;
  }

  Totals AddKernel(const Step& step, const Context& context, StepSchedule& scheduled) {
    const auto traffic = TrafficOf(step, BytesTouched(*step.kernel, step.graph->arrays), context);
    std::shared_ptr<const KernelSchedule> own;
    auto& kernel = step.inlined ? own : known_[context.threads][plan::Signature(*step.graph, *step.kernel)];
    if (kernel == nullptr)
      kernel = std::make_shared<KernelSchedule>(ChooseForKernel(step, traffic, target_, reference_, context.threads));
    scheduled.kernel = kernel;
    const double seconds =
        Seconds(hardware_, {kernel->cycles, traffic}, kernel->division.threads, kernel->division.tasks());
    if (step.inlined) return {seconds + target::kArithmeticLatency / hardware_.gigahertz * 1e-9, 0};
    return {seconds + hardware_.launch_seconds, 1};
  }

  // A copy, or a call to the host.
  Totals AddTransfer(const Step& step, const Context& context) const {
    Dims bytes;
    for (const int number : step.buffers) bytes.push_back(plan_.buffers[number].bytes);
    const int64 threads = target_.has_groups() ? hardware_.cores : 1;
    const double seconds = Seconds(hardware_, {0, TrafficOf(step, bytes, context)}, threads, threads);
    return {seconds + (target_.has_native_loops() ? 0 : hardware_.launch_seconds), 0};
  }

  // Threads share either each kernel of a step, or the steps.
  Totals AddLoop(const Step& loop, Context context, StepSchedule& scheduled) {
    constexpr int kMaxDepth = 3;
    const double steps = StepsOf(*loop.node);
    context.calls *= steps;
    context.footprint = FootprintOf(loop.blocks[1]);
    const auto add = [&](int64 threads) {
      const Context inner = {threads, context.calls, context.footprint, context.depth};
      const Totals test = Add(loop.blocks[0], inner);
      const Totals body = Add(loop.blocks[1], inner);
      return Totals{steps * (test.seconds + body.seconds), steps * (test.launches + body.launches)};
    };
    if (!target_.has_native_loops()) return KeptOnDevice(loop, add(context.threads), scheduled);
    if (!loop.is_independent || context.threads == 1 || ++context.depth > kMaxDepth) return add(context.threads);

    const Totals alone = add(1);
    const double cycles = alone.seconds * hardware_.gigahertz * 1e9;
    const Division division = Divided(static_cast<int64>(steps), cycles, context.threads);
    const double across = Seconds(hardware_, {cycles}, division.threads, division.tasks());
    if (const Totals within = add(context.threads); within.seconds <= across) return within;
    scheduled.division = division;
    scheduled.private_bytes = PlaceBuffers(plan_, PrivateBuffers(plan_, loop, true), scheduled.private_offsets);
    return {across, add(1).launches};
  }

  Totals KeptOnDevice(const Step& loop, const Totals& launched, StepSchedule& scheduled) {
    const std::optional<double> seconds = ChooseResidence(plan_, loop, target_, schedule_, scheduled);
    return seconds ? Totals{*seconds, 1} : launched;
  }

  Totals AddBranches(const Step& step, Context context) {
    const auto count = static_cast<double>(step.blocks.size());
    context.calls /= count;
    Totals totals;
    for (const Steps& block : step.blocks) {
      const Totals branch = Add(block, context);
      totals = {totals.seconds + branch.seconds / count, std::max(totals.launches, branch.launches)};
    }
    return totals;
  }

  Totals Add(const Steps& steps, const Context& context) {
    Totals totals;
    for (const Step& step : steps) {
      StepSchedule scheduled{.calls = context.calls};
      const Totals own = step.kind == Step::Kind::kKernel        ? AddKernel(step, context, scheduled)
                         : step.kind == Step::Kind::kWhile       ? AddLoop(step, context, scheduled)
                         : step.kind == Step::Kind::kConditional ? AddBranches(step, context)
                                                                 : AddTransfer(step, context);
      scheduled.seconds = own.seconds;
      schedule_.steps[&step] = std::move(scheduled);
      totals = {totals.seconds + own.seconds, totals.launches + own.launches};
    }
    return totals;
  }

  const plan::ProgramPlan& plan_;
  const target::Target& target_;
  const target::Target reference_;
  const target::Hardware& hardware_;
  Schedule schedule_;
  // By threads.
  std::map<int64, std::unordered_map<plan::Signature, std::shared_ptr<const KernelSchedule>, plan::Signature::Hash>>
      known_;
};

}  // namespace

Schedule ChooseSchedule(plan::ProgramPlan& plan, const target::Target& target, int threads) {
  Schedule schedule = Scheduler(plan, target).Run(threads);
  if (std::ranges::any_of(schedule.steps, [](const auto& entry) { return entry.second.private_bytes > 0; })) {
    std::vector<bool> is_shared(plan.buffers.size());
    ListSharedBuffers(schedule, plan.steps, is_shared);
    PackArena(plan, is_shared);
  }
  if (threads > 1 && target.has_native_loops()) RunKernelsSideBySide(plan, target.hardware, threads, schedule);
  return schedule;
}

}  // namespace ingot::schedule

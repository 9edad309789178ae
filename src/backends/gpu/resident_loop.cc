// A team, which is a thread or a group, follows the loop's steps as the host would. In a group a barrier follows each.
#include "backends/gpu/resident_loop.h"

#include <set>

#include "backends/gpu/schedules.h"
#include "base/error.h"
#include "ir/counted_loop.h"
#include "ir/shapes.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

using plan::Step;

// The flag is in the host's memory, some microseconds away.
constexpr int64 kStepsBetweenPolls = 4096;
// Smaller groups spread few threads over more multiprocessors.
constexpr int64 kThreadsPerGroup = 128;

class LoopEmitter {
 public:
  LoopEmitter(const driver::Choices& choices, const Step& loop, const ResidentLoop& resident, kernel::Builder& builder)
      : plan_(choices.plan),
        schedule_(choices.schedule),
        loop_(loop),
        residence_(*schedule_.steps.at(&loop).residence),
        b_(builder),
        team_(builder, choices.plan.graphs.front(), {}) {
    for (size_t i = 0; i < resident.buffers.size(); ++i) given_[resident.buffers[i]] = b_.Argument(static_cast<int>(i));
    if (resident.polls) flag_ = b_.Argument(static_cast<int>(resident.buffers.size()));
  }

  // Gives the number of groups.
  int64 Run() {
    const auto team = [&](const Index& number) {
      FindHomes();
      steps_taken_ = b_.NewVariable(b_.Int(Scalar::kI32, 0));
      is_cancelled_ = b_.NewVariable(b_.Bool(false));
      if (loop_.is_independent) return IndependentStep(number);
      for (const int state : residence_.loaded) Copy(homes_.at(state), given_.at(state), state);
      Follow(loop_);
      for (const int state : residence_.stored) Copy(given_.at(state), homes_.at(state), state);
    };
    residence_.is_in_group ? team_.ForEachBatch(residence_.teams, team) : team_.ForEachItem(residence_.teams, team);
    return team_.groups();
  }

 private:
  void FindHomes() {
    homes_ = given_;
    const MemRef shared = residence_.is_in_group ? team_.Shared(Scalar::kI8, {residence_.bytes}) : MemRef();
    for (const auto& [number, offset] : residence_.homes)
      homes_[number] =
          residence_.is_in_group ? shared.AddressOf(offset) : b_.Local(std::max<int64>(plan_.buffers[number].bytes, 1));
    if (residence_.is_in_group) verdict_ = team_.Shared(Scalar::kBool, {1});
  }

  void Join() const {
    if (residence_.is_in_group) b_.Barrier();
  }
  void Once(const std::function<void()>& body) const {
    b_.If(residence_.is_in_group ? Eq(team_.Emit(team_.thread()), 0) : b_.Bool(true), body);
    Join();
  }
  // The barrier lets its memory be written again.
  Value Decide(Scalar scalar, Value address) const {
    const Value value = b_.Load({scalar}, address);
    Join();
    return value;
  }

  void IndependentStep(const Index& number) {
    const ir::CountedLoop counted = ir::AsCountedLoop(*loop_.node->regions[0], *loop_.node->regions[1]).value();
    const int counter = loop_.states[counted.counter];
    const Value start =
        kernel::ConstantElement(b_, *loop_.node->operands[counted.counter]->Get<ir::ConstantValue>().literal);
    const auto after = [&](const Index& steps) {
      return start + Convert(team_.Emit(steps) * counted.stride, start.scalar());
    };
    Once([&] {
      b_.Store(homes_.at(counter), after(number));
      b_.If(Eq(team_.Emit(number), 0), [&] { b_.Store(given_.at(counter), after(residence_.teams)); });
    });
    Follow(loop_.blocks[1]);
  }

  void Copy(Value to, Value from, int buffer) {
    constexpr int64 kMostUnrolled = 256;
    const int64 bytes = plan_.buffers[buffer].bytes;
    const Scalar unit = bytes % 4 == 0 ? Scalar::kI32 : Scalar::kI8;
    const Dims count = {bytes / BytesOf(unit)};
    const auto move = [&](const Index& i) {
      MemRef{to, unit, count}.Write(i, MemRef{from, unit, count, {}, true}.Read(i));
    };
    if (residence_.is_in_group) {
      team_.ForEachItem(count[0], move);
    } else if (count[0] > kMostUnrolled) {
      ForIndex(b_, count[0], move);
    } else {
      for (int64 i = 0; i < count[0]; ++i) move(i);
    }
    Join();
  }

  void Kernel(const Step& step) {
    std::vector<Value> pointers;
    for (const int number : step.buffers) pointers.push_back(homes_.at(number));
    Group group(b_, *step.graph, std::move(pointers), team_.shared_top());
    group.EnterBatch();
    residence_.is_in_group ? EmitStages(group, *schedule_.steps.at(&step).kernel) : EmitSerially(group, *step.kernel);
    Join();
  }

  void BreakIfCancelled() {
    if (!flag_) return;
    steps_taken_.Set(steps_taken_.Get() + 1);
    b_.IfRare(Eq(steps_taken_.Get() & (kStepsBetweenPolls - 1), 0), [&] {
      if (!residence_.is_in_group) return is_cancelled_.Set(Ne(b_.Poll(flag_), 0));
      // All threads must have the same answer.
      Once([&] { verdict_.Write(0, Ne(b_.Poll(flag_), 0)); });
      is_cancelled_.Set(Decide(Scalar::kBool, verdict_.pointer));
    });
    b_.BreakIf(is_cancelled_.Get());
  }

  void While(const Step& loop) {
    const auto step = [&] {
      Follow(loop.blocks[1]);
      BreakIfCancelled();
    };
    if (const std::optional<int64> steps =
            ir::ConstantSteps(*loop.node->regions[0], *loop.node->regions[1], loop.node->operands))
      return b_.For(*steps, [&](Value) { step(); });
    b_.Loop([&] {
      Follow(loop.blocks[0]);
      b_.BreakIf(~Decide(Scalar::kBool, homes_.at(loop.buffers[0])));
      step();
    });
  }

  void Conditional(const Step& step) {
    const Value selector = Decide(kernel::ScalarOf(step.node->operands[0]->type()), homes_.at(step.buffers[0]));
    const auto last = std::ssize(step.blocks) - 1;
    const Value branch = selector.scalar() == Scalar::kBool ? UConvert(~selector, Scalar::kI32)
                                                            : Apply(kernel::Opcode::kUMin, {selector, last});
    for (int64 i = 0; i <= last; ++i) b_.If(Eq(branch, i), [&] { Follow(step.blocks[i]); });
  }

  void Follow(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kKernel: return Kernel(step);
      case Step::Kind::kCopy: return Copy(homes_.at(step.buffers[0]), homes_.at(step.buffers[1]), step.buffers[0]);
      case Step::Kind::kWhile: return While(step);
      case Step::Kind::kConditional: return Conditional(step);
      case Step::Kind::kHostCall: InternalError("a kernel would call the host");
    }
  }
  void Follow(const std::vector<Step>& steps) {
    for (const Step& step : steps) Follow(step);
  }

  const plan::ProgramPlan& plan_;
  const schedule::Schedule& schedule_;
  const Step& loop_;
  const schedule::Residence& residence_;
  kernel::Builder& b_;
  Group team_;
  // By buffer.
  std::map<int, Value> given_;
  std::map<int, Value> homes_;
  Value flag_;
  MemRef verdict_;
  Variable steps_taken_;
  Variable is_cancelled_;
};

}  // namespace

ResidentLoop EmitResidentLoop(const driver::Choices& choices, const plan::Step& loop) {
  const schedule::Residence& residence = *choices.schedule.steps.at(&loop).residence;
  std::set<int> given;
  for (size_t block = loop.is_independent ? 1 : 0; block < loop.blocks.size(); ++block)
    plan::ForEachStep(loop.blocks[block],
                      [&](const Step& step) { given.insert(step.buffers.begin(), step.buffers.end()); });
  if (!loop.is_independent) given.insert(loop.buffers[0]);
  std::erase_if(given, [&](int number) { return residence.homes.contains(number); });
  for (const int state : loop.states) {
    if (residence.homes.contains(state)) given.insert(state);
  }
  ResidentLoop resident{{}, {given.begin(), given.end()}, residence.polls};
  target::Target target = choices.target;
  if (!residence.is_in_group)
    target.group_size = static_cast<int>(std::min({kThreadsPerGroup, residence.teams, int64{target.group_size}}));
  kernel::Builder builder(target, std::vector<Scalar>(given.size() + (resident.polls ? 1 : 0), Scalar::kPointer));
  resident.groups = LoopEmitter(choices, loop, resident, builder).Run();
  resident.function = builder.Finish();
  return resident;
}

}  // namespace ingot::gpu

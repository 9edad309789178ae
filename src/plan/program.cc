// Writes the program out in a line with a copy at every boundary, then removes the copies whose ends can share memory.
#include "plan/program.h"

#include <unordered_map>

#include "ir/loop_states.h"
#include "plan/fusion.h"
#include "plan/inlining.h"
#include "plan/lifetimes.h"
#include "plan/margins.h"

namespace ingot::plan {
namespace {

using ir::Op;
using Steps = std::vector<Step>;

// LLVM's time is superlinear in the size of a function, so only this much is inlined into the program's.
constexpr int64 kInlineBudget = 6000;

constexpr int64 kMaxCopiedBytes = 16 << 10;  // of a constant that could be linked

// Why a copy is left, if it is.
constexpr Reason kUpdatedArrayIsNeeded =
    "an array is updated, but its old value is still needed or is not the program's to change";
constexpr Reason kInitialStateIsNeeded =
    "a loop changes a state whose initial value is still needed or is not the program's to change";
constexpr Reason kStateMoves = "a state is given another state's value, or one from outside the loop";
constexpr Reason kOldStateIsNeeded = "a state's next value is made while its old one is still being read";
constexpr Reason kStateOutlivesLoop = "a state that the loop leaves unchanged is used under both names";
constexpr Reason kBranchResult = "a branch's result cannot be made where the other branches put theirs";
constexpr Reason kResultIsElsewhere =
    "a result is an argument, a constant or another result, or its memory is still in use";

class Planner {
 public:
  Planner(const target::Target& target, const ProgramPlan* before, bool links) : target_(target), links_(links) {
    if (before == nullptr) return;
    plan_.constants = before->constants;
    plan_.constant_bytes = before->constant_bytes;
    for (const auto& [offset, literal] : before->constants)
      constant_slots_[literal] = lives_.Add({{Space::kConstant, 0, offset, ByteSize(literal->shape())}});
  }

  ProgramPlan Run(const ir::GraphPtr& graph) {
    is_small_ = IsSmallProgram(*graph, target_);
    std::vector<Input> arguments;
    for (ir::Value parameter : graph->parameters()) {
      // A donated argument is the first value that its result's memory holds.
      const int64 result = parameter->Get<ir::ParameterInfo>().aliased_result;
      const bool donated = result >= 0;
      const Buffer buffer{donated ? Space::kResult : Space::kArgument, donated ? result : plan_.argument_count, 0,
                          ByteSize(parameter->shape)};
      arguments.push_back({lives_.Add({buffer}), donated});
      ++plan_.argument_count;
    }
    AddResults(AddGraph(graph, arguments, plan_.steps), arguments, graph->root());

    for (const auto& [a, b] : same_) lives_.Unite(a, b);
    // What saves a copy in an inner loop goes first, and what only saves memory goes last.
    std::ranges::stable_sort(wishes_, std::greater(), &Wish::priority);
    for (const Wish& wish : wishes_) {
      lives_.TryUnite(wish.source, wish.destination, [&](int dying, int born) { return MayReuse(dying, born); });
    }
    AssignBuffers(plan_.steps, lives_.Place(plan_));
    return std::move(plan_);
  }

 private:
  // A graph's parameter. It is owned if nothing outside needs it any more.
  struct Input {
    int slot;
    bool owned = false;
  };
  struct Wish {
    int source;
    int destination;
    int64 priority;
  };
  struct Loop {
    int64 start;
    std::vector<int> outer_slots;  // which must outlive it
  };
  // The step that writes a slot.
  struct Origin {
    int copied_from = -1;
    const GraphPlan* graph = nullptr;
    const Kernel* kernel = nullptr;
    int array = -1;
    std::shared_ptr<const std::vector<int>> slots;
  };

  int Define(int64 bytes) { return lives_.Add({{.bytes = bytes}, now_, now_, target_.has_groups()}); }

  void Use(int slot) {
    lives_[slot].last = now_;
    const auto outermost =
        std::ranges::find_if(loops_, [&](const Loop& loop) { return loop.start > lives_[slot].first; });
    if (outermost != loops_.end()) outermost->outer_slots.push_back(slot);
  }

  void WishToShare(int source, int destination) { wishes_.push_back({source, destination, std::ssize(loops_)}); }

  int Copy(int source, Steps& steps, ir::Value cause, Reason reason) {
    ++now_;
    Use(source);
    const int destination = Define(lives_[source].buffer.bytes);
    origins_[destination].copied_from = source;
    WishToShare(source, destination);
    steps.push_back(
        {.kind = Step::Kind::kCopy, .time = now_, .buffers = {destination, source}, .node = cause, .reason = reason});
    return destination;
  }

  // The same memory under a new name, from now on.
  int Continue(int slot) {
    same_.emplace_back(slot, Define(lives_[slot].buffer.bytes));
    return same_.back().second;
  }

  bool MayReuse(int dying, int born) {
    const auto found = origins_.find(born);
    if (found == origins_.end()) return false;
    const Origin& origin = found->second;
    if (origin.kernel == nullptr) return origin.copied_from == dying;
    for (size_t i = 0; i < origin.slots->size(); ++i) {
      if ((*origin.slots)[i] == dying &&
          !origin.kernel->MayOverwrite(origin.kernel->arrays[i], origin.array, origin.graph->arrays)) {
        return false;
      }
    }
    return true;
  }

  int ConstantSlot(const Literal& literal) {
    const auto [entry, is_new] = constant_slots_.try_emplace(&literal);
    const int64 bytes = std::ssize(literal.bytes());
    if (is_new && links_ && bytes > kMaxCopiedBytes) {
      entry->second = lives_.Add({{Space::kArgument, plan_.argument_count++, 0, bytes}});
      plan_.linked.push_back(&literal);
    } else if (is_new) {
      const int64 offset = RoundUp(plan_.constant_bytes, bytes >= 64 ? 64 : 8);
      entry->second = lives_.Add({{Space::kConstant, 0, offset, bytes}});
      plan_.constants.emplace_back(offset, &literal);
      plan_.constant_bytes = offset + bytes;
    }
    return entry->second;
  }

  // Returns the slots of the graph's results.
  std::vector<int> AddGraph(const ir::GraphPtr& source, const std::vector<Input>& inputs, Steps& steps) {
    const GraphPlan*& known = fused_[source.get()];
    if (known == nullptr) {
      known = &plan_.graphs.emplace_back(Fuse(source, target_));
      FindIdleMargins(plan_.graphs.back());
    }
    const GraphPlan& graph = *known;

    std::vector<Input> held(graph.arrays.size(), Input{-1});
    for (size_t i = 0; i < inputs.size(); ++i) held[graph.arrays.Of(source->parameters()[i])] = inputs[i];
    const auto slot_of = [&](int array) {
      const ir::Node& producer = *graph.arrays.ProducerOf(array);
      if (producer.op == Op::kConstant) return ConstantSlot(*producer.Get<ir::ConstantValue>().literal);
      if (held[array].slot < 0) held[array].slot = Define(0);  // nothing computes an empty array
      return held[array].slot;
    };
    std::vector<int> results = graph.arrays.AllOf(source->root());
    std::vector<const Kernel*> last_user(graph.arrays.size());
    for (const Kernel& kernel : graph.kernels) {
      for (int array : kernel.arrays) last_user[array] = &kernel;
    }
    for (int array : results) last_user[array] = nullptr;

    for (const Kernel& kernel : graph.kernels) {
      const ir::Value node = kernel.stages[0].members[0];
      if (kernel.stages[0].kind != StageKind::kControl) {
        AddKernel(graph, kernel, held, slot_of, steps);
        continue;
      }
      std::vector<Input> operands;
      for (ir::Value operand : node->operands) {
        const int array = graph.arrays.Of(operand);
        operands.push_back({slot_of(array), held[array].owned && last_user[array] == &kernel});
      }
      std::vector<bool> is_read;
      for (int array : graph.arrays.AllOf(node)) is_read.push_back(last_user[array] != &kernel);
      const std::vector<int> slots = node->op == Op::kWhile         ? AddWhile(node, operands, is_read, steps)
                                     : node->op == Op::kConditional ? AddConditional(node, operands, steps)
                                                                    : AddHostCall(node, operands, steps);
      for (size_t i = 0; i < slots.size(); ++i) held[graph.arrays.Of(node) + i] = {slots[i], true};
    }
    for (int& result : results) result = slot_of(result);
    return results;
  }

  void AddResults(std::vector<int> slots, const std::vector<Input>& arguments, ir::Value root) {
    plan_.result_count = std::ssize(slots);
    std::vector<int> donors(slots.size(), -1);
    for (const Input& argument : arguments) {
      if (argument.owned) donors[lives_[argument.slot].buffer.number] = argument.slot;
    }
    // A donated argument that moves to another result is saved first, since its own place may be written before that.
    for (size_t i = 0; i < slots.size(); ++i) {
      if (lives_[slots[i]].buffer.space == Space::kResult && slots[i] != donors[i])
        slots[i] = Copy(slots[i], plan_.steps, root, kResultIsElsewhere);
    }
    for (int64 i = 0; i < std::ssize(slots); ++i) {
      if (slots[i] == donors[i]) continue;
      slots[i] = Copy(slots[i], plan_.steps, root, kResultIsElsewhere);
      lives_[slots[i]].buffer = {Space::kResult, i, 0, lives_[slots[i]].buffer.bytes};
      if (donors[i] >= 0) same_.emplace_back(donors[i], slots[i]);
    }
    ++now_;
    for (int slot : slots) Use(slot);
  }

  void AddKernel(const GraphPlan& graph, const Kernel& kernel, std::vector<Input>& held,
                 const std::function<int(int)>& slot_of, Steps& steps) {
    ++now_;
    const Stage& first = kernel.stages[0];
    Step step{Step::Kind::kKernel, now_, {}, first.anchor(), &graph, &kernel};
    // Beside large arrays a call costs nothing that matters unless it is in a loop, so loops keep half of the budget.
    const bool calls_matter = !loops_.empty() || is_small_;
    const std::optional<int64> size = InlinedSize(graph, kernel, calls_matter, target_);
    step.inlined = size && inlined_cost_ + *size <= (calls_matter ? kInlineBudget : kInlineBudget / 2);
    if (step.inlined) inlined_cost_ += *size;

    std::vector<int> written;
    for (const Stage& stage : kernel.stages) {
      for (const Access& write : stage.writes) {
        if (kernel.tiles.contains(write.array)) continue;
        held[write.array] = {Define(ByteSize(graph.arrays.ShapeOf(write.array))), true};
        written.push_back(write.array);
      }
    }
    for (int array : kernel.arrays) {
      step.buffers.push_back(slot_of(array));
      Use(step.buffers.back());
      lives_[step.buffers.back()].escapes |= !step.inlined;
    }
    if (step.inlined) NoteAccesses(graph, first, slot_of);
    const auto slots = std::make_shared<const std::vector<int>>(step.buffers);
    for (int array : written) {
      const int slot = held[array].slot;
      origins_[slot] = {-1, &graph, &kernel, array, slots};
      for (int other : step.buffers) {
        const bool fits =
            !step.inlined && lives_[other].first < now_ && lives_[other].buffer.bytes == lives_[slot].buffer.bytes;
        if (fits && first.kind != StageKind::kUnrolled) wishes_.push_back({other, slot, -1});
      }
    }
    for (const auto& [base, result] : first.Ties(graph.arrays)) {
      WishToShare(slot_of(base), slot_of(result));
      steps.push_back({.kind = Step::Kind::kCopy,
                       .time = now_,
                       .buffers = {slot_of(result), slot_of(base)},
                       .node = step.node,
                       .reason = kUpdatedArrayIsNeeded});
    }
    steps.push_back(std::move(step));
  }

  // What an inlined stage's arrays can be kept in. Those that only scalar code touches need no vectors.
  void NoteAccesses(const GraphPlan& graph, const Stage& stage, const std::function<int(int)>& slot_of) {
    for (const auto* accesses : {&stage.reads, &stage.writes}) {
      for (const Access& access : *accesses) {
        Lifetimes::Slot& slot = lives_[slot_of(access.array)];
        const Shape& shape = graph.arrays.ShapeOf(access.array);
        slot.is_indexed |= access.offset.DependsOnData();
        if (stage.kind != StageKind::kUnrolled && FitsInVectors(shape, target_)) slot.buffer.in_vectors = &shape;
      }
    }
  }

  std::vector<int> AddWhile(ir::Value node, const std::vector<Input>& operands, const std::vector<bool>& is_read,
                            Steps& steps) {
    const ir::GraphPtr& body = node->regions[1];
    const ir::Values next_values = body->results();
    const auto changes = [&](size_t i) { return next_values[i] != body->parameters()[i]; };
    std::vector<Input> states;
    const std::vector<bool> filled = ir::FilledStates(*node);
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_copied = changes(i) && !filled[i];
      states.push_back({is_copied ? Copy(operands[i].slot, steps, node, kInitialStateIsNeeded) : operands[i].slot});
    }
    const int64 entered_at = ++now_;
    for (size_t i = 0; i < states.size(); ++i) {
      if (filled[i]) states[i].slot = Define(ByteSize(node->operands[i]->shape));
    }
    Step step{Step::Kind::kWhile, entered_at, {}, node};
    step.blocks.resize(2);
    step.is_independent = ir::HasIndependentSteps(*node);
    loops_.push_back({++now_});
    // Each step of the loop has states of its own, which need not outlive it.
    for (size_t i = 0; i < states.size(); ++i) {
      if (!changes(i)) continue;
      lives_[states[i].slot].last = entered_at;
      states[i].slot = Continue(states[i].slot);
    }
    step.buffers = AddGraph(node->regions[0], states, step.blocks[0]);
    const int64 tested_at = ++now_;
    Use(step.buffers[0]);
    for (size_t i = 0; i < states.size(); ++i) {
      Use(states[i].slot);
      step.states.push_back(states[i].slot);
      states[i].owned = changes(i);
      // Other threads find them by their addresses. The one scalar that changes is the counter.
      if (step.is_independent && (!changes(i) || node->operands[i]->rank() > 0)) lives_[states[i].slot].escapes = true;
    }

    std::vector<int> next = AddGraph(body, states, step.blocks[1]);
    // A state that moves to another place is saved first, since its old place may be written before it.
    for (size_t i = 0; i < next.size(); ++i) {
      if (changes(i) && lives_[next[i]].first <= tested_at) next[i] = Copy(next[i], step.blocks[1], node, kStateMoves);
    }
    for (size_t i = 0; i < next.size(); ++i) {
      if (!changes(i)) continue;
      next[i] = Copy(next[i], step.blocks[1], next_values[i], kOldStateIsNeeded);
      same_.emplace_back(states[i].slot, next[i]);
    }
    ++now_;
    const std::vector<int> outer_slots = std::move(loops_.back().outer_slots);
    for (int slot : Joined(outer_slots, next)) lives_[slot].last = now_;
    loops_.pop_back();
    steps.push_back(std::move(step));
    for (size_t i = 0; i < next.size(); ++i) {
      if (!changes(i) && is_read[i]) next[i] = Copy(next[i], steps, node, kStateOutlivesLoop);
    }
    return next;
  }

  std::vector<int> AddConditional(ir::Value node, const std::vector<Input>& operands, Steps& steps) {
    Step step{Step::Kind::kConditional, ++now_, {operands[0].slot}, node};
    for (const Input& operand : operands) Use(operand.slot);
    std::vector<int> results;
    for (const ir::GraphPtr& branch : node->regions) {
      Steps& block = step.blocks.emplace_back();
      // Only one branch runs, so each may overwrite an argument that dies here.
      std::vector<Input> arguments(operands.begin() + 1, operands.end());
      std::unordered_map<int, int> renamed;
      ++now_;
      for (Input& argument : arguments) {
        if (!argument.owned) continue;
        const auto [entry, is_new] = renamed.try_emplace(argument.slot);
        if (is_new) entry->second = Continue(argument.slot);
        argument.slot = entry->second;
      }
      // One slot under two names has no single last use.
      if (std::ssize(renamed) < std::ranges::count(arguments, true, &Input::owned)) {
        for (Input& argument : arguments) argument.owned = false;
      }
      std::vector<int> slots = AddGraph(branch, arguments, block);
      for (int& slot : slots) slot = Copy(slot, block, node, kBranchResult);
      ++now_;
      for (size_t i = 0; i < slots.size(); ++i) {
        Use(slots[i]);
        if (!results.empty()) same_.emplace_back(results[i], slots[i]);
      }
      results = std::move(slots);
    }
    steps.push_back(std::move(step));
    return results;
  }

  std::vector<int> AddHostCall(ir::Value node, const std::vector<Input>& operands, Steps& steps) {
    std::vector<int> slots;
    slots.reserve(operands.size());
    for (const Input& operand : operands) slots.push_back(operand.slot);
    // An aliased operand and its result are one array, which the call changes.
    const Dims& aliases = node->Get<ir::HostCallSpec>().site.aliases;
    for (const int64 operand : aliases) {
      if (operand >= 0) slots[operand] = Copy(slots[operand], steps, node, kUpdatedArrayIsNeeded);
    }
    Step step{Step::Kind::kHostCall, ++now_, slots, node};
    std::vector<int> results;
    for (const Shape& shape : Leaves(node->shape)) {
      const int64 operand = aliases.empty() ? -1 : aliases[results.size()];
      results.push_back(step.buffers.emplace_back(operand >= 0 ? slots[operand] : Define(ByteSize(shape))));
    }
    for (int slot : step.buffers) {
      Use(slot);
      lives_[slot].escapes = true;
    }
    steps.push_back(std::move(step));
    return results;
  }

  void AssignBuffers(Steps& steps, const std::vector<int>& buffers) {
    for (Step& step : steps) {
      for (int& slot : step.buffers) slot = buffers[slot];
      for (int& slot : step.states) slot = buffers[slot];
      for (Steps& block : step.blocks) AssignBuffers(block, buffers);
      step.is_independent = step.is_independent && std::ranges::none_of(step.blocks[1], [&](const Step& inner) {
                              return inner.kind == Step::Kind::kCopy &&
                                     std::ranges::count(step.states, inner.buffers[0]) > 0 && inner.node->rank() > 0;
                            });
    }
    std::erase_if(steps, [&](const Step& step) {
      return step.kind == Step::Kind::kCopy &&
             (step.buffers[0] == step.buffers[1] || plan_.buffers[step.buffers[0]].bytes == 0);
    });
  }

  const target::Target& target_;
  const bool links_;
  ProgramPlan plan_;
  Lifetimes lives_;
  bool is_small_ = false;
  int64 now_ = 0;
  int64 inlined_cost_ = 0;
  std::vector<Loop> loops_;
  std::vector<std::pair<int, int>> same_;
  std::vector<Wish> wishes_;
  std::unordered_map<int, Origin> origins_;
  std::unordered_map<const Literal*, int> constant_slots_;
  std::unordered_map<const ir::Graph*, const GraphPlan*> fused_;
};

}  // namespace

ProgramPlan PlanProgram(const ir::GraphPtr& graph, const target::Target& target, const ProgramPlan* before,
                        bool links) {
  return Planner(target, before, links).Run(graph);
}

void ForEachStep(const std::vector<Step>& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    for (const std::vector<Step>& block : step.blocks) ForEachStep(block, visit);
  }
}

}  // namespace ingot::plan

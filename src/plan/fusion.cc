#include "plan/fusion.h"

#include <queue>
#include <unordered_set>
#include <utility>

namespace ingot::plan {
namespace {

void ListArrays(const GraphPlan& plan, Kernel& kernel) {
  std::unordered_set<int> listed;
  const auto add = [&](int array) {
    if (!kernel.tiles.contains(array) && listed.insert(array).second) kernel.arrays.push_back(array);
  };
  for (const Stage& stage : kernel.stages) {
    ForEachInput(plan, stage, add);
    for (const Access& write : stage.writes) add(write.array);
  }
}

// For each array, the parameter whose place it will take, or -1: a donated argument, or in a loop's body a state.
std::vector<int> ReplacedStates(const GraphPlan& plan) {
  std::vector<int> replaced(plan.arrays.size(), -1);
  const std::vector<int> results = plan.arrays.AllOf(plan.graph->root());
  const ir::Values& parameters = plan.graph->parameters();
  const auto alias_of = [](ir::Value parameter) { return parameter->Get<ir::ParameterInfo>().aliased_result; };
  const bool by_position =
      results.size() == parameters.size() &&
      std::ranges::all_of(parameters, [&](ir::Value parameter) { return alias_of(parameter) < 0; });
  for (int64 i = 0; i < std::ssize(parameters); ++i) {
    const int64 result = by_position ? i : alias_of(parameters[i]);
    if (result >= 0) replaced[results[result]] = plan.arrays.Of(parameters[i]);
  }
  return replaced;
}

// The arrays whose memory a kernel would like to take: what it updates, and the state that it replaces.
std::vector<int> WantedArrays(const GraphPlan& plan, const Kernel& kernel, const std::vector<int>& replaced_state) {
  std::vector<int> wanted;
  for (const Stage& stage : kernel.stages) {
    for (const auto& [base, result] : stage.Ties(plan.arrays)) wanted.push_back(base);
    for (const Access& write : stage.writes) {
      if (replaced_state[write.array] >= 0) wanted.push_back(replaced_state[write.array]);
    }
    if (stage.members[0]->op == ir::Op::kWhile) ForEachInput(plan, stage, [&](int array) { wanted.push_back(array); });
  }
  return wanted;
}

// Keeps the given order, except that a kernel waits for the other readers of an array that it would like to overwrite.
std::vector<Kernel> ReadersBeforeWriters(const GraphPlan& plan, std::vector<Kernel> kernels) {
  const std::vector<int> replaced_state = ReplacedStates(plan);
  const int count = static_cast<int>(kernels.size());
  std::vector<int> writer(plan.arrays.size(), -1);
  std::vector<int> unread(plan.arrays.size());
  std::vector<std::vector<int>> inputs(count);
  std::vector<std::vector<int>> users(count);
  std::vector<int> missing(count);
  int last_effect = -1;
  for (int k = 0; k < count; ++k) {
    const auto wait_for = [&](int earlier) {
      if (earlier < 0) return;
      users[earlier].push_back(k);
      ++missing[k];
    };
    for (const Stage& stage : kernels[k].stages) {
      for (const Access& write : stage.writes) writer[write.array] = k;
    }
    for (int array : kernels[k].arrays) {
      if (writer[array] == k) continue;
      inputs[k].push_back(array);
      ++unread[array];
      wait_for(writer[array]);
    }
    if (kernels[k].stages[0].members[0]->HasEffects()) wait_for(std::exchange(last_effect, k));
  }

  // A kernel that is put off is looked at again when its array has one reader left, or when nothing else can run.
  using Queue = std::priority_queue<int, std::vector<int>, std::greater<>>;
  Queue ready;
  Queue put_off;
  std::vector<std::vector<int>> waiting(plan.arrays.size());
  std::vector<bool> done(count);
  for (int k = 0; k < count; ++k) {
    if (missing[k] == 0) ready.push(k);
  }
  std::vector<Kernel> ordered;
  while (std::ssize(ordered) < count) {
    const bool must_run = ready.empty();
    Queue& queue = must_run ? put_off : ready;
    const int k = queue.top();
    queue.pop();
    if (done[k]) continue;
    if (!must_run) {
      const std::vector<int> wanted = WantedArrays(plan, kernels[k], replaced_state);
      const auto busy =
          std::ranges::find_if(wanted, [&](int array) { return unread[array] > std::ranges::count(inputs[k], array); });
      if (busy != wanted.end()) {
        waiting[*busy].push_back(k);
        put_off.push(k);
        continue;
      }
    }
    done[k] = true;
    ordered.push_back(std::move(kernels[k]));
    for (int array : inputs[k]) {
      if (--unread[array] > 1) continue;
      for (int waiter : std::exchange(waiting[array], {})) ready.push(waiter);
    }
    for (int user : users[k]) {
      if (--missing[user] == 0) ready.push(user);
    }
  }
  return ordered;
}

}  // namespace

void ForEachInput(const GraphPlan& plan, const Stage& stage, const std::function<void(int)>& visit) {
  for (const Access& read : stage.reads) visit(read.array);
  for (const auto& [base, result] : stage.Ties(plan.arrays)) visit(base);
  if (stage.kind != StageKind::kControl) return;
  for (ir::Value operand : stage.members[0]->operands) visit(plan.arrays.Of(operand));
}

std::vector<int> Writers(const GraphPlan& plan, const std::vector<Stage>& stages) {
  std::vector<int> writers(plan.arrays.size(), -1);
  for (int s = 0; s < std::ssize(stages); ++s) {
    for (const Access& write : stages[s].writes) writers[write.array] = s;
  }
  return writers;
}

Groups Dependencies(const GraphPlan& plan, const std::vector<Stage>& stages) {
  const std::vector<int> writers = Writers(plan, stages);
  std::vector<std::vector<int>> readers(plan.arrays.size());
  std::vector<std::vector<int>> before(stages.size());
  int last_effect = -1;
  for (int s = 0; s < std::ssize(stages); ++s) {
    for (const auto& [base, result] : stages[s].Ties(plan.arrays))
      before[s] = Joined(std::move(before[s]), std::exchange(readers[base], {}));
    ForEachInput(plan, stages[s], [&](int array) {
      before[s].push_back(writers[array]);
      readers[array].push_back(s);
    });
    if (stages[s].members[0]->HasEffects()) before[s].push_back(std::exchange(last_effect, s));
    std::erase(before[s], -1);
  }
  return Groups(std::move(before));
}

GraphPlan Fuse(const ir::GraphPtr& graph, const kernel::Target& target) {
  GraphPlan plan(graph);
  std::vector<Stage> stages = MergeLoops(plan, CutIntoStages(plan, target), target);
  std::vector<Kernel> kernels = FormPipelines(plan, std::move(stages), target);
  for (Kernel& kernel : kernels) ListArrays(plan, kernel);
  plan.kernels = ReadersBeforeWriters(plan, std::move(kernels));
  return plan;
}

}  // namespace ingot::plan

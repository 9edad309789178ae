// The order of a graph's kernels: one in which updates can be in place, and in which few arrays are alive at once.
#include <queue>
#include <utility>

#include "plan/fusion.h"

namespace ingot::plan {
namespace {

// The program's own order usually keeps data in cache, so another must save this share of at least this much.
constexpr int64 kSavedShare = 16;
constexpr int64 kMinPeakBytes = 1 << 20;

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

struct Order {
  std::vector<int> kernels;
  int64 peak_bytes = 0;
  int64 conflicts = 0;  // kernels that ran before the other readers of an array that they wanted
};

class Orderer {
 public:
  Orderer(const GraphPlan& plan, const std::vector<Kernel>& kernels)
      : nodes_(kernels.size()), readers_(plan.arrays.size()), bytes_(plan.arrays.size()) {
    const std::vector<int> replaced_state = ReplacedStates(plan);
    std::vector<int> writer(plan.arrays.size(), -1);
    int last_effect = -1;
    for (int k = 0; k < std::ssize(kernels); ++k) {
      for (const Stage& stage : kernels[k].stages) {
        for (const Access& write : stage.writes) writer[write.array] = k;
      }
      for (int array : kernels[k].arrays) {
        (writer[array] == k ? nodes_[k].outputs : nodes_[k].inputs).push_back(array);
        if (writer[array] == k) {
          bytes_[array] = std::min(ByteSize(plan.arrays.ShapeOf(array)), int64{1} << 40);  // so that no sum overflows
        } else {
          readers_[array].push_back(k);
          Connect(writer[array], k);
        }
      }
      if (kernels[k].stages[0].members[0]->HasEffects()) Connect(std::exchange(last_effect, k), k);
      nodes_[k].wanted = WantedArrays(plan, kernels[k], replaced_state);
    }
    for (int result : plan.arrays.AllOf(plan.graph->root())) bytes_[result] = 0;
  }

  std::vector<int> Run() const {
    const Dims as_written = Sequence(std::ssize(nodes_));
    Order best = InOrderOf(as_written, false);
    if (best.peak_bytes < kMinPeakBytes) return best.kernels;
    for (const Dims& ranks : {as_written, OnDemand()}) {
      Order other = InOrderOf(ranks, true);
      if (other.conflicts <= best.conflicts && other.peak_bytes < best.peak_bytes - best.peak_bytes / kSavedShare)
        best = std::move(other);
    }
    return best.kernels;
  }

 private:
  struct Node {
    std::vector<int> inputs, outputs, wanted;  // arrays
    std::vector<int> before, after;            // kernels
  };

  void Connect(int earlier, int later) {
    if (earlier < 0) return;
    nodes_[earlier].after.push_back(later);
    nodes_[later].before.push_back(earlier);
  }

  // Ranks that put each kernel just before the first that needs it.
  Dims OnDemand() const {
    Dims ranks(nodes_.size(), -1);
    int64 next = 0;
    for (int last = 0; last < std::ssize(nodes_); ++last) {
      if (!nodes_[last].after.empty()) continue;
      for (std::vector<std::pair<int, size_t>> path = {{last, 0}}; !path.empty();) {
        auto& [k, visited] = path.back();
        if (visited == nodes_[k].before.size()) {
          ranks[k] = next++;
          path.pop_back();
        } else if (const int earlier = nodes_[k].before[visited++]; ranks[earlier] < 0) {
          path.emplace_back(earlier, 0);
        }
      }
    }
    return ranks;
  }

  // Takes the ready kernel of the lowest rank, or if `frees_first` one that frees more than it takes. A kernel waits
  // for the other readers of an array that it wants, until that has one reader left or nothing else can run.
  Order InOrderOf(const Dims& ranks, bool frees_first) const {
    using Queue = std::priority_queue<std::pair<int64, int>, std::vector<std::pair<int64, int>>, std::greater<>>;
    Queue ready;
    Queue put_off;
    std::vector<size_t> unread(readers_.size());
    std::ranges::transform(readers_, unread.begin(), [](const std::vector<int>& readers) { return readers.size(); });
    std::vector<size_t> arrived(nodes_.size());
    std::vector<bool> done(nodes_.size());
    std::vector<std::vector<int>> waiting(readers_.size());
    const auto change = [&](int k) {
      int64 bytes = 0;
      for (int array : nodes_[k].outputs) bytes += unread[array] > 0 ? bytes_[array] : 0;
      for (int array : nodes_[k].inputs) bytes -= unread[array] == 1 ? bytes_[array] : 0;
      return bytes;
    };
    const auto offer = [&](int k) {
      if (!done[k] && arrived[k] == nodes_[k].before.size())
        ready.emplace(frees_first && change(k) < 0 ? -1 : ranks[k], k);
    };
    for (int k = 0; k < std::ssize(nodes_); ++k) offer(k);

    Order order;
    for (int64 live = 0; order.kernels.size() < nodes_.size();) {
      const bool must_run = ready.empty();
      Queue& queue = must_run ? put_off : ready;
      const int k = queue.top().second;
      queue.pop();
      if (done[k]) continue;
      const Node& node = nodes_[k];
      const auto is_busy = [&](int array) {
        return std::cmp_greater(unread[array], std::ranges::count(node.inputs, array));
      };
      if (!must_run && std::ranges::any_of(node.wanted, is_busy)) {
        put_off.emplace(ranks[k], k);
        waiting[*std::ranges::find_if(node.wanted, is_busy)].push_back(k);
        continue;
      }
      done[k] = true;
      order.kernels.push_back(k);
      order.conflicts += must_run ? 1 : 0;
      order.peak_bytes = std::max(order.peak_bytes, live += change(k));
      for (int array : node.inputs) {
        if (--unread[array] == 1 && frees_first) std::ranges::for_each(readers_[array], offer);
        if (unread[array] <= 1) std::ranges::for_each(std::exchange(waiting[array], {}), offer);
      }
      for (int user : node.after) {
        ++arrived[user];
        offer(user);
      }
    }
    return order;
  }

  std::vector<Node> nodes_;
  std::vector<std::vector<int>> readers_;  // by array
  Dims bytes_;                             // by array: its size if it takes scratch
};

}  // namespace

std::vector<Kernel> OrderKernels(const GraphPlan& plan, std::vector<Kernel> kernels) {
  std::vector<Kernel> ordered;
  for (int k : Orderer(plan, kernels).Run()) ordered.push_back(std::move(kernels[k]));
  return ordered;
}

}  // namespace ingot::plan

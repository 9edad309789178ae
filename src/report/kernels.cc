#include "report/kernels.h"

#include <unordered_set>

namespace ingot::report {
namespace {

ir::Values NodesOf(const plan::GraphPlan& graph, const plan::Kernel& kernel) {
  ir::Values nodes;
  for (const plan::Stage& stage : kernel.stages) nodes.insert(nodes.end(), stage.members.begin(), stage.members.end());
  std::unordered_set<ir::Value> seen(nodes.begin(), nodes.end());
  for (size_t i = 0; i < nodes.size() && kernel.stages[0].kind != plan::StageKind::kControl; ++i) {
    for (ir::Value operand : nodes[i]->operands) {
      if (!graph.stored[operand->id] && seen.insert(operand).second) nodes.push_back(operand);
    }
  }
  std::ranges::sort(nodes, {}, &ir::Node::id);
  return nodes;
}

}  // namespace

KernelList::KernelList(const plan::ProgramPlan& plan) {
  for (const plan::GraphPlan& graph : plan.graphs) {
    for (const plan::Kernel& kernel : graph.kernels) {
      const ir::Op first = kernel.stages[0].members[0]->op;
      if (first == ir::Op::kWhile || first == ir::Op::kConditional) continue;
      const int number = static_cast<int>(entries_.size());
      entries_.push_back({&graph, &kernel, NodesOf(graph, kernel)});
      for (ir::Value node : entries_.back().nodes) computers_[node].push_back(number);
      for (const plan::Stage& stage : kernel.stages) {
        for (ir::Value member : stage.members) writers_[member] = number;
      }
    }
  }
}

int KernelList::WriterOf(ir::Value node) const {
  const auto found = writers_.find(node);
  return found == writers_.end() ? -1 : found->second;
}

std::vector<int> KernelList::KernelsComputing(ir::Value node) const {
  const auto found = computers_.find(node);
  return found == computers_.end() ? std::vector<int>() : found->second;
}

std::string TitleOf(const plan::Kernel& kernel) {
  std::string title;
  for (const plan::Stage& stage : kernel.stages) title += (title.empty() ? "" : " | ") + Summary(stage);
  return title;
}

std::vector<int> ArraysGiven(const plan::Kernel& kernel) {
  std::vector<int> given;
  for (const plan::Stage& stage : kernel.stages) {
    for (const plan::Access& write : stage.writes) {
      if (!kernel.tiles.contains(write.array)) given.push_back(write.array);
    }
  }
  return given;
}

std::vector<int> ArraysTaken(const plan::Kernel& kernel) {
  const std::vector<int> given = ArraysGiven(kernel);
  const std::unordered_set<int> own(given.begin(), given.end());
  std::vector<int> taken = kernel.arrays;
  std::erase_if(taken, [&](int array) { return own.contains(array); });
  return taken;
}

}  // namespace ingot::report

// A plan's kernels, numbered, with the operations that went into each.
#pragma once

#include <unordered_map>

#include "plan/program.h"

namespace ingot::report {

class KernelList {
 public:
  // A kernel or a host call.
  struct Entry {
    const plan::GraphPlan* graph;
    const plan::Kernel* kernel;
    ir::Values nodes;  // all that it computes, in graph order
  };

  explicit KernelList(const plan::ProgramPlan& plan);

  const std::vector<Entry>& entries() const { return entries_; }
  // The kernel of which the node is a member, or -1.
  int WriterOf(ir::Value node) const;
  // Several, if the node is computed again for each.
  std::vector<int> KernelsComputing(ir::Value node) const;

 private:
  std::vector<Entry> entries_;
  std::unordered_map<ir::Value, int> writers_;
  std::unordered_map<ir::Value, std::vector<int>> computers_;
};

// "dot+add | reduce"
std::string TitleOf(const plan::Kernel& kernel);

// The arrays that it takes from outside itself, each once.
std::vector<int> ArraysTaken(const plan::Kernel& kernel);
// The arrays that it leaves in memory.
std::vector<int> ArraysGiven(const plan::Kernel& kernel);

}  // namespace ingot::report

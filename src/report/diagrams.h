// Graphs and plans as boxes and arrows.
#pragma once

#include <string>
#include <vector>

#include "report/kernels.h"

namespace ingot::report {

struct Box {
  std::string title;
  std::string shape;
  std::string detail;
  ir::Location location;
  std::vector<int> inputs;   // earlier boxes
  std::vector<int> regions;  // other diagrams
  std::vector<int> kernels;  // by their numbers in the KernelList
};

struct Diagram {
  std::string name;
  bool is_code = true;  // false for a combiner or a comparator
  std::vector<Box> boxes;
};

// A box for each operation. The first diagram is the graph, and the others are its regions at any depth.
std::vector<Diagram> DrawOperations(const ir::Graph& graph, const KernelList* kernels = nullptr);

// A box for each kernel, loop and conditional. The diagrams are numbered as DrawOperations numbers them.
std::vector<Diagram> DrawKernels(const plan::ProgramPlan& plan, const KernelList& kernels);

// For Graphviz.
std::string ToDot(const std::vector<Diagram>& diagrams);

}  // namespace ingot::report

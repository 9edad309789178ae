// What the Python package's Program runs: code for its shapes, or for any within bounds.
#pragma once

#include "base/background.h"
#include "passes/bounded.h"
#include "pjrt/loaded_program.h"

namespace ingot::pjrt {

// One compilation for many sizes.
struct Family {
  // Throws if there can be none. See passes::BoundedGraph.
  Family(const ir::GraphPtr& bound, const ir::GraphPtr& probe, const Options& options);

  const passes::BoundedGraph graph;
  std::unique_ptr<const LoadedProgram> program;
};

// It must be owned by a shared_ptr.
class Callable : public BackgroundJob {
 public:
  Callable(const ir::GraphPtr& graph, const Options& options);
  Callable(std::shared_ptr<const Family> family, passes::BoundedGraph::Binding binding);

  // Has its graph compiled in the background, to take the family's place. Only the first call counts.
  void Specialize(ir::GraphPtr graph);

  const std::vector<Shape>& parameters() const { return parameters_; }
  const Shape& result() const { return result_; }
  // Null while it has none.
  const LoadedProgram* own() const { return own_.load(std::memory_order_acquire); }

  // On arrays in the back end's memory, or else in the host's, which are copied if that is another.
  void Run(std::vector<const void*> inputs, const std::vector<void*>& outputs, bool are_on_device,
           const ir::OpenMp* openmp) const;

 private:
  void RunPadded(std::vector<const void*> inputs, const std::vector<void*>& outputs, const ir::OpenMp* openmp) const;
  void Compile(const ir::GraphPtr& graph, const Options& options);
  bool Step() override;

  const std::vector<Shape> parameters_;
  const Shape result_;
  std::unique_ptr<const LoadedProgram> program_;
  std::atomic<const LoadedProgram*> own_ = nullptr;

  const std::shared_ptr<const Family> family_;
  const passes::BoundedGraph::Binding binding_ = {};
  std::atomic<bool> is_specialized_ = false;
  ir::GraphPtr graph_;  // until it is compiled
};

// What the C functions hand out.
using CallableHandle = std::shared_ptr<Callable>;
using FamilyHandle = std::shared_ptr<const Family>;

}  // namespace ingot::pjrt
